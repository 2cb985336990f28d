"""The result of baking."""

from __future__ import annotations

import difflib
import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..errors import Problem
from .definition import Definition
from .patch import Patch
from .plan import Failure

Status = Literal["inlined", "bound", "routed", "inactive", "failed"]


@dataclass(frozen=True)
class BakedFile:
    path: str
    """Below its import root, and so below the overlay."""
    root: Path
    old: bytes | None
    """`None` for a file that the overlay adds."""
    new: bytes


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
    files: list[BakedFile] = field(default_factory=list)
    """Sorted by path."""
    records: list[Record] = field(default_factory=list)
    """One for each patch, in listed order."""
    warnings: list[Problem] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    """Those of the plan too."""

    def diff(self) -> bytes:
        """For `git apply` in an import root. Bytes, since each file keeps its own encoding."""
        return b"".join(line for file in self.files for line in _file_diff(file))


def _file_diff(file: BakedFile) -> Iterator[bytes]:
    path = file.path.encode()
    yield b"diff --git a/%s b/%s\n" % (path, path)
    if file.old is None:
        yield b"new file mode 100644\n"
    before = b"/dev/null" if file.old is None else b"a/" + path
    old, new = io.BytesIO(file.old or b"").readlines(), io.BytesIO(file.new).readlines()
    for line in difflib.diff_bytes(difflib.unified_diff, old, new, before, b"b/" + path):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
