"""What a dotted name means."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .bindings import Binding, DottedName, Function
from .source import Source, SourceError

Key = tuple[str, DottedName]
"""A module and a qualified name in it."""

Kind = Literal["module", "function", "class", "value", "opaque", "missing"]


@dataclass(frozen=True, eq=False)
class Definition:
    """The place where a module, function, class or value is defined."""

    source: Source
    path: DottedName
    """Its qualified name in the module; empty for the module itself."""
    kind: Kind
    """`opaque` has no Python source; `missing` is the place where a name would be created."""
    node: ast.stmt | None = None
    """The last statement that binds it."""
    holder: Definition | None = None
    """For an inherited member: the same member, in the base class that defines it."""
    assumed: bool = False
    """Whether nothing shows that it exists: a compiled module may have any name."""
    via: tuple[Key, ...] = ()
    """The globals through which it was found, as each module imported it from the next."""
    origin: Definition | None = None
    """For a name that stands apart from what it is imported or assigned from: that definition."""
    after: ast.stmt | None = None
    """The top-level statement from which on it has its value, where no binding of its name shows that."""
    doubt: str = ""
    """Why the source does not show which of several definitions the name means."""

    @property
    def module(self) -> str:
        """The name of its module."""
        return self.source.name

    @property
    def qualname(self) -> str:
        """Its dotted name inside the module."""
        return ".".join(self.path)

    @property
    def name(self) -> str:
        """Its whole dotted name."""
        return ".".join((self.module, *self.path))

    @property
    def key(self) -> Key:
        """What two definitions share if they are the same one."""
        return self.module, self.path

    def leads_through(self, key: Key) -> bool:
        """Say whether it is the definition with that key, or was found through a global with that key."""
        return key == self.key or key in self.via

    @property
    def file(self) -> Path | None:
        """The file of its module."""
        return self.source.file

    @property
    def root(self) -> Path:
        """The import root of its module."""
        return self.source.root

    @property
    def function(self) -> Function | None:
        """Its `def` statement, if that is what binds it."""
        return self.node if isinstance(self.node, Function) else None


@dataclass(frozen=True, eq=False, kw_only=True)
class TableEntry(Definition):
    """An entry of a table, in the module that sets it. The last part of its path is its subscripts."""

    table: Definition
    keys: tuple[object, ...]

    @property
    def qualname(self) -> str:
        """How that module spells it."""
        return ".".join(self.path[:-1]) + self.path[-1]

    @property
    def name(self) -> str:
        """The table's whole dotted name, with the subscripts."""
        return self.table.name + self.path[-1]


class Missing(SourceError):
    """Only the last part of a name is absent. `place` is where it would be defined."""

    def __init__(self, message: str, fix: str | None, place: Definition) -> None:
        super().__init__(message, fix)
        self.place = place


def defined_by(source: Source, path: DottedName, binding: Binding) -> Definition:
    """Make the definition for a binding that is not followed further."""
    if binding.kind in ("function", "class"):
        return Definition(source, path, binding.kind, binding.node)
    return Definition(source, path, "value", binding.node)
