"""Find where patch code has saved its target, or extends it: there the name still means the original."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from ...pysource import classes
from ...pysource.bindings import STAR, Binding, Function, all_statements, position
from ...pysource.definition import Definition
from ...pysource.importtime import Read, import_time, reached_statements, split_read
from ...pysource.index import SourceIndex
from ...pysource.source import Source, SourceError
from ..planner.plan import PatchSite, PlanStep


@dataclass(frozen=True)
class SavedImport:
    """An import statement that takes the original, with the name that it gives it."""

    source: Source
    statement: ast.stmt
    name: str


@dataclass(frozen=True)
class SavedRead:
    """The statement in which an expression reads the original."""

    source: Source
    statement: ast.stmt


@dataclass(frozen=True)
class PossibleSave:
    """Where a statement is that may save the original in a way that does not show."""

    source: Source
    imports_module: bool
    """Whether the statement itself imports the target's module."""


@dataclass
class SavedOriginal:
    """The places that mean one site's original. It is false if there are none."""

    imports: list[SavedImport] = field(default_factory=list)
    expressions: dict[ast.expr, SavedRead] = field(default_factory=dict)
    statements: dict[ast.stmt, PossibleSave] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.imports or self.expressions or self.statements)

    def is_imported_by(self, source: Source) -> bool:
        """Return whether a module has imported the original under some name."""
        return any(saved.source is source for saved in self.imports)


def find_saved(
    index: SourceIndex, site: PatchSite, listed: Iterable[PlanStep], retired: Collection[ast.AST]
) -> SavedOriginal:
    """Search the modules of a site's patches for its original. Raises `SourceError`.

    `listed` includes the site's patches that are off, so that a name means the same with any flags.
    """
    finder = _SaveFinder(index, site, retired)
    if site.target.kind != "missing":
        for step in listed:
            finder.search(step)
    return finder.saved


