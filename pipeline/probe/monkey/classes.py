"""A class that follows a flag, and what its original needs once the name means something else."""

from __future__ import annotations

import copyreg
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FunctionType
from typing import Any

from ..lookup import importing, load
from .members import function_of

Picker = Callable[[], Any]
"""Gives the object that a routed name stands for now."""

_CALLED = ("__init__", "__new__", "__call__")
_meant_by_super: dict[CodeType, tuple[object, type]] = {}
"""For each method with a `super(Name, self)`: what the name holds now, and the class that it stands for."""


class RoutedClass:
    """A proxy for one of several classes, which a flag chooses.

    Calls, attributes and `isinstance` follow the flag. Subclasses made at import extend the default.
    `peek` is `pick` for introspection, which must work before there are flags.
    """

    def __init__(self, name: str, pick: Picker, peek: Picker, options: list[object]) -> None:
        classes = [cls for option in options for cls in classes_of(option)]
        _own(self).update(name=name, pick=pick, peek=peek, classes=classes)

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        return _own(self)["pick"]()(*args, **kwargs)

    def __getattribute__(self, name: str) -> object:
        own = _own(self)
        match name:
            case "__mro_entries__":
                return lambda _: (_base_for_subclass(self),)
            case "__class__":
                return type(own["classes"][-1])
            case "__bases__":
                # `issubclass` walks up from here, since this is no real class.
                return (own["peek"](),)
            case "__signature__":
                return _signature(own["peek"]())
            case "__reduce_ex__":
                return lambda _: (load, (own["name"], "a pickled class"))
            case "__deepcopy__":
                return lambda _: self
        if name.startswith("__") and name not in _CALLED:
            return getattr(own["peek"](), name)
        return getattr(own["pick"](), name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(_own(self)["pick"](), name, value)

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, _own(self)["pick"]())

    def __subclasscheck__(self, subclass: type) -> bool:
        return issubclass(subclass, _own(self)["pick"]())

    def __eq__(self, other: object) -> bool:
        return other is self or bool(_own(self)["peek"]() == other)

    def __hash__(self) -> int:
        return id(self)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[object]:
        yield from _own(self)["pick"]()

    def __len__(self) -> int:
        return len(_own(self)["pick"]())

    def __getitem__(self, key: object) -> object:
        return _own(self)["peek"]()[key]

    def __or__(self, other: object) -> object:
        return _own(self)["peek"]() | other

    def __ror__(self, other: object) -> object:
        return other | _own(self)["peek"]()

    def __repr__(self) -> str:
        return repr(_own(self)["peek"]())


def _own(routed: RoutedClass) -> dict[str, Any]:
    """Reach the proxy's own state, past its `__getattribute__`."""
    state: dict[str, Any] = object.__getattribute__(routed, "__dict__")
    return state


def _base_for_subclass(routed: RoutedClass) -> type:
    if importing():
        return classes_of(routed)[-1]
    return classes_of(_own(routed)["pick"]())[-1]


def _signature(chosen: type) -> inspect.Signature | None:
    try:
        return inspect.signature(chosen)
    except (TypeError, ValueError):
        return None


def classes_of(value: object) -> list[type]:
    """List the classes that a value may stand for, the unconditional one last."""
    if type(value) is RoutedClass:
        return list(_own(value)["classes"])
    if isinstance(value, type):
        return [value]
    return []


def keep_picklable(original: type, name: str) -> None:
    """Let instances of a class be pickled although its name holds another object, which pickle refuses."""

    def reduce(instance: object) -> Any:
        reduced = instance.__reduce_ex__(2)
        if isinstance(reduced, str):
            return reduced
        parts = _swap((reduced[0], *reduced[1]), original, ...)
        return (_rebuild, (name, *parts), *reduced[2:])

    if original not in copyreg.dispatch_table:
        copyreg.pickle(original, reduce)


def _rebuild(name: str, *parts: object) -> object:
    original = classes_of(load(name, "a pickled object"))[-1]
    make, *arguments = _swap(parts, ..., original)
    return make(*arguments)


def _swap(items: Iterable[object], old: object, new: object) -> list[Any]:
    return [new if item is old else item for item in items]


def allow_explicit_super(members: Iterable[object], now: object, meant: type, name: str = "") -> None:
    """Let `super(Name, self)` in these members stand for `meant`, where the name has come to hold `now`."""
    needed = {"super", name or meant.__name__}
    for member in filter(callable, map(function_of, members)):
        function = inspect.unwrap(member)
        if isinstance(function, FunctionType) and needed <= {*function.__code__.co_names}:
            _meant_by_super[function.__code__] = now, meant
            function.__globals__["super"] = _super


def _super(*args: Any) -> object:
    frame = sys._getframe(1)
    if not args:
        return super(frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]])
    now, meant = _meant_by_super.get(frame.f_code, (None, None))
    if args[0] is now:
        return super(meant, *args[1:])
    return super(classes_of(args[0])[-1], *args[1:])
