"""The proxy for a class, or for any other object that is more than a function.

It is no class itself. `torch.compile` takes a class's attributes for constants and would miss a change of
flag, and a class with a metaclass of ours could not be combined with bases that have another.
"""

from __future__ import annotations

import contextlib
import inspect
import operator
import pkgutil
import typing
from collections.abc import Callable
from typing import Any

from .attributes import marks_of
from .holders import OwnReference, is_in_a_loop, replace_everywhere
from .import_state import running_modules
from .lazy_values import is_compiling, outside_graph
from .members import MISSING, function_of
from .pickles import is_read_by_pickle
from .referents import Referent, bases_for, peek_through

_RUN_CODE = ("__init__", "__call__", "__prepare_scriptable__")
_FORWARDED: dict[str, Callable[..., object]] = {
    "__iter__": iter,
    "__len__": len,
    "__contains__": operator.contains,
    "__reversed__": reversed,
    "__setitem__": operator.setitem,
    "__delitem__": operator.delitem,
    "__delattr__": delattr,
}


class Proxy:
    """A proxy for a class or any other object. Each has a type of its own, which holds the referent."""


def object_proxy(referent: Referent, like: object) -> Proxy:
    """Return a proxy that takes the place of `like`, which may be `MISSING`."""
    is_class = isinstance(like, type)
    # torch.compile reads `__getattribute__` and `__call__` back from the object, to guard what it has traced.
    own_attributes = {"__mro_entries__", "__reduce_ex__", "__deepcopy__", "__getattribute__"}
    if not is_class:
        own_attributes.add("__call__")
    marks = marks_of(like)
    keys = _KeysInTables(referent)
    follow_flags = outside_graph(lambda: keys.follow_flags())

    def current() -> Any:
        return referent.resolve().value

    def get_attribute(self: Proxy, name: str) -> object:
        if name in own_attributes:
            return object.__getattribute__(self, name)
        if name == "__class__" and not is_class:
            return type(self) if is_compiling() else _class_of(referent, like)
        if name == "__new__":
            return lambda cls, /, *args, **kwargs: _new(current(), self, cls, args, kwargs)
        if name in marks and running_modules() and referent.peek() is like:
            return marks[name]
        return _forwarded_attribute(referent, name)

    def get_as_member(self: Proxy, instance: object, owner: type | None = None) -> object:
        if instance is None and not hasattr(type(referent.peek()), "__get__"):
            return peek_through(self) if is_read_by_pickle() else self
        value = current()
        if hasattr(type(value), "__get__"):
            return type(value).__get__(value, instance, owner)
        return value

    def call(_: Proxy, /, *args: object, **kwargs: object) -> object:
        follow_flags()
        return referent.resolve().function(*args, **kwargs)

    def get_item(_: Proxy, key: object) -> object:
        # `K[int]` is mostly an annotation or a base, and `kernel[grid]` a launch.
        return referent.peek()[key] if is_class else current()[key]

    members: dict[str, object] = {
        **{name: _forwarding(referent, function) for name, function in _FORWARDED.items()},
        "_kiln_referent": referent,
        "_kiln_like": like,
        "__call__": call,
        "__getattribute__": get_attribute,
        "__get__": get_as_member,
        "__setattr__": lambda _, name, value: _set_attribute(referent, name, value),
        "__instancecheck__": lambda _, instance: isinstance(instance, current()),
        "__subclasscheck__": lambda self, other: other is self or issubclass(peek_through(other), current()),
        "__mro_entries__": lambda _, bases: referent.bases(),
        "__reduce_ex__": lambda self, protocol: _reduced(self, referent),
        "__deepcopy__": lambda self, memo=None: self,
        "__copy__": lambda self: self,
        "__eq__": lambda self, other: other is self or _is_meant(referent, other),
        "__hash__": lambda self: keys.hash_of(self),
        "__getitem__": get_item,
        "__bool__": lambda _: True,
        "__or__": lambda self, other: _union(self, other),
        "__ror__": lambda self, other: _union(other, self),
        "__dir__": lambda _: dir(referent.peek()),
        "__repr__": lambda _: repr(referent.peek()),
        "__str__": lambda _: str(referent.peek()),
    }
    proxy: Proxy = type("Proxy", (Proxy,), members)()
    return proxy


class _KeysInTables:
    """Gives a proxy the hash of what it means, so that a table keyed by `K` finds `type(K())`."""

    def __init__(self, referent: Referent) -> None:
        self._referent = referent
        self._hashed_as: object = MISSING
        self._proxy: Callable[[], object] | None = None
        """A weak reference, from the first time that it is hashed."""

    def hash_of(self, proxy: Proxy) -> int:
        if self._proxy is None:
            self._proxy = OwnReference(proxy)
            self._hashed_as = self._referent.hashed_as()
        self.follow_flags()
        if self._hashed_as is MISSING:
            return object.__hash__(proxy)
        return hash(self._hashed_as)

    def follow_flags(self) -> None:
        """File the proxy anew in the tables that hold it, if it has come to mean another object."""
        if self._proxy is None or is_compiling() or running_modules():
            return
        meant = self._referent.hashed_as()
        proxy = self._proxy()
        if meant is not self._hashed_as and not is_in_a_loop(proxy):
            self._hashed_as = meant
            replace_everywhere(proxy, proxy)


def _forwarding(referent: Referent, function: Callable[..., object]) -> Callable[..., object]:
    return lambda _, *arguments: function(referent.resolve().value, *arguments)


def _set_attribute(referent: Referent, name: str, value: object) -> None:
    # What a module sets on its class belongs to every class that the name may come to mean.
    if running_modules():
        referent.for_candidates(lambda candidate: setattr(candidate, name, value))
    else:
        setattr(referent.resolve().value, name, value)


def _is_meant(referent: Referent, other: object) -> bool:
    meant = referent.peek()
    return meant is other or (not isinstance(meant, type) and (meant == other) is True)


def _class_of(referent: Referent, like: object) -> type:
    try:
        return referent.peek().__class__  # type: ignore[no-any-return]
    except ImportError:
        # Code that sorts a module's globals by type must not need the packages of the device.
        return like.__class__


def _new(real: Any, proxy: Proxy, cls: object, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    return real.__new__(real if cls is proxy else cls, *args, **kwargs)


def _union(left: object, right: object) -> object:
    # A union that an import keeps must hold the proxy, which only `typing`'s can.
    if running_modules():
        return typing.Union[left, right]  # noqa: UP007
    return peek_through(left) | peek_through(right)


def _reduced(proxy: Proxy, referent: Referent) -> tuple[object, ...]:
    """Pickle a proxy by its name. One that a table holds has none, so what it means is pickled."""
    if "[" in referent.name:
        return operator.getitem, ((peek_through(proxy),), 0)
    return pkgutil.resolve_name, (referent.name,)


def _forwarded_attribute(referent: Referent, name: str) -> object:
    if name == "__signature__":
        with contextlib.suppress(TypeError, ValueError):
            return inspect.signature(function_of(referent.peek()))
    if name == "_kiln_class":
        return bases_for(referent.resolve().value)[-1]
    if name == "__bases__":
        # This is how `issubclass` walks up from something that is no real class.
        return (referent.peek(),)
    if name == "__prepare_scriptable__" and inspect.isfunction(function := referent.resolve().function):
        return getattr(function, name, lambda: function)
    if name.startswith("__") and name not in _RUN_CODE:
        return getattr(referent.peek(), name)
    return getattr(referent.resolve().value, name)