class _SaveFinder:
    def __init__(self, index: SourceIndex, site: PatchSite, retired: Collection[ast.AST]) -> None:
        self.index = index
        self.site = site
        self.retired = retired
        self.saved = SavedOriginal()

    def search(self, step: PlanStep) -> None:
        """Search each module on the way from the patch's name to its code."""
        spellings = {step.target.path[-1], step.patch.target.rpartition(".")[2]}
        aliases = self.index.aliases(step.code)
        chain = list(itertools.takewhile(lambda alias: not self._is_target(alias), aliases))
        by_module = {alias.source: alias for alias in chain if alias.file and alias.path}
        for source, definition in by_module.items():
            if source is self.site.target.source:
                self._search_own_module(definition)
            else:
                self._search_module(source, spellings)
                self._search_computed_values(source)
        if chain and classes.class_node(chain[-1]) and step in self.site.steps:
            self._search_bases(chain[-1])

    def _is_target(self, definition: Definition | None) -> bool:
        if definition is None:
            return False
        if definition.holder and definition.holder.key == self.site.target.key:
            return True
        return definition.key == self.site.target.key

    def _means_target(self, definition: Definition | None) -> bool:
        """Return whether it is the target, or an alias that will hold the patch."""
        if definition is None or not any(map(self._is_target, self.index.aliases(definition))):
            return False
        # An alias that was made above the site has the original by itself.
        return self._is_target(definition) or not self._is_above_site(definition)

    def _is_above_site(self, definition: Definition) -> bool:
        at = self.site.statement
        if definition.source is not self.site.target.source or definition.node is None or at is None:
            return False
        return position(definition.node) < position(at)

    def _add_import(self, source: Source, statement: ast.stmt, name: str) -> None:
        saved = SavedImport(source, statement, name)
        if saved not in self.saved.imports:
            self.saved.imports.append(saved)

    def _search_module(self, source: Source, spellings: set[str]) -> None:
        for name, bindings in source.scope.names.items():
            for binding in bindings:
                if name == STAR:
                    self._search_star(source, binding, spellings)
                elif self._may_import(binding, spellings) and self._means_target(
                    self.index.imported(binding)
                ):
                    self._add_import(source, binding.node, name)
        for read in import_time(source).reads:
            if not spellings.isdisjoint(read.path[1:]):
                self._search_read(source, read, fewest_parts=2)

    def _may_import(self, binding: Binding, spellings: set[str]) -> bool:
        """A cheap test that spares parsing every module that a patch imports."""
        name = binding.attribute
        if name is None:
            return False
        if name in spellings:
            return True
        module = self.index.find(binding.module)
        if module is None or not module.mentions(self.site.target.path[-1]):
            return False
        return any(map(module.mentions, (f"as {name}", f"{name} =", f"{name}=")))

    def _search_star(self, source: Source, star: Binding, spellings: set[str]) -> None:
        later = (statement for statement in source.tree.body if position(statement) > position(star.node))
        following = next(later, None)
        for name in sorted(spellings):
            is_taken = self._means_target(self.index.global_name(source, name, following))
            if is_taken and not self._means_target(self.index.global_name(source, name, star.node)):
                self._add_import(source, star.node, name)

    def _search_computed_values(self, source: Source) -> None:
        """Such as `old = import_module("lib").f`, or `patch = make(K)` where `make` reads `cls.forward`."""
        target = self.site.target
        for statement in source.tree.body:
            if not _computes_value(statement):
                continue
            run = (statement, *_functions_called_by(source, statement))
            nodes = [node for root in run for node in ast.walk(root) if node not in self.saved.expressions]
            words = _words_in(nodes)
            if target.path[-1] in words and not any(node in self.retired for node in nodes):
                self.saved.statements[statement] = PossibleSave(source, target.module in words)

    def _search_own_module(self, code: Definition) -> None:
        """Other code of the module sees the patch, so only what the patch itself depends on is searched."""
        at = self.site.statement
        if at is None:
            return
        reached = reached_statements(code.source, code.path[:1])
        needed = {statement for statements in reached.values() for statement in statements}
        for read in import_time(code.source).reads:
            is_below_site = read.statement.lineno > (at.end_lineno or 0)
            if is_below_site and read.statement in needed and self.site.target.path[-1] in read.path:
                self._search_read(code.source, read, fewest_parts=1)

    def _search_read(self, source: Source, read: Read, fewest_parts: int) -> None:
        """Find the longest start of a dotted name that means the target."""
        if read.statement in self.retired:
            return
        root = self.index.global_name(source, read.path[0], read.statement)
        node = read.node
        for length in range(len(read.path), fewest_parts - 1, -1):
            if self._means_target(self.index.walk(root, read.path[1:length])):
                if isinstance(node, ast.Subscript) and classes.decorator_names(self.site.target.node):
                    place = f"{source.label}:{node.lineno}"
                    message = f"{place} saves it from a `__dict__`, which cannot be followed"
                    raise SourceError(message, "Save it as a plain attribute.")
                self.saved.expressions[node] = SavedRead(source, read.statement)
                return
            if split := split_read(node):
                node, _ = split

    def _search_bases(self, replacement: Definition) -> None:
        """A replacement may extend the original through other classes, in any module."""
        for ancestor in classes.ancestry(self.index, replacement).classes:
            node = classes.class_node(ancestor)
            source = ancestor.source
            if node is None or self._is_target(ancestor) or self.saved.is_imported_by(source):
                continue
            for written, base in classes.bases(self.index, ancestor):
                if self._is_target(base) and (statement := _top_level_statement(source, node)):
                    self.saved.expressions.setdefault(written, SavedRead(source, statement))


def _top_level_statement(source: Source, node: ast.stmt) -> ast.stmt | None:
    for statement in source.tree.body:
        if statement is node or node in all_statements(statement):
            return statement
    return None


def _computes_value(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.For):
        return False
    return any(isinstance(node, ast.Call | ast.Subscript) for node in ast.walk(statement))


def _functions_called_by(source: Source, statement: ast.stmt) -> list[Function]:
    """Return the functions of its module that a statement may run."""
    callees = [node.func for node in ast.walk(statement) if isinstance(node, ast.Call)]
    reached = reached_statements(source, [callee.id for callee in callees if isinstance(callee, ast.Name)])
    return [node for nodes in reached.values() for node in nodes if isinstance(node, Function)]


def _words_in(nodes: Iterable[ast.AST]) -> set[object]:
    """Return the attributes, imported names and literals, by which code may get at a target."""
    words: set[object] = set()
    for node in nodes:
        match node:
            case ast.Attribute(attr=word) | ast.ImportFrom(module=word) | ast.alias(name=word):
                words.add(word)
            case ast.Constant(value=value):
                words.add(value)
    return words
