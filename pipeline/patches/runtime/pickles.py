"""Let pickle find a real class under a name that holds a proxy, so that pickles are those of plain Python.

Pickle takes nothing else for a class, and has no hook. But its C code imports the module and reads the name
within one instruction of the calling code, which no import statement and no attribute read does.
"""

from __future__ import annotations

import importlib
import sys
import threading
import types
from collections.abc import Iterator
from typing import Any

from .referents import peek_through, referent_of

Place = tuple[int, types.CodeType, int]
"""One instruction of a running function."""

_last_import = threading.local()
_first_imports: set[Place] = set()
"""The instructions that were importing when a class was patched. Pickle may be the first to import it."""


def is_read_by_pickle() -> bool:
    """Return whether pickle is reading the attribute whose descriptor calls this."""
    reader = sys._getframe(1).f_back
    if reader is None:
        return False
    if reader.f_globals.get("__name__") == "pickle":
        return True
    place = _place(reader)
    return place == vars(_last_import).get("place") or place in _first_imports


def show_real_class(module_name: str, name: str | None) -> None:
    """Give pickle the class that a module's global means. With no name, that is for its nested classes."""
    module = sys.modules.get(module_name)
    if module is None or not issubclass(type(module), types.ModuleType):
        return
    _first_imports.update(_importing_places())
    if "_kiln_plain_type" not in vars(type(module)):
        members = {
            "_kiln_plain_type": type(module),
            "__spec__": _WatchedSpec("__spec__"),
            "__reduce__": lambda self: (importlib.import_module, (self.__name__,)),
        }
        module.__class__ = type(type(module).__name__, (type(module),), members)
    if name is not None:
        setattr(type(module), name, _ClassGlobal(name))


def stop_showing(module_name: str, name: str) -> None:
    """Undo `show_real_class` for a global that holds no proxy any more."""
    module = sys.modules.get(module_name)
    members = vars(type(module))
    if "_kiln_plain_type" in members and name in members:
        delattr(type(module), name)


def _importing_places() -> Iterator[Place]:
    frame = sys._getframe()
    while caller := frame.f_back:
        if frame.f_code.co_name == "_find_and_load":
            yield _place(caller)
        frame = caller


def _place(frame: types.FrameType) -> Place:
    # The frame itself would keep its variables alive.
    return id(frame), frame.f_code, frame.f_lasti


class _Global:
    """An attribute of a module, which stays in the module's own dictionary."""

    def __init__(self, name: str) -> None:
        self.name = name

    def read(self, module: object) -> Any:
        if module is None or self.name not in vars(module):
            raise AttributeError(self.name)
        return vars(module)[self.name]

    def __set__(self, module: object, value: object) -> None:
        vars(module)[self.name] = value

    def __delete__(self, module: object) -> None:
        self.read(module)
        del vars(module)[self.name]


class _WatchedSpec(_Global):
    """Importing a module that is loaded reads its `__spec__`."""

    def __get__(self, module: object, owner: type | None = None) -> object:
        if importer := sys._getframe().f_back:
            _last_import.place = _place(importer)
        return self.read(module)


class _ClassGlobal(_Global):
    def __get__(self, module: object, owner: type | None = None) -> object:
        value = self.read(module)
        if referent_of(value) is not None and is_read_by_pickle():
            return peek_through(value)
        return value
