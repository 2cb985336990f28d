"""What the runs of one process share."""

from __future__ import annotations

import atexit
import re
import subprocess
from pathlib import Path

from ..probe.client import Probe, find_python
from ..probe.interpreter import Interpreter
from .cache.store import Store

_NEWEST_TORCH = (2, 14)

_probes: dict[str, Probe] = {}


def warm_probe(python: str | None) -> Probe:
    """Give the process's probe for an interpreter. It notices by itself when it is out of date."""
    executable = find_python(python)
    if executable not in _probes:
        _probes[executable] = Probe(executable)
        atexit.register(_probes[executable].close)
    return _probes[executable]


class Session:
    """Facts that are looked up once for a command, however many runs it makes."""

    def __init__(self) -> None:
        self._interpreters: dict[str | None, Interpreter] = {}
        self._stores: dict[Path, Store] = {}
        self._commits: dict[Path, str | None] = {}
        self._noted: set[str] = set()

    def interpreter(self, python: str | None) -> Interpreter:
        """Describe an interpreter; `None` is this one."""
        if python not in self._interpreters:
            self._interpreters[python] = warm_probe(python).interpreter
        return self._interpreters[python]

    def note_on_torch(self, python: Interpreter) -> str | None:
        """Say, the first time that it is met, that a torch is newer than any that was tried."""
        version = python.packages.get("torch", "")
        release = tuple(map(int, re.findall(r"\d+", version)[:2]))
        if release <= _NEWEST_TORCH or version in self._noted:
            return None
        self._noted.add(version)
        newest = ".".join(map(str, _NEWEST_TORCH))
        return f"torch {version} is newer than {newest}, the newest that torchkiln has been tried with"

    def store(self, folder: Path) -> Store:
        """Open a cache folder."""
        if folder not in self._stores:
            self._stores[folder] = Store(folder)
        return self._stores[folder]

    def commit(self, folder: Path) -> str | None:
        """Find the commit that is checked out in the git repository around a folder."""
        if folder not in self._commits:
            if (folder / ".git").exists():
                self._commits[folder] = _head(folder)
            elif folder == folder.parent:
                self._commits[folder] = None
            else:
                self._commits[folder] = self.commit(folder.parent)
        return self._commits[folder]


def _head(repository: Path) -> str | None:
    try:
        done = subprocess.run(["git", "-C", repository, "rev-parse", "--verify", "HEAD"], capture_output=True)
    except OSError:
        return None
    if done.returncode != 0:
        return None
    return done.stdout.decode().strip()
