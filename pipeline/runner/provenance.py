"""A run's record of its inputs, in terms that hold after the project has moved."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import __version__, files
from ..files.project import PACKAGE_DIR
from ..formats.run import InputRecord, RunRecord, SearchRecord
from ..installation import is_environment
from ..probe.interpreter import Interpreter
from .cache.evidence import Evidence
from .cache.hashes import digest
from .secrets import leaves, looks_secret
from .session import Session

_PACKAGE = os.path.join(PACKAGE_DIR, "")


def is_own_code(path: str) -> bool:
    """Say whether a path is torchkiln's, for which its version stands. Its samples are inputs like any."""
    return path.startswith(_PACKAGE) and not path.startswith((f"{_PACKAGE}starter", f"{_PACKAGE}models"))


def versions(python: Interpreter) -> dict[str, str]:
    """Give the versions of the main packages. `inputs/requirements.txt` has them all."""
    main: dict[str, str] = {
        name: python.packages[name]
        for name in ("torch", "transformers", "executorch")
        if name in python.packages
    }
    return {"torchkiln": __version__, "python": python.version, **main}


def requirements(python: Interpreter) -> str:
    """List every installed package, as `pip freeze` does."""
    return "".join(f"{name}=={version}\n" for name, version in python.packages.items())


def spelt_python_path() -> list[str]:
    """List the entries of `PYTHONPATH`, relative ones as they are."""
    return [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]


class InputLog:
    """Adds what each stage read to the record, and copies the files that a user wrote into `inputs/`."""

    def __init__(self, record: RunRecord, folder: Path, config: Mapping[str, Any], session: Session) -> None:
        self._record, self._folder, self._session = record, folder, session
        self._root = record.root
        # Outside the root, a file moves with the project only if it is reached by `..`.
        spelt = [*(value for _, value in leaves(config)), *record.python_path]
        upward = [value for value in spelt if isinstance(value, str) and value.startswith("..")]
        self._beside = tuple(os.path.normpath(os.path.join(self._root, _fixed_part(spec))) for spec in upward)
        homes = [os.environ.get(name) for name in ("HF_HOME", "HF_HUB_CACHE", "TORCH_HOME", "XDG_CACHE_HOME")]
        homes.append(os.path.expanduser("~/.cache"))
        self._downloads = tuple(os.path.join(home, "") for home in homes if home)

    def add(self, evidence: Evidence) -> str | None:
        """Record what a stage read, and return one digest over the installed files, which are too many."""
        installed = []
        documents = set(evidence.documents)
        for path, sha256 in evidence.hashes.items():
            if _is_library_file(path) or self._is_download(path):
                installed.append(sha256)
            elif not is_own_code(path):
                self._add_file(path, sha256, path in documents)
        for folder, pattern, matches in evidence.searches:
            search = SearchRecord(folder=self._name(folder), pattern=pattern, matches=matches)
            if not (is_environment(folder) or is_own_code(folder)) and search not in self._record.searches:
                self._record.searches.append(search)
        are_set = {name: value for name, value in evidence.library_variables.items() if name in os.environ}
        for name, value in (evidence.variables | are_set).items():
            if not looks_secret(name, value):
                self._record.variables[name] = value
        if not installed:
            return None
        return digest(installed)

    def _is_download(self, path: str) -> bool:
        """Say whether a file lies in a library's cache, which another machine fills by itself."""
        return path.startswith(self._downloads) and not path.startswith(
            (os.path.join(self._root, ""), _PACKAGE)
        )

    def _add_file(self, path: str, sha256: str | None, is_document: bool) -> None:
        name = self._name(path)
        if name not in self._record.inputs:
            commit = None
            if not name.startswith(files.BUILTIN):
                commit = self._session.commit(Path(path).parent)
            self._record.inputs[name] = InputRecord(sha256=sha256, commit=commit)
        if is_document and self._record.inputs[name].copy is None:
            self._record.inputs[name].copy = self._copy(path, name, sha256)

    def _copy(self, path: str, name: str, sha256: str | None) -> str | None:
        data = b""
        with contextlib.suppress(FileNotFoundError), open(path, "rb") as stream:
            data = stream.read()
        if digest(data) != sha256:
            return None
        parts = name.replace(files.BUILTIN, "_builtin/").split("/")
        parts = ["_outside" if part in ("", "..") else part for part in parts]
        if name == "requirements.txt":
            # The run has a file of its own by that name.
            parts.insert(0, "_project")
        copy = "/".join(["inputs", *parts])
        target = self._folder / copy
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)
        return copy

    def _name(self, path: str) -> str:
        """As a config would spell it, so that `Project.resolve` finds it again."""
        for base, prefix in ((str(PACKAGE_DIR), files.BUILTIN), (self._root, "")):
            if (path + os.sep).startswith(base + os.sep):
                return prefix + (path[len(base) + 1 :] or ".")
        if path.startswith(self._beside):
            return os.path.relpath(path, self._root)
        return path


# Every job of a sweep asks about the same thousands of files.
@functools.cache
def _is_library_file(path: str) -> bool:
    return is_environment(path) and not path.startswith(_PACKAGE)


def _fixed_part(spec: str) -> str:
    return min((spec.partition(character)[0] for character in "*?["), key=len)
