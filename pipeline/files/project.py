"""Paths as a configuration spells them, and labels for them that hold on any machine."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError, Problem
from ..installation import installed_name
from .filesystem import find_files, is_dir, kind_of, missing_file

BUILTIN = "builtin:"
"""Starts a path inside the installed torchkiln package, such as `builtin:starter`."""

PACKAGE_DIR = Path(os.path.abspath(__file__)).parents[1]


@dataclass(frozen=True)
class InputFile:
    """A file that the configuration names."""

    path: Path
    label: str
    """Its name in output files: never an absolute path."""


@dataclass(frozen=True)
class Project:
    """The folder that configured paths start from, with the further folders that hold its source."""

    root: Path
    sources: Sequence[str] = ()

    def resolve(self, spec: str) -> Path:
        """Return the absolute path that a configured one means."""
        if spec.startswith(BUILTIN):
            return Path(os.path.normpath(PACKAGE_DIR / spec.removeprefix(BUILTIN)))
        return Path(os.path.normpath(self.root / os.path.expanduser(spec)))

    def source_roots(self) -> list[Path]:
        """List where imports are searched before the environment: `sources`, the root, the shipped models."""
        roots = [self.resolve(spec) for spec in self.sources]
        if missing := [root for root in roots if not is_dir(root)]:
            raise InputError(*map(missing_file, missing))
        return list(dict.fromkeys([*roots, self.root, PACKAGE_DIR / "models"]))

    def label(self, path: Path) -> str:
        """Name a file in a way that stays the same when the project or the environment moves."""
        path = Path(os.path.abspath(path))
        if path.is_relative_to(PACKAGE_DIR):
            return BUILTIN + path.relative_to(PACKAGE_DIR).as_posix()
        if installed := installed_name(path):
            return installed
        for base in (self.root, *map(self.resolve, self.sources)):
            if path.is_relative_to(base):
                return path.relative_to(base).as_posix()
        # Elsewhere, as in an editable install, a module is known by its package.
        for folder in path.parents:
            if not (folder / "__init__.py").is_file():
                return path.relative_to(folder).as_posix()
        return path.name

    def expand(self, specs: Iterable[str], *, key: str, pattern: str = "**/*") -> list[InputFile]:
        """Find the files that paths, folders and globs name, each once.

        They come in listed order, and sorted within one entry. `pattern` picks a folder's files.
        An entry that gives no file is an error naming the config `key`.
        """
        found: dict[Path, InputFile] = {}
        problems = []
        for spec in specs:
            try:
                for file in self._expand(spec, pattern):
                    found.setdefault(file.path, file)
            except InputError as error:
                problems += [Problem(f"{key}: {problem}") for problem in error.problems]
        if problems:
            raise InputError(*problems)
        return list(found.values())

    def _expand(self, spec: str, pattern: str) -> list[InputFile]:
        if not spec:
            raise InputError("a path is empty")
        base = self.resolve(spec)
        # A name that exists is meant literally, even with brackets in it.
        kind = kind_of(base)
        if kind == "file":
            paths = [base]
        elif kind == "dir":
            paths = find_files(base, pattern)
        elif glob.has_magic(spec):
            parts = spec.removeprefix(BUILTIN).split("/")
            first_wild = next(index for index, part in enumerate(parts) if glob.has_magic(part))
            wild = "/".join(parts[first_wild:])
            base = self.resolve(spec.removesuffix(wild))
            paths = find_files(base, wild)
        else:
            raise InputError(missing_file(base))
        if not paths:
            raise InputError(Problem(f"'{spec}' matches no file", fix="Paths start at the project root."))
        return [InputFile(path, self._label_from(spec, base, path)) for path in paths]

    def _label_from(self, spec: str, base: Path, path: Path) -> str:
        if spec.startswith(BUILTIN) or path.is_relative_to(self.root):
            return self.label(path)
        anchor = base.parent if spec.startswith(("/", "~")) else self.root
        return Path(os.path.relpath(path, anchor)).as_posix()
