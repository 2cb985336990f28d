"""Find where patch code has saved its target, or extends it: there the name still means the original."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from ...pysource import classes
from ...pysource.bindings import STAR, Binding, Function, all_statements, position
from ...pysource.definition import Definition
from ...pysource.importtime import Read, import_time, reached_statements, split_read
from ...pysource.index import SourceIndex
from ...pysource.source import Source, Unbakeable
from ..planning.plan import Site, Step


@dataclass
class Saved:
    """The places that mean one site's original."""

    names: dict[tuple[Source, ast.stmt, str], None] = field(default_factory=dict)
    """Each import statement that takes it, with the name that it gets."""
    expressions: dict[ast.expr, tuple[Source, ast.stmt]] = field(default_factory=dict)
    statements: dict[ast.stmt, tuple[Source, bool]] = field(default_factory=dict)
    """Those that may save it in a way that does not show, each with whether it imports its module."""

    def __bool__(self) -> bool:
        return bool(self.names or self.expressions or self.statements)


def original_name(site: Site) -> str:
    return "_kiln_original_" + "__".join(site.target.path)


def find_saved(index: SourceIndex, site: Site, listed: Iterable[Step], retired: Collection[ast.AST]) -> Saved:
    """`listed` includes the site's patches that are off, so that a name means the same with any flags."""
    search = _Search(index, site, retired)
    for step in listed if site.target.kind != "missing" else ():
        search.add(step)
    return search.saved


def explicit_supers(site: Site) -> Iterator[ast.expr]:
    """The `K` of each `super(K, self)` in the original class."""
    node = site.target.node
    if isinstance(node, ast.ClassDef) and node is site.statement:
        for call in ast.walk(node) if b"super(" + node.name.encode() in site.target.source.data else ():
            match call:
                case ast.Call(ast.Name("super"), [ast.Name(name) as first, _]) if name == node.name:
                    yield first


def supers_in_patch(index: SourceIndex, step: Step, owner: Site) -> Iterator[ast.expr]:
    """The `K` of each `super(K, self)` in a patch for a member of the class `K`."""
    for call in ast.walk(step.code.node) if step.code.node else ():
        match call:
            case ast.Call(ast.Name("super"), [first, _]):
                found = index.expression(step.code.source, first)
                if found and found.key == owner.target.key:
                    yield first


