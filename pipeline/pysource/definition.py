"""What a dotted name means."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .bindings import Function
from .source import Source, Unbakeable

Key = tuple[str, tuple[str, ...]]
"""A module and a qualified name in it."""

Kind = Literal["module", "function", "class", "value", "opaque", "missing"]


@dataclass(frozen=True, eq=False)
class Definition:
    source: Source
    path: tuple[str, ...]
    kind: Kind
    """`opaque` has no Python source; `missing` is the place where a name would be created."""
    node: ast.stmt | None = None
    """The last statement that binds it."""
    holder: Definition | None = None
    """For an inherited member: the same member, in the base class that defines it."""

    @property
    def module(self) -> str:
        return self.source.name

    @property
    def qualname(self) -> str:
        return ".".join(self.path)

    @property
    def name(self) -> str:
        return ".".join((self.module, *self.path))

    @property
    def key(self) -> Key:
        return self.module, self.path

    @property
    def file(self) -> Path | None:
        return self.source.file

    @property
    def root(self) -> Path:
        return self.source.root

    @property
    def function(self) -> Function | None:
        return self.node if isinstance(self.node, Function) else None


class Missing(Unbakeable):
    """Only the last part of a name is absent, so a patch could create it."""

    def __init__(self, message: str, fix: str | None, place: Definition) -> None:
        super().__init__(message, fix)
        self.place = place
