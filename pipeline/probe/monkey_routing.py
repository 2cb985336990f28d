"""Objects that stand for one of several others, chosen anew at each use."""

from __future__ import annotations

import functools
import inspect
import sys
import traceback
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

from .failures import JobFailed
from .monkey_conditions import Test

MISSING: Any = object()
"""The value of a name that does not exist."""

_KINDS = (staticmethod, classmethod, property, functools.cached_property)


class Later:
    """A choice that is made when it is first chosen, and is taken to be of the default's kind."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self.make = make


def function_of(member: Any) -> Any:
    """The function inside a static method, class method or property; anything else as it is."""
    if isinstance(member, staticmethod | classmethod):
        return member.__func__
    if isinstance(member, property):
        return member.fget
    return member.func if isinstance(member, functools.cached_property) else member


def kind_like(original: Any, value: Any) -> Any:
    """`value` as the kind of member that `original` is, unless it has a kind of its own."""
    if not isinstance(original, _KINDS) or isinstance(value, (*_KINDS, type)) or not callable(value):
        return value
    return original.getter(value) if isinstance(original, property) else type(original)(value)


def route(name: str, choices: Sequence[tuple[Test, Any]], default: Any, *, in_class: bool) -> Any:
    """The first choice whose test holds, or else `default`."""
    values = [*(value for _, value in choices), default]
    options = [value for value in values if value is not MISSING and type(value) is not Later]
    if not choices or not options:
        return default

    def position() -> int:
        try:
            place = next((place for place, (holds, _) in enumerate(choices) if holds()), len(choices))
        except Exception:
            # An import must not need the flags, however their source says that it has none yet.
            if not _importing():
                raise
            place = len(choices)
        if type(values[place]) is Later:
            values[place] = values[place].make()
        return place

    # What `torch.compiler.assume_constant_result` does: the applier must add no graph break of its own.
    vars(position)["_dynamo_marked_constant"] = True

    def pick() -> Any:
        chosen = values[position()]
        if chosen is MISSING:
            raise AttributeError(f"{name} exists only while the condition of its patch holds")
        return chosen

    if isinstance(options[-1], type):
        return RoutedClass(pick, options)
    if in_class:
        return _route_member(pick, options)
    if not any(map(callable, options)):
        raise JobFailed(f"{name} is no function or class, so it cannot follow a flag at run time")
    return _route_call(pick, options)


def _importing() -> bool:
    return any(frame.f_code.co_name == "_find_and_load" for frame, _ in traceback.walk_stack(sys._getframe()))


def _route_member(pick: Callable[[], Any], options: list[Any]) -> Any:
    if all(isinstance(each, property) for each in options):
        return property(
            lambda self: pick().__get__(self),
            lambda self, value: pick().__set__(self, value),
            lambda self: pick().__delete__(self),
        )
    if len({type(each) for each in options}) > 1 or not isinstance(options[0], (*_KINDS, FunctionType)):
        return _RoutedMember(pick)
    functions = [function_of(each) for each in options]
    return kind_like(options[-1], _route_call(lambda: function_of(pick()), functions))


def _route_call(pick: Callable[[], Any], options: list[Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        return pick()(*args, **kwargs)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await pick()(*args, **kwargs)

    router = call_async if all(map(inspect.iscoroutinefunction, options)) else call
    return functools.wraps(options[-1])(router)


class _RoutedMember:
    """For options of different kinds, each of which binds in its own way."""

    def __init__(self, pick: Callable[[], Any]) -> None:
        self._pick = pick

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        chosen = self._pick()
        return chosen.__get__(instance, owner) if hasattr(type(chosen), "__get__") else chosen

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return function_of(self._pick())(*args, **kwargs)


class RoutedClass:
    """Calls, attributes and `isinstance` follow the flag. Subclasses made at import extend the default."""

    def __init__(self, pick: Callable[[], Any], options: list[Any]) -> None:
        classes = [each for option in options for each in classes_of(option)]
        _own(self).update(pick=pick, classes=classes)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return _own(self)["pick"]()(*args, **kwargs)

    def __getattribute__(self, name: str) -> Any:
        default = _own(self)["classes"][-1]
        if name == "__mro_entries__":
            return lambda _: (default if _importing() else classes_of(_own(self)["pick"]())[-1],)
        # `isinstance` asks this of anything, also before there are flags.
        if name == "__class__":
            return type(default)
        return getattr(_own(self)["pick"](), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(_own(self)["pick"](), name, value)

    def __instancecheck__(self, instance: Any) -> bool:
        return isinstance(instance, _own(self)["pick"]())

    def __subclasscheck__(self, subclass: type) -> bool:
        return issubclass(subclass, _own(self)["pick"]())

    def __getitem__(self, key: Any) -> Any:
        return _own(self)["classes"][-1][key]

    def __or__(self, other: Any) -> Any:
        return _own(self)["classes"][-1] | other

    def __ror__(self, other: Any) -> Any:
        return other | _own(self)["classes"][-1]


def _own(routed: Any) -> dict[str, Any]:
    state: dict[str, Any] = object.__getattribute__(routed, "__dict__")
    return state


def classes_of(value: Any) -> list[Any]:
    """The classes that a value may stand for, the unconditional one last."""
    if type(value) is RoutedClass:
        return list(_own(value)["classes"])
    return [value] if isinstance(value, type) else []


def allow_explicit_super(original: Any, name: str) -> None:
    """Keep `super(Name, self)` working in a class whose name now holds a `RoutedClass`."""
    for member in getattr(original, "__dict__", {}).values():
        function = inspect.unwrap(function_of(member)) if callable(function_of(member)) else None
        if isinstance(function, FunctionType) and {"super", name} <= set(function.__code__.co_names):
            function.__globals__["super"] = _super


def _super(*args: Any) -> Any:
    if not args:
        frame = sys._getframe(1)
        return super(frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]])
    return super(classes_of(args[0])[-1], *args[1:])
