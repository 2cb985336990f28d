"""Where a target is used while modules are imported, when a patch may not be there yet."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ...pysource import classes
from ...pysource.bindings import Function, position
from ...pysource.definition import Definition
from ...pysource.importtime import Read, Role, import_time, reached_statements
from ...pysource.index import SourceIndex
from ...pysource.source import Source, Unbakeable, is_standard
from ..planning.plan import Site

_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")


@dataclass(frozen=True)
class Use:
    source: Source
    read: Read
    role: Role
    """`call` also stands for reading an attribute: both need the real object."""

    @property
    def place(self) -> str:
        return f"{self.source.label}:{self.read.node.lineno}"


def uses_of(index: SourceIndex, site: Site, sources: Iterable[Source]) -> list[Use]:
    found: list[Use] = []
    for source in dict.fromkeys(sources):
        try:
            if source is site.target.source or site.target.path[0] in source.outer_words:
                found += _Uses(index, site, source).find()
        except Unbakeable:
            # A file that cannot be parsed cannot be imported either, so it uses nothing.
            continue
    return found


class _Uses:
    def __init__(self, index: SourceIndex, site: Site, source: Source) -> None:
        self.index, self.site, self.source = index, site, source
        self.top = (site.target.module, site.target.path[:1])

    def find(self) -> Iterator[Use]:
        at = self.site.statement if self.source is self.site.target.source else None
        for read in import_time(self.source).reads:
            later = at is None or position(read.statement) >= (at.end_lineno or 0, at.end_col_offset or 0)
            if later and (role := self._role(read)):
                yield Use(self.source, read, role)

    def _role(self, read: Read) -> Role | None:
        found, rest = self._resolve(read)
        if found is None:
            return None
        member = self.site.target.path[1:]
        direct = self._is_top(found)
        if found.function and not direct:
            return "call" if read.role == "call" and self._function_uses(found) else None
        if not direct and not self._extends_top(found):
            return None
        if member:
            return "call" if read.role == "call" and self._runs_member(rest, member[-1]) else None
        if rest or read.role == "call":
            return "call"
        return read.role if direct else None

    def _resolve(self, read: Read) -> tuple[Definition | None, tuple[str, ...]]:
        """The first part of a dotted name that is no module, and the parts after it."""
        bound = self.source.scope.names.get(read.path[0], [])
        last = bound[-1] if bound else None
        if last and last.kind == "import":
            named = self.top[1][0] in (last.attribute, *read.path)
            home = self.index.find(last.module)
            foreign = home is None or home.root != self.site.target.root or is_standard(last.module)
            if not named and (foreign or read.role != "call"):
                return None, ()
        found, rest = self.index.global_name(self.source, read.path[0], read.statement), read.path[1:]
        while found and found.kind == "module" and rest:
            found, rest = self.index.attribute(found, rest[0]), rest[1:]
        if found and not self._is_top(found):
            found = self.index.through_aliases(found)
        return found, rest

    def _is_top(self, found: Definition) -> bool:
        return any(each.key == self.top for each in self.index.aliases(found))

    def _extends_top(self, found: Definition) -> bool:
        if found.kind != "class" or self.top[1][0].encode() not in found.source.data:
            return False
        return any(each.key == self.top for each in classes.ancestry(self.index, found).classes)

    def _function_uses(self, function: Definition) -> bool:
        name = self.top[1][0]
        reached = reached_statements(function.source, function.path[:1])
        meant = name in reached and self.index.global_name(function.source, name)
        if not meant or meant.key != self.top:
            return False
        member = self.site.target.path[1:]
        nodes = [node for nodes in reached.values() for node in nodes if isinstance(node, Function)]
        return not member or member[-1] in _CONSTRUCTORS or _reads_attribute(nodes, member[-1])

    def _runs_member(self, rest: tuple[str, ...], name: str) -> bool:
        if rest:
            return rest[-1] == name
        plain = [each for each in self.source.tree.body if not isinstance(each, Function | ast.ClassDef)]
        return name in _CONSTRUCTORS or _reads_attribute(plain, name)


def _reads_attribute(nodes: Iterable[ast.AST], name: str) -> bool:
    return any(
        isinstance(each, ast.Attribute) and each.attr == name for node in nodes for each in ast.walk(node)
    )
