"""The result of baking."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..errors import Problem
from ..pysource.definition import Definition
from .patch import Patch
from .planner.plan import Failure
from .rewrite.diffs import file_diff

Status = Literal["inlined", "bound", "routed", "inactive", "failed"]


@dataclass(frozen=True)
class BakedFile:
    """A file that baking changes or adds."""

    path: str
    """Below its import root, and so below the overlay."""
    root: Path
    old: bytes | None
    """`None` for a file that the overlay adds."""
    new: bytes
    kept: tuple[tuple[int, int, int], ...] = field(default=(), compare=False, repr=False)
    """Not used. It stays because it was part of the public signature."""


@dataclass(frozen=True)
class Record:
    """What became of one patch."""

    patch: Patch
    status: Status
    reason: str = ""
    """Why it is not inlined, takes no effect or has failed."""
    definition: Definition | None = None
    """What the target resolved to."""
    code: Definition | None = None
    """What the patch resolved to."""
    file: str | None = None
    line: int | None = None
    """Of its mark, in the baked file."""
    function: tuple[int, int] | None = None
    """The first and last line of an inlined patch in the baked file."""
    retired: tuple[str, ...] = ()
    """Its registrations that no longer run, as `file:line` in the original source."""


@dataclass
class Baked:
    """The files of a bake, and what became of each patch."""

    files: list[BakedFile] = field(default_factory=list)
    """Sorted by path."""
    records: list[Record] = field(default_factory=list)
    """One for each patch, in listed order."""
    warnings: list[Problem] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    """Those of the plan too."""

    def diff(self) -> bytes:
        """Return the changes for `git apply` in an import root, as bytes: each file keeps its encoding."""
        changed_first = sorted(self.files, key=lambda file: file.old is None)
        return b"".join(file_diff(file.path, file.old, file.new) for file in changed_first)
