"""Give an object's place to another, in whatever holds it. The garbage collector knows what that is."""

from __future__ import annotations

import collections
import functools
import gc
import sys
import types
import weakref
from typing import Any

_FRAGILE_TABLES = (set, collections.OrderedDict)
"""A loop over one of these fails, or loses its place, if the table is filled anew."""
_FRAGILE_LOOPS = (type(iter(set[int]())), type(iter(collections.OrderedDict[int, int]())))


class OwnReference(weakref.ref):  # type: ignore[type-arg]
    """A weak reference that stays with its object when all other holders are given another."""


def holders_of(objects: tuple[object, ...]) -> list[Any]:
    """Return everything that refers to one of the objects, but for running functions."""
    # What `gc.freeze` has put aside is not searched.
    is_frozen = gc.get_freeze_count() > 0
    if is_frozen:
        gc.unfreeze()
    holders = gc.get_referrers(*objects)
    if is_frozen:
        gc.freeze()
    return [holder for holder in holders if holder is not objects]


def is_in_a_loop(key: object) -> bool:
    """Return whether a loop is running over a table that holds `key`, and that cannot be mended meanwhile."""
    return any(map(_is_looped_over, holders_of((key,))))


def _is_looped_over(table: object) -> bool:
    if not issubclass(type(table), _FRAGILE_TABLES):
        return False
    return any(type(holder) in _FRAGILE_LOOPS for holder in holders_of((table,)))


def replace_in_modules(name: str, old: object, new: object) -> None:
    """Mend the modules that have `old` under its own name, which takes far less time than a search."""
    for module in list(sys.modules.values()):
        if issubclass(type(module), types.ModuleType):
            # A lazy module must not be woken.
            namespace = object.__getattribute__(module, "__dict__")
            if namespace.get(name) is old:
                namespace[name] = new


def replace_everywhere(old: object, new: object) -> None:
    """Put `new` wherever `old` is held. If the two are one object, tables file it under its present hash."""
    wave = [_Swap(old, new)]
    wave += [_Swap(ref, copy) for ref in weakref.getweakrefs(old) if (copy := _weak_copy(ref, new))]
    # What cannot be changed is made anew, and the next wave gives that to its own holders.
    while wave:
        swaps = _Swaps(wave)
        wave = []
        for holder in holders_of(tuple(swap.old for swap in swaps.by_id.values())):
            rebuilt = swaps.mend(holder)
            if rebuilt is not holder:
                wave.append(_Swap(holder, rebuilt))


def _weak_copy(reference: Any, new: object) -> object:
    if not type(new).__weakrefoffset__:
        return None
    if type(reference) is weakref.KeyedRef:
        return weakref.KeyedRef(new, reference.__callback__, reference.key)
    if type(reference) is weakref.ref and reference.__callback__ is not None:
        return weakref.ref(new, reference.__callback__)
    return None


class _Swap:
    """An object and its successor. It is the one holder that is never mended."""

    __slots__ = ("new", "old")

    def __init__(self, old: object, new: object) -> None:
        self.old = old
        self.new = new


