"""What each module held once it was imported, and what differs from that now."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any, Literal

from ..monkey.members import KINDS, MISSING, function_of, spell_key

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
# These modules' objects hold a user's settings. What a logger or a descriptor holds is Python's business.
_HOLD_SETTINGS = ("types", "argparse")

HolderKind = Literal["module", "class", "table", "instance", "function"]


@dataclass
class Snapshot:
    """What one module, class, table, object or function held."""

    kind: HolderKind
    place: str
    module: str
    """The module in which the holder was found."""
    holder: Any
    entries: dict[object, object]

    def place_of(self, key: object) -> str:
        """Spell the place of one entry."""
        if self.kind == "table":
            return f"{self.place}[{_spelling(key)}]"
        return f"{self.place}.{key}"


@dataclass
class ObservedChange:
    """One entry that differs from its snapshot. An absent value is `MISSING`."""

    snapshot: Snapshot
    key: Any
    old: object
    new: object

    @property
    def place(self) -> str:
        """Where the change was made."""
        return self.snapshot.place_of(self.key)

    @property
    def package(self) -> str:
        """The top-level package in which the change was made."""
        return self.snapshot.module.partition(".")[0]

    @property
    def is_of_a_name(self) -> bool:
        """Whether it changes a global or a class's member, which is what a manifest can name."""
        return self.snapshot.kind in ("module", "class")

    @property
    def original(self) -> object:
        """What the place meant before, if only by inheritance."""
        if self.old is not MISSING or self.snapshot.kind != "class":
            return self.old
        for base in self.snapshot.holder.__mro__[1:]:
            if self.key in vars(base):
                return vars(base)[self.key]
        return MISSING

    @property
    def signature(self) -> str:
        """A text that is the same in another process that makes the same change."""
        new = function_of(self.new)
        if type(new) in (str, int, float, bool, type(None)):
            return f"{self.place} = {_spelling(new)}"
        named = new if issubclass(type(new), type | FunctionType) else type(new)
        return f"{self.place} = {module_of(new)} {named.__qualname__}"

    def undo(self) -> None:
        """Put the old value back. A list is restored whole, since its entries shift."""
        holder = self.snapshot.holder
        was_added = self.old is MISSING
        if isinstance(holder, list):
            holder[:] = self.snapshot.entries.values()
        elif isinstance(holder, set):
            if was_added:
                holder.discard(self.key)
            else:
                holder.add(self.key)
        elif self.snapshot.kind in ("class", "function"):
            if was_added:
                delattr(holder, self.key)
            else:
                setattr(holder, self.key, self.old)
        elif was_added:
            _mapping(holder).pop(self.key, None)
        else:
            _mapping(holder)[self.key] = self.old


class SnapshotSet:
    """The snapshots of some modules, and of what they hold."""

    def __init__(self, is_watched: Callable[[str], bool]) -> None:
        self.modules: dict[str, Snapshot] = {}
        self.taken: dict[int, Snapshot] = {}
        """By the `id` of the holder."""
        self._is_watched = is_watched

    def add(self, name: str, module: object) -> None:
        """Note a module's names and its classes' members; if it is watched, also its tables and objects."""
        if issubclass(type(module), ModuleType) and id(module) not in self.taken:
            self.modules[name] = self._take("module", name, name, module, 0)

    def changes(self) -> list[ObservedChange]:
        """List what differs from the snapshots now, less what importing does by itself."""
        found = []
        for snapshot in list(self.taken.values()):
            before = snapshot.entries
            now = entries_of(snapshot.kind, snapshot.holder)
            for key in {**before, **now}:
                old = before.get(key, MISSING)
                new = now.get(key, MISSING)
                if not _is_same(old, new) and not _is_routine(snapshot, key, old, new):
                    found.append(ObservedChange(snapshot, key, old, new))
        return found

    def _take(self, kind: HolderKind, place: str, module: str, holder: object, depth: int) -> Snapshot:
        snapshot = self.taken[id(holder)] = Snapshot(kind, place, module, holder, entries_of(kind, holder))
        holds_names = kind in ("module", "class")
        deep = self._is_watched(module) and depth < _DEEPEST
        if kind == "function" or not (holds_names or deep):
            return snapshot
        for key, value in snapshot.entries.items():
            inner = _kind_of(value)
            if inner is None or id(value) in self.taken or _is_bookkeeping(key):
                continue
            if inner == "class":
                if holds_names and _is_defined_in(value, module):
                    self._take(inner, snapshot.place_of(key), module, value, 0)
            elif deep and (inner != "function" or module_of(value) == module):
                self._take(inner, snapshot.place_of(key), module, value, depth + 1)
        return snapshot


