"""Hear of each file that Python code opens, lists or asks about."""

from __future__ import annotations

import contextlib
import functools
import os
import pathlib
import stat
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from ...installation import is_environment, is_installed
from .callers import find_accessor
from .log import ReadLog

_QUESTIONS = ("stat", "lstat", "readlink", "access")
"""Python raises no audit event for these."""
_NO_DATA = ("/__pycache__/", ".dist-info/", ".egg-info/")
_stat, _readlink = os.stat, os.readlink


class FileListener:
    """Adds to a log the accesses of any code but torchkiln's own."""

    def __init__(self, log: ReadLog) -> None:
        self._log = log
        self._busy = threading.local()
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._on_open,
            "cpython.run_file": self._on_load,
            "ctypes.dlopen": self._on_load,
            "sqlite3.connect": self._on_load,
            "import": self._on_import,
            "subprocess.Popen": self._on_program,
            "os.listdir": self._on_listing,
            "os.scandir": self._on_listing,
            "os.mkdir": self._on_mkdir,
            "os.rename": self._on_rename,
            "stat": self._on_question,
        }

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        """Listen for as long as the block lasts."""
        originals = {name: getattr(os, name) for name in _QUESTIONS}
        _put_in_place({name: _Question(original, self) for name, original in originals.items()})
        _audit_listeners().append(self)
        try:
            yield
        finally:
            _audit_listeners().remove(self)
            _put_in_place(originals)

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Take in one event, unless it comes from dealing with another."""
        if event not in self._handlers or getattr(self._busy, "is_set", False):
            return
        self._busy.is_set = True
        try:
            # The call itself will say what is wrong with its path.
            with contextlib.suppress(ValueError, OSError):
                self._handlers[event](*arguments)
        finally:
            self._busy.is_set = False

    def _on_open(self, target: object, _: object, flags: int) -> None:
        path = _path_of(target)
        if path is None or (is_environment(path) and not is_installed(path)):
            return
        if find_accessor()[0] == "torchkiln":
            return
        is_new = flags & os.O_CREAT and not os.path.lexists(path)
        if flags & os.O_TRUNC or (flags & os.O_EXCL and is_new):
            self._log.add("write", path)
        elif flags & (os.O_WRONLY | os.O_EXCL) or is_new:
            self._log.add("append", path)
        else:
            self._note_read(path)

    def _on_load(self, target: object, *_: object) -> None:
        path = _path_of(target)
        if path is not None and not is_environment(path) and _kind_of(path) == "file":
            self._log.add("read", path)

    def _on_import(self, _: object, extension: str | None, *__: object) -> None:
        if extension is not None and (is_installed(extension) or not is_environment(extension)):
            self._log.add("read", os.path.abspath(extension))

    def _on_program(self, _: object, words: Any, folder: Any, *__: object) -> None:
        """What another program opens is not seen, but it is likely to open what its command line names."""
        for word in words if isinstance(words, list | tuple) else [words]:
            for part in (os.fsdecode(word), *os.fsdecode(word).split()):
                self._on_load(os.path.join(os.fsdecode(folder or ""), part))

    def _on_listing(self, target: object) -> None:
        path = self._asked_about(os.curdir if target is None else target)
        if path is not None and ("list", path) not in self._log:
            names = os.listdir(path) if _kind_of(path) == "dir" else []
            self._log.add("list", path, sorted(set(names) - {"__pycache__"}))

    def _on_mkdir(self, target: object, *_: object) -> None:
        path = _path_of(target)
        if path is not None and not os.path.lexists(path):
            self._log.add("mkdir", path)

    def _on_rename(self, source: object, target: object, *_: object) -> None:
        old, new = _path_of(source), _path_of(target)
        if old is not None and new is not None and ("write", old) in self._log:
            self._log.add("write", new)

    def _on_question(self, target: object) -> None:
        path = self._asked_about(target)
        if path is not None and ("stat", path) not in self._log:
            self._log.add("stat", path, _kind_of(path))
            # What is opened next may be the path that the link leads to.
            self._log.add("link", path, _readlink(path))

    def _note_read(self, path: str) -> None:
        if ("read", path) in self._log:
            return
        kind = _kind_of(path)
        if kind == "file":
            self._log.add("read", path)
        elif kind == "absent" and not is_installed(path):
            self._log.add("stat", path, kind)

    def _asked_about(self, target: object) -> str | None:
        """Give the path of a question that counts. The import system's are kept track of more closely."""
        path = _path_of(target)
        if path is None or is_environment(path) or find_accessor()[0] in ("imports", "torchkiln"):
            return None
        return path


class _Question:
    """One of the functions that ask about a path. As a plain function, a class could bind it."""

    def __init__(self, original: Callable[..., object], listener: FileListener) -> None:
        functools.update_wrapper(self, original)
        self._original = original
        self._listener = listener

    def __call__(self, path: object, *args: object, **kwargs: object) -> object:
        # The call comes first, so that Dynamo breaks its graph just where it otherwise would.
        try:
            answer = self._original(path, *args, **kwargs)
        except OSError:
            self._note(path, kwargs)
            raise
        self._note(path, kwargs)
        return answer

    def _note(self, path: object, options: dict[str, object]) -> None:
        if options.get("dir_fd") is None:
            self._listener.hear("stat", (path,))


def _put_in_place(functions: dict[str, Any]) -> None:
    for name, function in functions.items():
        for features in (
            os.supports_fd,
            os.supports_dir_fd,
            os.supports_follow_symlinks,
            os.supports_effective_ids,
        ):
            if getattr(os, name) in features:
                features.add(function)
        setattr(os, name, function)
    # Python 3.10 has kept the function that it found at import.
    if hasattr(pathlib, "_NormalAccessor"):
        pathlib._NormalAccessor.stat = functions["stat"]


def _path_of(target: object) -> str | None:
    if not isinstance(target, str | bytes | os.PathLike):
        return None
    path = os.path.abspath(os.fsdecode(target))
    return None if any(part in f"{path}/" for part in _NO_DATA) else path


def _kind_of(path: str) -> str:
    """Say `file`, `dir`, `absent`, or `special` for what has no content to hash, such as a pipe."""
    try:
        mode = _stat(path).st_mode
    except OSError:
        return "absent"
    if stat.S_ISDIR(mode):
        return "dir"
    return "file" if stat.S_ISREG(mode) else "special"


@functools.cache
def _audit_listeners() -> list[FileListener]:
    """One hook for the life of the process: it cannot be removed, and it is called for every `id()`."""
    listeners: list[FileListener] = []

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if listeners and event != "builtins.id":
            listeners[-1].hear(event, arguments)

    sys.addaudithook(hook)
    return listeners
