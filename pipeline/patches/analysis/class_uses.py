"""Uses that take only a real class, such as `type(x) is K` and `case K():`, where `K` may hold a proxy."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from ...pysource import classes, neighbours
from ...pysource.bindings import Function, all_statements, dotted, import_bindings
from ...pysource.definition import Definition
from ...pysource.index import SourceIndex
from ...pysource.source import Source, SourceError
from ..planner.plan import PatchSite, Plan

# Apart, and each starting with plain text, which `re` finds ten times faster. `%s` is the class's names.
_SIGNS = (
    rb"case [^\n]*\b(?:%s)\(",
    rb" is (?:not )?[\w.]*\b(?:%s)\b",
    rb"__new__\(\s*[\w.]*\b(?:%s)\b",
    rb"super\(\s*[\w.]*\b(?:%s)\b",
    rb"issubclass\([^:]{0,200}?\b(?:%s)\b",
    rb"register\(\s*[\w.]*\b(?:%s)\b",
    rb"type\([^:]{0,200}?\([^:]{0,200}?\b(?:%s)\b",
    rb"__class__ = [\w.]*\b(?:%s)\b",
    rb"except [^:]*\b(?:%s)\b",
    rb"raise [\w.]*\b(?:%s)\b(?!\()",
)
_ABSTRACT_BASES = {"ABC", "ABCMeta", "Protocol"}
_ABSTRACT_MODULES = {"abc", "collections.abc", "_collections_abc", "typing", "numbers"}


@dataclass(frozen=True)
class ClassUse:
    """A place that a proxy would fail, or answer wrongly."""

    source: Source
    statement: ast.stmt
    """The innermost statement that holds it."""
    within: ast.stmt
    """The innermost `def` that holds it, or else its top-level statement."""
    node: ast.expr
    """The dotted name that may hold the proxy."""
    around: ast.AST
    """The comparison, pattern, call or clause that uses it."""
    words: str
    """What it is, for a message."""
    is_certain: bool = True
    """Whether the source shows that it meets the class, and not only that it may."""
    needs_instance: bool = False
    """Whether it matters only once the class has an instance, by when a waiting name is bound."""

    @property
    def place(self) -> str:
        """Where it is, as `file:line`."""
        return f"{self.source.label}:{self.node.lineno}"


class ClassUseFinder:
    """Finds the uses that need the real class of each class that a plan patches."""

    def __init__(self, plan: Plan) -> None:
        self._index = plan.index
        self._sites = [site for site in plan.sites.values() if _is_class(plan.index, site)]
        self._abstract_bases = functools.cache(functools.partial(_abstract_bases, plan.index))
        self._found: dict[tuple[PatchSite, Source], list[ClassUse]] = {}

    def in_function(self, source: Source, function: ast.stmt | None) -> ClassUse | None:
        """Return a use of any patched class in a top-level function."""
        for site in self._sites:
            for use in self._in_module(site, source):
                if function and use.statement in all_statements(function):
                    return use
        return None

    def to_rewrite(self, site: PatchSite) -> list[ClassUse]:
        """Return the uses of a routed or waiting class. Raises `SourceError` if one cannot be served."""
        if site not in self._sites:
            return []
        own = [site.target.source, *(step.code.source for step in site.steps)]
        searched = own if site.routed else [source for source in own if not source.installed]
        uses = []
        for source in dict.fromkeys(
            [*own, *neighbours.packages_of(self._index, searched, with_siblings=True)]
        ):
            found = [use for use in self._in_module(site, source) if site.routed or not use.needs_instance]
            if source.package or source in own:
                uses += found
            elif site.routed and (use := next((use for use in found if use.is_certain), None)):
                message = (
                    f"{use.place} has {use.words}, which takes only a real class and not one that follows a "
                    "flag. That file may be run as a script, so it is not baked"
                )
                raise SourceError(
                    message, "Decide the condition in variant.flags, or move that into a package."
                )
        return uses

    def _in_module(self, site: PatchSite, source: Source) -> list[ClassUse]:
        if (site, source) not in self._found:
            self._found[site, source] = []
            # A file that cannot be read cannot be imported either.
            with suppress(SourceError):
                search = _ModuleSearch(self._index, site, source, self._abstract_bases(site))
                self._found[site, source] = list(search.find())
        return self._found[site, source]


def _candidates(index: SourceIndex, site: PatchSite) -> list[Definition]:
    found = [site.target, *(step.code for step in site.replacements)]
    return [cls for cls in map(index.through_aliases, found) if classes.class_node(cls)]


def _abstract_bases(index: SourceIndex, site: PatchSite) -> dict[str, Definition]:
    ancestries = (classes.ancestry(index, cls) for cls in _candidates(index, site))
    bases = (base for ancestry in ancestries for base in ancestry.classes)
    return {base.path[-1]: base for base in bases if _is_abstract(index, base)}


def _is_class(index: SourceIndex, site: PatchSite) -> bool:
    return not site.entry and bool(_candidates(index, site))


class _ModuleSearch:
    def __init__(
        self, index: SourceIndex, site: PatchSite, source: Source, abstract_bases: dict[str, Definition]
    ) -> None:
        self.abstract_bases = abstract_bases
        self.index = index
        self.site = site
        self.source = source
        self.names = {site.target.path[-1]}

    def find(self) -> Iterator[ClassUse]:
        if not self._shows_a_sign():
            return
        for top in self.source.tree.body:
            yield from self._in_statement(top, top)

    def _shows_a_sign(self) -> bool:
        """Parsing costs far more than a look at the text."""
        data = self.source.data
        name = self.site.target.path[-1]
        if self.source.mentions("issubclass(") and any(map(self.source.mentions, self.abstract_bases)):
            self.names |= self._aliases(name)
            return True
        if not self.source.mentions(name):
            return False
        self.names |= self._aliases(name)
        names = "|".join(sorted(self.names)).encode()
        if any(self.source.mentions(f"{spelling} is ") for spelling in self.names):
            return True
        return any(re.search(sign % names, data) for sign in _SIGNS)

    def _aliases(self, name: str) -> set[str]:
        return {alias.decode() for alias in re.findall(name.encode() + rb" as (\w+)", self.source.data)}

    def _in_statement(self, statement: ast.stmt, within: ast.stmt) -> Iterator[ClassUse]:
        if not self._may_hold_use(statement):
            return
        if isinstance(statement, Function):
            within = statement
        nodes: list[ast.AST] = list(ast.iter_child_nodes(statement))
        for node in (statement, *_walk_to_statements(nodes)):
            if isinstance(node, ast.stmt) and node is not statement:
                yield from self._in_statement(node, within)
            else:
                yield from self._at(node, statement, within)

    def _may_hold_use(self, statement: ast.stmt) -> bool:
        # Decorators stand above a statement's first line.
        if getattr(statement, "decorator_list", None):
            return True
        return any(self.source.spells(statement, word) for word in (*self.names, "issubclass"))

    def _at(self, node: ast.AST, statement: ast.stmt, within: ast.stmt) -> Iterator[ClassUse]:
        use = functools.partial(ClassUse, self.source, statement, within, around=node)
        match node:
            case ast.Compare(left, [ast.Is() | ast.IsNot()], [right]):
                for name, other in ((left, right), (right, left)):
                    if self._means_class(name) and not isinstance(other, ast.Constant):
                        yield use(name, words="`is`", is_certain=_is_type_of(other), needs_instance=True)
            case ast.Call(ast.Name("super"), [first, _]) if self._means_class(first):
                yield use(first, words="`super`", needs_instance=True)
            case ast.Call(ast.Attribute(owner, "__new__"), [first, *_]):
                if self._means_class(first) and not self._means_class(owner):
                    yield use(first, words="`__new__`")
            case ast.Call(ast.Attribute(owner, "register"), [first]):
                if self._means_class(first) and self._names_abstract(owner):
                    yield use(first, words="`register` of an abstract class")
            case ast.Call(ast.Name("issubclass"), [first, bases]):
                if self._means_class(first) and any(map(self._names_abstract, _items(bases))):
                    yield use(first, words="`issubclass` with an abstract class")
                elif dotted(first) and any(map(self._names_abstract_base, _items(bases))):
                    # As in `issubclass(spec.module, BaseLayer)`.
                    yield use(first, words="`issubclass`", is_certain=False)
            case _:
                names, words = _real_classes_in(node)
                yield from (use(name, words=words) for name in names if self._means_class(name))

    def _means_class(self, node: ast.expr) -> bool:
        path = dotted(node)
        if not path or path[-1] not in self.names:
            return False
        meant = self.index.expression(self.source, node) or self._imported_in_function(path)
        return meant is not None and meant.leads_through(self.site.target.key)

    def _imported_in_function(self, path: tuple[str, ...]) -> Definition | None:
        for statement in all_statements(self.source.tree):
            if isinstance(statement, ast.Import | ast.ImportFrom):
                for binding in import_bindings(statement, self.source.package):
                    if binding.name == path[0]:
                        return self.index.walk(self.index.imported(binding), path[1:])
        return None

    def _names_abstract_base(self, node: ast.expr) -> bool:
        base = self.abstract_bases.get("".join(dotted(node)[-1:]))
        meant = self.index.expression(self.source, node) if base else None
        # The class's own proxy answers `issubclass` for anything.
        return meant is not None and base is not None and meant.key == base.key != self.site.target.key

    def _names_abstract(self, node: ast.expr) -> bool:
        meant = self.index.expression(self.source, node)
        if meant is None:
            return False
        return meant.module in _ABSTRACT_MODULES or _is_abstract(
            self.index, self.index.through_aliases(meant)
        )


def _is_abstract(index: SourceIndex, cls: Definition) -> bool:
    for ancestor in classes.ancestry(index, cls).classes:
        if node := classes.class_node(ancestor):
            written = [*node.bases, *(keyword.value for keyword in node.keywords)]
            if any(_ABSTRACT_BASES.intersection(dotted(base)[-1:]) for base in written):
                return True
    return False


def _real_classes_in(node: ast.AST) -> tuple[list[ast.expr], str]:
    """Return the parts of a statement or a call that must be real classes, and words for it."""
    match node:
        case ast.MatchClass(cls):
            return [cls], "a `case`"
        case ast.Assign([ast.Attribute(_, "__class__")], value):
            return [value], "an assignment to `__class__`"
        case ast.ExceptHandler(caught) if caught:
            return _items(caught), "an `except`"
        case ast.Raise(raised) if raised:
            return [raised], "a `raise`"
        case ast.Call(ast.Name("type"), [_, bases, _]):
            return _items(bases), "a `type` with it as a base"
    return [], ""


def _walk_to_statements(nodes: list[ast.AST]) -> list[ast.AST]:
    """Extend `nodes` by all below them, but not by what is inside a statement."""
    for node in nodes:
        if not isinstance(node, ast.stmt):
            nodes += ast.iter_child_nodes(node)
    return nodes


def _items(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.Tuple) else [node]


def _is_type_of(node: ast.expr) -> bool:
    match node:
        case ast.Call(ast.Name("type"), [_]) | ast.Attribute(_, "__class__"):
            return True
    return False
