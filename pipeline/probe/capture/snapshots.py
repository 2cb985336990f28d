"""What each module held once it was imported, and what differs from that now."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any, Literal

from ..monkey.members import MISSING, function_of

_DEEPEST = 3
# Python keeps these up by itself.
_BOOKKEEPING = {
    "__warningregistry__",
    "__annotations__",
    "__slotnames__",
    "__spec__",
    "__builtins__",
    "__path__",
}
_FUNCTION_PARTS = ("__code__", "__defaults__", "__kwdefaults__")

Kind = Literal["module", "class", "table", "instance", "function"]


@dataclass
class Snapshot:
    kind: Kind
    place: str
    module: str
    holder: Any
    entries: dict[Any, Any]


@dataclass
class Change:
    snapshot: Snapshot
    key: Any
    old: Any
    new: Any

    @property
    def place(self) -> str:
        return _child(self.snapshot, self.key)

    @property
    def signature(self) -> str:
        """The same in another process that makes the same change."""
        new = function_of(self.new)
        if type(new) in (str, int, float, bool, type(None)):
            return f"{self.place} = {_spelling(new)}"
        named = new if issubclass(type(new), type | FunctionType) else type(new)
        return f"{self.place} = {module_of(new)} {named.__qualname__}"

    def undo(self) -> None:
        holder = self.snapshot.holder
        if isinstance(holder, list):
            holder[:] = self.snapshot.entries.values()
        elif isinstance(holder, set):
            (holder.discard if self.old is MISSING else holder.add)(self.key)
        elif self.snapshot.kind in ("class", "function"):
            delattr(holder, self.key) if self.old is MISSING else setattr(holder, self.key, self.old)
        elif self.old is MISSING:
            _mapping(holder).pop(self.key, None)
        else:
            _mapping(holder)[self.key] = self.old


class Snapshots:
    def __init__(self, is_watched: Callable[[str], bool]) -> None:
        self.is_watched = is_watched
        self.modules: dict[str, Snapshot] = {}
        self.taken: dict[int, Snapshot] = {}

    def add(self, name: str, module: Any) -> None:
        """Names and class members everywhere; in a watched package, also what tables and objects hold."""
        if issubclass(type(module), ModuleType) and id(module) not in self.taken:
            self.modules[name] = self._take("module", name, name, module, 0)

    def _take(self, kind: Kind, place: str, module: str, holder: Any, depth: int) -> Snapshot:
        snapshot = self.taken[id(holder)] = Snapshot(kind, place, module, holder, _entries(kind, holder))
        deep = self.is_watched(module) and depth < _DEEPEST
        if kind == "function" or (kind not in ("module", "class") and not deep):
            return snapshot
        for key, value in snapshot.entries.items():
            inner = _kind_of(value)
            if inner is None or id(value) in self.taken or (isinstance(key, str) and key in _BOOKKEEPING):
                continue
            if inner == "class":
                if kind in ("module", "class") and _is_defined_in(value, module):
                    self._take(inner, _child(snapshot, key), module, value, 0)
            elif deep and (inner != "function" or value.__globals__.get("__name__") == module):
                self._take(inner, _child(snapshot, key), module, value, depth + 1)
        return snapshot

    def changes(self) -> Iterator[Change]:
        for snapshot in list(self.taken.values()):
            before, now = snapshot.entries, _entries(snapshot.kind, snapshot.holder)
            for key in {**before, **now}:
                old, new = before.get(key, MISSING), now.get(key, MISSING)
                if not _is_same(old, new) and not _is_routine(snapshot, key, old, new):
                    yield Change(snapshot, key, old, new)


def _kind_of(value: Any) -> Kind | None:
    # By `type`, since a proxy may run code when it is asked for its class.
    cls = type(value)
    if issubclass(cls, type):
        return "class"
    if issubclass(cls, dict | list | set):
        return None if value is sys.modules else "table"
    if cls is FunctionType:
        return "function"
    # What a logger or a descriptor holds is the standard library's own business.
    standard = str(cls.__module__).partition(".")[0] in sys.stdlib_module_names and cls.__module__ not in (
        "types",
        "argparse",
    )
    return "instance" if cls.__dictoffset__ and not standard and not issubclass(cls, ModuleType) else None


def _is_defined_in(cls: type, module: str) -> bool:
    """A class that is only imported was seen where it is defined, unless that module is still loading."""
    home = vars(cls).get("__module__")
    if not isinstance(home, str):
        return False
    return home == module or (home.partition(".")[0] == module.partition(".")[0] and not _is_own(home, cls))


def _is_own(home: str, cls: type) -> bool:
    module = sys.modules.get(home)
    return module is not None and _mapping(module).get(cls.__qualname__) is cls


def _mapping(holder: Any) -> Any:
    if issubclass(type(holder), dict):
        return holder
    try:
        return object.__getattribute__(holder, "__dict__")
    except AttributeError:
        return {}


def _entries(kind: Kind, holder: Any) -> dict[Any, Any]:
    if kind == "class":
        return {**vars(holder), "__bases__": holder.__bases__}
    if kind == "function":
        return {**vars(holder), **{name: getattr(holder, name) for name in _FUNCTION_PARTS}}
    if issubclass(type(holder), list):
        return dict(enumerate(list.copy(holder)))
    if issubclass(type(holder), set):
        return dict.fromkeys(set.copy(holder), True)
    return dict(dict.items(found)) if isinstance(found := _mapping(holder), dict) else {}


def _is_same(old: Any, new: Any) -> bool:
    return old is new or (type(old) is type(new) and type(old) in (str, int, float, bytes) and old == new)


def _is_routine(snapshot: Snapshot, key: Any, old: Any, new: Any) -> bool:
    """Whether importing does this: it binds submodules, and a lazy module keeps what it was asked for."""
    if isinstance(key, str) and key in _BOOKKEEPING:
        return True
    if snapshot.kind != "module":
        return False
    if new is sys.modules.get(f"{snapshot.place}.{key}"):
        return True
    is_lazy = "__getattr__" in snapshot.entries or hasattr(type(snapshot.holder), "__getattr__")
    if not is_lazy or old is not MISSING:
        return False
    package = f"{snapshot.module.partition('.')[0]}."
    others = (
        each
        for name, each in list(sys.modules.items())
        if name.startswith(package) and each is not snapshot.holder
    )
    return any(each is new or _mapping(each).get(key, MISSING) is new for each in others)


def package_of(value: Any) -> str | None:
    """The top-level package whose code a function, a class or a callable object is."""
    home = module_of(value)
    return home and home.partition(".")[0]


def module_of(value: Any) -> str | None:
    if type(value) in (staticmethod, classmethod, property):
        return module_of(value.fget if type(value) is property else value.__func__)
    # `functools.wraps` copies `__module__`, but not the globals.
    if type(value) is FunctionType:
        return str(value.__globals__.get("__name__"))
    if issubclass(type(value), ModuleType):
        return str(_mapping(value).get("__name__"))
    if issubclass(type(value), type):
        return str(value.__module__)
    return str(type(value).__module__) if callable(value) else None


def _child(snapshot: Snapshot, key: Any) -> str:
    return f"{snapshot.place}[{_spelling(key)}]" if snapshot.kind == "table" else f"{snapshot.place}.{key}"


def _spelling(key: Any) -> str:
    """Without a memory address, although some tables are keyed by `id`."""
    if type(key) is int and key >= 2**40:
        return "<id>"
    if type(key) in (str, int, bool, float, type(None)):
        return repr(key)
    return key.__qualname__ if issubclass(type(key), type | FunctionType) else f"<{type(key).__name__}>"
