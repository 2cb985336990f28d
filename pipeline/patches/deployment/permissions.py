"""Where `apply` and `revert` may write.

A saved run says where its files came from, but it may have been edited, so it permits nothing. Permission
comes from the project and the command line, and is judged on real paths, with every link followed.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ... import files
from ...errors import InputError, Problem
from ...files.project import PACKAGE_DIR
from ...formats.patches import ENVIRONMENT, OverlayFile
from ...installation import is_installed
from . import journal
from .known_sources import remembered_sources


@dataclass(frozen=True)
class WritePermissions:
    """The places that are the user's to change."""

    root: Path
    """The project."""
    sources: Callable[[], Sequence[Path]] = tuple
    """The folders outside it that it owns. Asked only when a file lies outside."""
    environment: Callable[[], Sequence[Path]] = tuple
    """The import path of the model's interpreter."""
    installed: bool = False
    """Whether installed packages may be written."""

    def spell(self, file: OverlayFile) -> str:
        """Give the path that the journal keeps for a file: relative if the project could take it along."""
        if file.root == ENVIRONMENT:
            path = self._in_environment(file)
            moves_along = False
        else:
            path = files.Project(self.root).resolve(file.root) / file.path
            moves_along = not file.root.startswith(("/", "~", files.BUILTIN))
        if moves_along or path.is_relative_to(self.root):
            return os.path.relpath(path, self.root)
        return str(path)

    def refusal(self, spelt: str) -> Problem | None:
        """Say why a file may not be written, or return `None` if it may."""
        path = journal.locate(self.root, spelt)
        real = _real(path)
        subject = ""
        if real != path:
            subject = f"leads to {real}, which "
        if real.suffix != ".py":
            return Problem(f"{subject}is not a Python file", files.show(path))
        installed = is_installed(real) or real.is_relative_to(_real(PACKAGE_DIR))
        owned = real.is_relative_to(_real(self.root)) or _below(real, self._sources)
        if owned and not installed:
            return None
        if not (owned or _below(real, self._installations)):
            fix = "If it is yours to change, name its folder with `--allow DIR`."
            return Problem(f"{subject}is outside the project and its `sources`", files.show(path), fix=fix)
        if self.installed:
            return None
        fix = "Pass `--installed` to change it for everything that uses this environment."
        if real.is_relative_to(_real(PACKAGE_DIR)):
            fix = "`torchkiln init` makes a copy that is yours to change; `--installed` changes this one."
        return Problem(f"{subject}belongs to an installed package", files.show(path), fix=fix)

    @cached_property
    def _sources(self) -> list[Path]:
        return [*remembered_sources(self.root), *map(_real, self.sources())]

    @cached_property
    def _installations(self) -> list[Path]:
        return [_real(folder) for folder in (PACKAGE_DIR, *self.environment())]

    def _in_environment(self, file: OverlayFile) -> Path:
        relative = Path(file.path)
        anchors = [relative]
        if file.before is None:
            # An added file goes where the nearest package above it is.
            anchors += relative.parents[:-1]
        for anchor in anchors:
            for folder in self.environment():
                if (folder / anchor).exists():
                    return folder / relative
        fix = "If the model has its own interpreter, name it with `--python`."
        raise InputError(Problem("is not installed in this environment", file.path, fix=fix))


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _below(path: Path, folders: Sequence[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)