def is_code(value: object) -> bool:
    """Say whether a value is a function, a class, a callable object or a kind of method."""
    return callable(value) or issubclass(type(value), (*KINDS, functools.partialmethod))


def package_of(value: object) -> str | None:
    """Name the top-level package whose code a function, a class or a callable object is."""
    home = module_of(value)
    if home is None:
        return None
    return home.partition(".")[0]


def module_of(value: object) -> str | None:
    """Name the module whose code a value is, or return `None` for data."""
    if type(value) in (staticmethod, classmethod, property):
        return module_of(function_of(value))
    # `functools.wraps` copies `__module__`, but not the globals.
    if type(value) is FunctionType:
        return str(value.__globals__.get("__name__"))
    if issubclass(type(value), ModuleType):
        return str(_mapping(value).get("__name__"))
    if issubclass(type(value), type):
        return str(value.__module__)
    if callable(value):
        return str(type(value).__module__)
    return None


def _kind_of(value: object) -> HolderKind | None:
    """Say what kind of holder a value is, or return `None` if it is not to be looked into."""
    # By `type`, since a proxy may run code when it is asked for its class.
    cls = type(value)
    if value is sys.modules or issubclass(cls, ModuleType):
        return None
    if issubclass(cls, type):
        return "class"
    if issubclass(cls, dict | list | set):
        return "table"
    if cls is FunctionType:
        return "function"
    is_standard = str(cls.__module__).partition(".")[0] in sys.stdlib_module_names
    if cls.__dictoffset__ and (not is_standard or cls.__module__ in _HOLD_SETTINGS):
        return "instance"
    return None


def _is_defined_in(cls: object, module: str) -> bool:
    """A class that is only imported was seen where it is defined, unless that module is still loading."""
    home = vars(cls).get("__module__")
    if not isinstance(home, str):
        return False
    if home == module:
        return True
    return home.partition(".")[0] == module.partition(".")[0] and not _holds(home, cls)


def _holds(home: str, cls: Any) -> bool:
    module = sys.modules.get(home)
    return module is not None and _mapping(module).get(cls.__qualname__) is cls


def _mapping(holder: object) -> Any:
    """Reach a dict itself, or an object's attributes, without running any of its code."""
    if issubclass(type(holder), dict):
        return holder
    try:
        return object.__getattribute__(holder, "__dict__")
    except AttributeError:
        return {}


def entries_of(kind: HolderKind, holder: Any) -> dict[object, object]:
    """Copy what a holder holds now."""
    if kind == "class":
        return {**vars(holder), "__bases__": holder.__bases__}
    if kind == "function":
        return {**vars(holder), **{name: getattr(holder, name) for name in _FUNCTION_PARTS}}
    if issubclass(type(holder), list):
        return dict(enumerate(list.copy(holder)))
    if issubclass(type(holder), set):
        return dict.fromkeys(set.copy(holder), True)
    mapping = _mapping(holder)
    if isinstance(mapping, dict):
        return dict(dict.items(mapping))
    return {}


def _is_same(old: object, new: object) -> bool:
    return old is new or (type(old) is type(new) and type(old) in (str, int, float, bytes) and old == new)


def _is_bookkeeping(key: object) -> bool:
    return isinstance(key, str) and key in _BOOKKEEPING


def _is_routine(snapshot: Snapshot, key: object, old: object, new: object) -> bool:
    """Say whether importing does this: it binds submodules, and a lazy module keeps what it was asked for."""
    if _is_bookkeeping(key):
        return True
    if snapshot.kind != "module":
        return False
    if new is sys.modules.get(f"{snapshot.place}.{key}"):
        return True
    is_lazy = "__getattr__" in snapshot.entries or hasattr(type(snapshot.holder), "__getattr__")
    if not is_lazy or old is not MISSING:
        return False
    # Such as the namespace that `torch.ops` makes for any name that it is asked for.
    if (
        issubclass(type(new), ModuleType)
        and type(new).__module__ == type(snapshot.holder).__module__ != "builtins"
    ):
        return True
    package = f"{snapshot.module.partition('.')[0]}."
    for name, module in list(sys.modules.items()):
        if not name.startswith(package) or module is snapshot.holder:
            continue
        if module is new or _mapping(module).get(key, MISSING) is new:
            return True
    return False


def _spelling(key: object) -> str:
    """Write a key without a memory address, although some tables are keyed by `id`."""
    if type(key) is int and key >= 2**40:
        return "<id>"
    if type(key) is tuple and all(type(part) in (str, int, bool) for part in key):
        return repr(key)
    return spell_key(key)