class _Search:
    def __init__(self, index: SourceIndex, site: Site, retired: Collection[ast.AST]) -> None:
        self.index, self.site, self.retired = index, site, retired
        self.saved = Saved()

    def add(self, step: Step) -> None:
        spellings = {step.target.path[-1], step.patch.target.rpartition(".")[2]}
        code = list(self.index.aliases(step.code))
        code = code[: next((place for place, each in enumerate(code) if self._is_target(each)), None)]
        modules = {each.source: each for each in code if each.file and each.path}
        for source, definition in modules.items():
            if source is self.site.target.source:
                self._in_own_module(definition)
            else:
                self._in_module(source, spellings)
                self._in_computed_values(source)
        if code and classes.class_node(code[-1]) and step in self.site.steps:
            self._in_bases(code[-1])

    def _is_target(self, found: Definition | None) -> bool:
        return found is not None and self.site.target.key in (found.key, found.holder and found.holder.key)

    def _means_target(self, found: Definition | None) -> bool:
        if found is None or not any(map(self._is_target, self.index.aliases(found))):
            return False
        # An alias that was made above the site has the original by itself.
        at = self.site.statement
        early = (
            found.source is self.site.target.source
            and found.node
            and at
            and position(found.node) < position(at)
        )
        return self._is_target(found) or not early

    def _in_module(self, source: Source, spellings: set[str]) -> None:
        for name, bound in source.scope.names.items():
            for binding in bound:
                if name == STAR:
                    self._through_star(source, binding, spellings)
                elif self._may_take(binding, spellings) and self._means_target(self.index.imported(binding)):
                    self.saved.names[source, binding.node, name] = None
        for read in import_time(source).reads:
            if not spellings.isdisjoint(read.path[1:]):
                self._in_read(source, read, shortest=2)

    def _in_computed_values(self, source: Source) -> None:
        """Such as `old = import_module("lib").f`, or `patch = make(K)` where `make` reads `cls.forward`."""
        name, home = self.site.target.path[-1], self.site.target.module
        found = self.saved.expressions
        for statement in source.tree.body:
            if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.For) or statement in self.retired:
                continue
            if not any(isinstance(each, ast.Call | ast.Subscript) for each in ast.walk(statement)):
                continue
            called = [
                each.func.id
                for each in ast.walk(statement)
                if isinstance(each, ast.Call) and isinstance(each.func, ast.Name)
            ]
            run = [
                each
                for nodes in reached_statements(source, called).values()
                for each in nodes
                if isinstance(each, Function)
            ]
            nodes = [node for root in (statement, *run) for node in ast.walk(root) if node not in found]
            words = {getattr(node, field, None) for node in nodes for field in ("attr", "module")}
            words |= {node.name for node in nodes if isinstance(node, ast.alias)}
            words |= {node.value for node in nodes if isinstance(node, ast.Constant)}
            if name in words and not any(node in self.retired for node in nodes):
                self.saved.statements[statement] = source, home in words

    def _may_take(self, binding: Binding, spellings: set[str]) -> bool:
        """A cheap test that spares parsing every module that a patch imports."""
        if binding.attribute is None or binding.attribute in spellings:
            return binding.attribute is not None
        home = self.index.find(binding.module)
        if home is None or not home.mentions(self.site.target.path[-1]):
            return False
        name = binding.attribute
        return any(map(home.mentions, (f"as {name}", f"{name} =", f"{name}=")))

    def _through_star(self, source: Source, star: Binding, spellings: set[str]) -> None:
        following = next((each for each in source.tree.body if position(each) > position(star.node)), None)
        for name in sorted(spellings):
            taken = self._means_target(self.index.global_name(source, name, following))
            if taken and not self._means_target(self.index.global_name(source, name, star.node)):
                self.saved.names[source, star.node, name] = None

    def _in_own_module(self, code: Definition) -> None:
        """Other code of the module sees the patch, so only what the patch itself depends on is searched."""
        reached = {
            node for nodes in reached_statements(code.source, code.path[:1]).values() for node in nodes
        }
        at = self.site.statement
        for read in import_time(code.source).reads:
            later = at is not None and read.statement.lineno > (at.end_lineno or 0)
            if later and read.statement in reached and self.site.target.path[-1] in read.path:
                self._in_read(code.source, read, shortest=1)

    def _in_read(self, source: Source, read: Read, shortest: int) -> None:
        if read.statement in self.retired:
            return
        node = read.node
        for length in range(len(read.path), shortest - 1, -1):
            root = self.index.global_name(source, read.path[0], read.statement)
            if self._means_target(self.index.walk(root, read.path[1:length])):
                if isinstance(node, ast.Subscript) and classes.decorator_names(self.site.target.node):
                    message = (
                        f"{source.label}:{node.lineno} saves it from a `__dict__`, which cannot be followed"
                    )
                    raise Unbakeable(message, "Save it as a plain attribute.")
                self.saved.expressions[node] = source, read.statement
                return
            node = split[0] if (split := split_read(node)) else node

    def _in_bases(self, replacement: Definition) -> None:
        """A replacement may extend the original through other classes, in any module."""
        for each in classes.ancestry(self.index, replacement).classes:
            node, source = classes.class_node(each), each.source
            if (
                node is None
                or self._is_target(each)
                or any(saver is source for saver, _, _ in self.saved.names)
            ):
                continue
            holder = next(
                (one for one in source.tree.body if one is node or node in all_statements(one)), None
            )
            for written, base in classes.bases(self.index, each):
                if holder and self._is_target(base):
                    self.saved.expressions.setdefault(written, (source, holder))
