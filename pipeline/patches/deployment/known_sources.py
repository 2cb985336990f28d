"""The folders outside a project that its builds have read, and that `apply` may therefore write.

`sources` given as an override are in no config file. Each folder has a note of its own, which holds
nothing but its path, so that builds which run at once need no lock.
"""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

from ... import files

_NOTES = "outputs/.sources"


def remember_sources(project: files.Project) -> None:
    """Note those of a project's `sources` that lie outside it."""
    for spec in project.sources:
        folder = Path(os.path.realpath(project.resolve(spec)))
        if not folder.is_relative_to(os.path.realpath(project.root)) and not spec.startswith(files.BUILTIN):
            name = os.fsencode(folder)
            files.write_bytes(project.root / _NOTES / hashlib.sha256(name).hexdigest()[:16], name)


def remembered_sources(project_root: Path) -> list[Path]:
    """List the folders that have been noted, as real paths."""
    notes = files.find_files(project_root / _NOTES, "*")
    return [Path(os.fsdecode(files.read_bytes(note))) for note in notes]
