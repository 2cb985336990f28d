"""Where a target is used while modules are imported, when a patch may not be there yet."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from ...pysource import classes
from ...pysource.bindings import Function, position
from ...pysource.definition import Definition
from ...pysource.importtime import Read, Role, import_time, reached_statements
from ...pysource.index import SourceIndex
from ...pysource.source import Source, SourceError, is_standard
from ..planner.plan import PatchSite

_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")


@dataclass(frozen=True)
class ImportTimeUse:
    """A place where importing a module uses a target."""

    source: Source
    read: Read
    role: Role
    """`call` also stands for reading an attribute: both need the real object."""

    @property
    def place(self) -> str:
        """Where it is, as `file:line`."""
        return f"{self.source.label}:{self.read.node.lineno}"


def uses_of(index: SourceIndex, site: PatchSite, sources: Iterable[Source]) -> list[ImportTimeUse]:
    """Return the uses of a site's target that importing each of `sources` runs."""
    uses: list[ImportTimeUse] = []
    for source in dict.fromkeys(sources):
        # A file that cannot be parsed cannot be imported either, so it uses nothing.
        with suppress(SourceError):
            if source is site.target.source or _may_use(site, source):
                uses += _UseFinder(index, site, source).find()
    return uses


def _may_use(site: PatchSite, source: Source) -> bool:
    """A look at the text spares parsing most modules."""
    first, *members = site.target.path
    is_named = not members or members[-1] in _CONSTRUCTORS or site.entry or source.mentions(members[-1])
    return bool(is_named) and first in source.outer_words


class _UseFinder:
    """Searches one module. The "global" is the target itself, or the outermost class that holds it."""

    def __init__(self, index: SourceIndex, site: PatchSite, source: Source) -> None:
        self.index = index
        self.site = site
        self.source = source
        self.global_name = site.target.path[0]
        self.global_key = (site.target.module, (self.global_name,))
        self.member_name = site.target.path[-1] if site.is_member else None

    def find(self) -> Iterator[ImportTimeUse]:
        # In the target's own module, what stands above the patch means the original.
        start = (0, 0)
        if self.source is self.site.target.source and self.site.statement:
            start = (self.site.statement.end_lineno or 0, self.site.statement.end_col_offset or 0)
        for read in import_time(self.source).reads:
            if position(read.statement) >= start and (role := self._role(read)):
                yield ImportTimeUse(self.source, read, role)

    def _role(self, read: Read) -> Role | None:
        if not self._is_worth_resolving(read):
            return None
        meant, attributes = self._resolve(read)
        if meant is None:
            return None
        is_call = read.role == "call"
        is_direct = self._is_global(meant)
        if meant.function and not is_direct:
            needs_object = is_call and self._function_uses_target(meant)
        elif not is_direct and not self._extends_global(meant):
            return None
        elif self.member_name:
            needs_object = is_call and self._runs_member(attributes, self.member_name)
        elif attributes or is_call:
            needs_object = True
        else:
            return read.role if is_direct else None
        return "call" if needs_object else None

    def _is_worth_resolving(self, read: Read) -> bool:
        """Following an import parses its module, so another name is followed only for a call nearby."""
        bindings = self.source.scope.names.get(read.path[0])
        if not bindings or bindings[-1].kind != "import":
            return True
        imported = bindings[-1]
        if self.global_name in (imported.attribute, *read.path):
            return True
        module = self.index.find(imported.module)
        is_nearby = module is not None and module.root == self.site.target.root
        return is_nearby and not is_standard(imported.module) and read.role == "call"

    def _resolve(self, read: Read) -> tuple[Definition | None, tuple[str, ...]]:
        """Return the first part of a dotted name that is no module, and the parts after it."""
        meant = self.index.global_name(self.source, read.path[0], read.statement)
        attributes = read.path[1:]
        while meant and meant.kind == "module" and attributes:
            meant = self.index.attribute(meant, attributes[0])
            attributes = attributes[1:]
        if meant and not self._is_global(meant):
            meant = self.index.through_aliases(meant)
        return meant, attributes

    def _is_global(self, definition: Definition) -> bool:
        return any(alias.leads_through(self.global_key) for alias in self.index.aliases(definition))

    def _extends_global(self, definition: Definition) -> bool:
        if definition.kind != "class" or not definition.source.mentions(self.global_name):
            return False
        return any(base.key == self.global_key for base in classes.ancestry(self.index, definition).classes)

    def _function_uses_target(self, function: Definition) -> bool:
        reached = reached_statements(function.source, function.path[:1])
        if self.global_name not in reached:
            return False
        meant = self.index.global_name(function.source, self.global_name)
        if meant is None or not meant.leads_through(self.global_key):
            return False
        if self.member_name is None or self.member_name in _CONSTRUCTORS:
            return True
        functions = [node for nodes in reached.values() for node in nodes if isinstance(node, Function)]
        return _reads_attribute(functions, self.member_name)

    def _runs_member(self, attributes: tuple[str, ...], name: str) -> bool:
        """For `K.name()` or, with no attributes, for `K()`, whose instance the module may go on to use."""
        if attributes:
            return attributes[-1] == name
        statements = [node for node in self.source.tree.body if not isinstance(node, Function | ast.ClassDef)]
        return name in _CONSTRUCTORS or _reads_attribute(statements, name)


def _reads_attribute(statements: Iterable[ast.stmt], name: str) -> bool:
    nodes = (node for statement in statements for node in ast.walk(statement))
    return any(isinstance(node, ast.Attribute) and node.attr == name for node in nodes)