class _Swaps:
    """Mends holders. It compares by `id` and uses the methods of built-in types, to run nobody's code."""

    def __init__(self, swaps: list[_Swap]) -> None:
        self.by_id = {id(swap.old): swap for swap in swaps}

    def _new(self, item: Any) -> Any:
        swap = self.by_id.get(id(item))
        return item if swap is None else swap.new

    def _changes(self, item: object) -> bool:
        return self._new(item) is not item

    def _holds_any(self, items: Any) -> bool:
        return any(id(item) in self.by_id for item in items)

    def mend(self, holder: Any) -> object:
        """Change a holder and return it, or return a new one to take its place."""
        kind = type(holder)
        if kind is _Swap or not _is_complete(holder):
            return holder
        if issubclass(kind, dict):
            self._mend_dict(holder)
        elif issubclass(kind, list | collections.deque):
            base: Any = list if issubclass(kind, list) else collections.deque
            for index, item in enumerate(list(base.__iter__(holder))):
                if self._changes(item):
                    base.__setitem__(holder, index, self._new(item))
        elif issubclass(kind, set):
            self._mend_set(holder)
        elif issubclass(kind, tuple | frozenset):
            return self._rebuilt_collection(holder)
        elif kind is types.CellType:
            holder.cell_contents = self._new(holder.cell_contents)
        elif kind is types.FunctionType:
            if self._changes(holder.__defaults__):
                holder.__defaults__ = self._new(holder.__defaults__)
            # Annotations are a tuple until they are first read.
            if any(map(self._changes, holder.__annotations__.values())):
                self._mend_dict(holder.__annotations__)
        elif kind is functools.partial:
            state = (holder.func, holder.args, holder.keywords, vars(holder))
            holder.__setstate__(tuple(map(self._new, state)))
        else:
            self._mend_attributes(holder)
            return self._rebuilt_wrapper(holder)
        return holder

    def _mend_dict(self, table: dict[Any, Any]) -> None:
        base: Any = collections.OrderedDict if issubclass(type(table), collections.OrderedDict) else dict
        items = list(dict.items(table))
        if self._holds_any(key for key, _ in items):
            if _is_looped_over(table):
                return
            if base is not dict:
                items = _in_order(table, items)
            base.clear(table)
            for key, value in items:
                base.__setitem__(table, self._new(key), self._new(value))
            return
        changed = {key: self._new(value) for key, value in items if self._changes(value)}
        owner = _class_with(table) if changed else None
        for key, value in changed.items():
            if owner is None:
                dict.__setitem__(table, key, value)
            else:
                # Python caches what it finds in a class, and only this tells it of the change.
                type.__setattr__(owner, key, value)

    def _mend_set(self, members: set[Any]) -> None:
        if _is_looped_over(members):
            return
        items = list(set.__iter__(members))
        set.clear(members)
        set.update(members, map(self._new, items))

    def _rebuilt_collection(self, holder: Any) -> object:
        kind = type(holder)
        base: Any = tuple if issubclass(kind, tuple) else frozenset
        items = list(base.__iter__(holder))
        # Named tuples are the only subclasses that are known to hold nothing else.
        if not self._holds_any(items) or (kind is not base and not hasattr(kind, "_fields")):
            return holder
        return base.__new__(kind, [self._new(item) for item in items])

    def _rebuilt_wrapper(self, holder: Any) -> object:
        kind = type(holder)
        if kind is types.MethodType and (self._changes(holder.__func__) or self._changes(holder.__self__)):
            return kind(self._new(holder.__func__), self._new(holder.__self__))
        if kind in (staticmethod, classmethod) and self._changes(holder.__func__):
            return kind(self._new(holder.__func__))
        if kind is types.GenericAlias and self._changes(holder.__args__):
            return kind(holder.__origin__, self._new(holder.__args__))
        return holder

    def _mend_attributes(self, holder: object) -> None:
        kind = type(holder)
        if issubclass(kind, type):
            return
        for base in kind.__mro__:
            for name, field in vars(base).items():
                if name == "__dict__" and type(field) is types.GetSetDescriptorType:
                    self._mend_dict(field.__get__(holder))
                elif "__slots__" in vars(base) and type(field) is types.MemberDescriptorType:
                    self._mend_slot(holder, field)

    def _mend_slot(self, holder: object, slot: Any) -> None:
        try:
            value = slot.__get__(holder)
        except AttributeError:
            return
        if self._changes(value):
            slot.__set__(holder, self._new(value))


def _is_complete(holder: Any) -> bool:
    """A tuple or a list that is still being filled has holes, and reading one would crash Python."""
    return type(holder) not in (tuple, list) or len(gc.get_referents(holder)) == len(holder)


def _class_with(namespace: dict[Any, Any]) -> type | None:
    if "__module__" not in namespace or "__doc__" not in namespace:
        return None
    return next((holder for holder in holders_of((namespace,)) if issubclass(type(holder), type)), None)


def _in_order(table: Any, items: list[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    """An `OrderedDict` keeps an order of its own, which can be read only while its keys have their hashes."""
    try:
        return list(collections.OrderedDict.items(table))
    except KeyError:
        return items
