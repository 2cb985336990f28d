"""The places in patch code that mean a target's original."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field

from ...errors import Problem
from ...pysource.source import Source


@dataclass(frozen=True)
class SavedImport:
    """An import statement that takes the original, with the name that it gives it."""

    source: Source
    statement: ast.stmt
    name: str
    until_imported: bool = False
    """Whether the name means the original only while its module is imported, and the patch from then on."""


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
    is_copied: bool = False
    """Whether another record gives the original a new name."""
    following: list[tuple[Source, str]] = field(default_factory=list)
    """The patches' modules that import the target unchanged and mean the patch, each with that name."""
    warnings: list[Problem] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.imports or self.expressions or self.statements or self.is_copied)

    def is_imported_by(self, source: Source) -> bool:
        """Return whether a module has imported the original under some name."""
        return any(saved.source is source for saved in self.imports)

    def is_kept_by(self, source: Source) -> bool:
        """Return whether such a name still means the original once the module is imported."""
        return any(saved.source is source and not saved.until_imported for saved in self.imports)
