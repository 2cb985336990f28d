"""Run by every Python below `torchkiln exec` or a variant's model, since this folder leads PYTHONPATH.

It installs the overlay or the probe, takes its own folder off the path, and hands over to the next
`sitecustomize`.
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import importlib.machinery
import importlib.util
import json
import os
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_NAMES = ("TORCHKILN_BAKED", "TORCHKILN_ROOTS", "TORCHKILN_MAILBOX", "TORCHKILN_READS", "TORCHKILN_PREFIX")
_SETTINGS = {name: os.environ[name] for name in _NAMES if name in os.environ}


def _start() -> None:
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
    theirs = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if _SETTINGS.get("TORCHKILN_READS"):
        _start_probe(_SETTINGS["TORCHKILN_READS"], _SETTINGS.get("TORCHKILN_MAILBOX"))
        _reach_subprocesses()
    elif _SETTINGS.get("TORCHKILN_BAKED"):
        _install(_SETTINGS["TORCHKILN_BAKED"])
        _reach_subprocesses()
        sys.path[:0] = filter(None, _SETTINGS.get("TORCHKILN_ROOTS", "").split("\n"))
    if theirs is not None:
        _run(theirs)


def _run(spec: importlib.machinery.ModuleSpec | None) -> ModuleType:
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _start_probe(journal: str, mailbox: str | None) -> None:
    if os.path.realpath(sys.prefix) == _SETTINGS["TORCHKILN_PREFIX"]:
        path = os.path.join(os.path.dirname(_HERE), "boot.py")
        boot = _run(importlib.util.spec_from_file_location("_torchkiln_boot", path))
        if mailbox is None:
            boot.load("watcher").watch_as_child(journal)
        else:
            boot.load("command.startup").start(mailbox, journal)
        return
    if mailbox is None:
        return

    # Another Python may be too old for the probe. It is left alone, unless it is the one to run the model.
    def refuse_torch(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "import" and arguments[0] == "torch":
            with open(os.path.join(mailbox, "other-python"), "w", encoding="utf-8") as stream:
                stream.write(sys.executable)
            os._exit(1)

    sys.addaudithook(refuse_torch)


def _install(stage_folder: str) -> None:
    listed = _hold_run(stage_folder)
    path = os.path.join(os.path.dirname(_HERE), "overlay.py")
    overlay = _run(importlib.util.spec_from_file_location("_torchkiln_overlay", path))
    finder = overlay.install(os.path.join(stage_folder, "overlay"))
    for name in sorted(finder.files.keys() & sys.modules.keys()):
        _warn(f"{name} was imported while Python started, so it is not the baked one")
    find_spec = finder.find_spec
    checked = set()

    def find_and_check(name: str, *arguments: object) -> object:
        spec = find_spec(name, *arguments)
        if name in finder.files and name not in checked:
            checked.add(name)
            _check_origin(spec.origin, listed.get(os.path.relpath(finder.files[name], finder.folder)))
        return spec

    finder.find_spec = find_and_check


def _hold_run(stage_folder: str) -> dict[str, Any]:
    """Keep `clean` away for as long as this process lives, and give the baked files by path.

    Python would go on after an error here, and run the unpatched source. So the process ends.
    """
    try:
        descriptor = os.open(os.path.join(stage_folder, "patches.json"), os.O_RDONLY)
        # Some cluster file systems have no locks.
        with contextlib.suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_SH)
        with open(descriptor, "rb", closefd=False) as stream:
            listed = {file["path"]: file for file in json.load(stream)["files"]}
        for path in listed:
            os.stat(os.path.join(stage_folder, "overlay", path))
    except (OSError, ValueError, LookupError) as error:
        print(f"torchkiln exec: error: the baked source cannot be read: {error}", file=sys.stderr, flush=True)
        os._exit(1)
    return listed


def _check_origin(origin: str, entry: dict[str, Any] | None) -> None:
    """Warn if an original has changed. Only the process that imports a module knows which copy that is."""
    # Every Python below the command pays for what this file loads: so this comes late, and `formats` never.
    import hashlib

    if entry and entry["before"] and os.path.isfile(origin):
        with open(origin, "rb") as stream:
            if hashlib.sha256(stream.read()).hexdigest() not in (entry["before"], entry["after"]):
                _warn(f"{origin} has changed since the run, whose baked copy is used in its place")


def _warn(message: str) -> None:
    print(f"torchkiln exec: warning: {message}", file=sys.stderr)


def _reach_subprocesses() -> None:
    """Keep the hook in each subprocess, although a launcher may give its workers their own PYTHONPATH."""
    import subprocess

    start = subprocess.Popen.__init__

    @functools.wraps(start)
    def start_on_baked_source(self: Any, *arguments: Any, **options: Any) -> None:
        given = options.get("env")
        environment = _with_overlay(os.environ if given is None else given)
        if environment is not None:
            options["env"] = environment
        start(self, *arguments, **options)

    subprocess.Popen.__init__ = start_on_baked_source  # type: ignore[method-assign]


def _with_overlay(environment: Mapping[Any, Any]) -> dict[str, str] | None:
    """Put this hook back into an environment, or return `None` if it is there."""
    names = {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}
    path = [entry for entry in names.get("PYTHONPATH", "").split(os.pathsep) if entry]
    if path[:1] == [_HERE] and _SETTINGS.keys() <= names.keys():
        return None
    rest = (entry for entry in path if entry != _HERE)
    return {**_SETTINGS, **names, "PYTHONPATH": os.pathsep.join([_HERE, *rest])}


if __name__ == "sitecustomize":
    _start()
