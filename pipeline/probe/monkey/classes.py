"""A class that follows a flag, and what its original needs once the name means something else."""

from __future__ import annotations

import copyreg
import inspect
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FunctionType
from typing import Any

from ..lookup import load
from .members import function_of

_CALLED = ("__init__", "__new__", "__call__")
_meant_by_super: dict[CodeType, tuple[Any, type]] = {}
"""For each method with a `super(Name, self)`: what the name holds now, and the class that it stands for."""


def importing() -> bool:
    return any(frame.f_code.co_name == "_find_and_load" for frame, _ in traceback.walk_stack(sys._getframe()))


class RoutedClass:
    """Calls, attributes and `isinstance` follow the flag. Subclasses made at import extend the default.

    `peek` is `pick` for introspection, which must work before there are flags.
    """

    def __init__(
        self, name: str, pick: Callable[[], Any], peek: Callable[[], Any], options: list[Any]
    ) -> None:
        classes = [each for option in options for each in classes_of(option)]
        _own(self).update(name=name, pick=pick, peek=peek, classes=classes)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return _own(self)["pick"]()(*args, **kwargs)

    def __getattribute__(self, name: str) -> Any:
        own = _own(self)
        match name:
            case "__mro_entries__":
                return lambda _: ((own["classes"] if importing() else classes_of(own["pick"]()))[-1],)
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
        return getattr(own["peek" if name.startswith("__") and name not in _CALLED else "pick"](), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(_own(self)["pick"](), name, value)

    def __instancecheck__(self, instance: Any) -> bool:
        return isinstance(instance, _own(self)["pick"]())

    def __subclasscheck__(self, subclass: type) -> bool:
        return issubclass(subclass, _own(self)["pick"]())

    def __eq__(self, other: object) -> bool:
        return other is self or bool(_own(self)["peek"]() == other)

    def __hash__(self) -> int:
        return id(self)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        yield from _own(self)["pick"]()

    def __len__(self) -> int:
        return len(_own(self)["pick"]())

    def __getitem__(self, key: Any) -> Any:
        return _own(self)["peek"]()[key]

    def __or__(self, other: Any) -> Any:
        return _own(self)["peek"]() | other

    def __ror__(self, other: Any) -> Any:
        return other | _own(self)["peek"]()

    def __repr__(self) -> str:
        return repr(_own(self)["peek"]())


def _own(routed: Any) -> dict[str, Any]:
    state: dict[str, Any] = object.__getattribute__(routed, "__dict__")
    return state


def _signature(chosen: Any) -> inspect.Signature | None:
    try:
        return inspect.signature(chosen)
    except (TypeError, ValueError):
        return None


def classes_of(value: Any) -> list[Any]:
    """The classes that a value may stand for, the unconditional one last."""
    if type(value) is RoutedClass:
        return list(_own(value)["classes"])
    return [value] if isinstance(value, type) else []


def keep_picklable(original: type, name: str) -> None:
    """pickle saves an instance with its class's name, and refuses if that holds another object."""

    def reduce(instance: Any) -> Any:
        reduced = instance.__reduce_ex__(2)
        if isinstance(reduced, str):
            return reduced
        parts = [... if each is original else each for each in (reduced[0], *reduced[1])]
        return (_rebuild, (name, *parts), *reduced[2:])

    if original not in copyreg.dispatch_table:
        copyreg.pickle(original, reduce)


def _rebuild(name: str, *parts: Any) -> Any:
    original = classes_of(load(name, "a pickled object"))[-1]
    make, *arguments = (original if each is ... else each for each in parts)
    return make(*arguments)


def allow_explicit_super(members: Iterable[Any], now: Any, meant: type) -> None:
    """Let `super(Name, self)` in these members stand for `meant`, where the name has come to hold `now`."""
    for member in map(function_of, members):
        function = inspect.unwrap(member) if callable(member) else None
        if isinstance(function, FunctionType) and {"super", meant.__name__} <= {*function.__code__.co_names}:
            _meant_by_super[function.__code__] = now, meant
            function.__globals__["super"] = _super


def _super(*args: Any) -> Any:
    frame = sys._getframe(1)
    if not args:
        return super(frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]])
    now, meant = _meant_by_super.get(frame.f_code, (None, None))
    return super(meant if args[0] is now else classes_of(args[0])[-1], *args[1:])
