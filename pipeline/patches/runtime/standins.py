"""Objects that pass each use on to whatever a name means at that moment."""

from __future__ import annotations

import contextlib
import functools
import inspect
import pkgutil
import types
from collections.abc import Callable
from typing import Any, Protocol

from .loading import Once, running_modules
from .members import MISSING, function_of, kind_like

_FUNCTIONS = (types.FunctionType, types.WrapperDescriptorType, types.MethodDescriptorType)
_CALLED = ("__init__", "__new__", "__call__")


class Meaning(Protocol):
    name: str
    """`module:qualified.name`."""

    def pick(self) -> Once:
        """What it means now, loaded."""

    def peek(self) -> Any:
        """The same for introspection, which must neither fail nor import while a module is imported."""

    def bases(self) -> tuple[Any, ...]:
        """What a subclass extends."""

    def each(self, action: Callable[[Any], None]) -> None:
        """Run `action` on everything that it may mean, as each is loaded."""


class StandIn:
    """For a class or any other object. Each has a type of its own, which holds the meaning."""


def meaning_of(value: Any) -> Meaning | None:
    return vars(type(value))["meaning"] if issubclass(type(value), StandIn) else None


def bases_for(value: Any) -> tuple[Any, ...]:
    return meaning.bases() if (meaning := meaning_of(value)) else (value,)


def shape_of(member: Any) -> str:
    function = function_of(member)
    if type(function) not in _FUNCTIONS:
        return "object"
    if inspect.iscoroutinefunction(function):
        return "coroutine"
    if inspect.isasyncgenfunction(function):
        return "async generator"
    return "generator" if inspect.isgeneratorfunction(function) else "function"


def stand_in(meaning: Meaning, like: Any, shapes: set[str]) -> Any:
    """A stand-in with the kind and the name of `like`, for objects of the given shapes."""
    pick = meaning.pick
    if issubclass(type(like), property):
        return property(
            lambda self: pick().value.__get__(self, type(self)),
            lambda self, value: pick().value.__set__(self, value),
            lambda self: pick().value.__delete__(self),
            like.__doc__,
        )
    if "object" in shapes:
        return _object(meaning, like)
    function = _function(pick, min(shapes) if len(shapes) == 1 else "function")
    if like is MISSING:
        function.__module__, _, function.__qualname__ = meaning.name.partition(":")
        function.__name__ = function.__qualname__.rpartition(".")[2]
    else:
        functools.update_wrapper(function, function_of(like))
    function.__wrapped__ = _Current(meaning)
    return kind_like(like, function)


class _Current:
    """Leads `inspect.signature` and `inspect.unwrap` to the function that a call would reach."""

    def __init__(self, meaning: Meaning) -> None:
        self._meaning = meaning

    @property
    def __wrapped__(self) -> Any:
        return function_of(self._meaning.peek())

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._meaning.pick().function(*args, **kwargs)


def _function(pick: Callable[[], Once], shape: str) -> Any:
    def function(*args: Any, **kwargs: Any) -> Any:
        return pick().function(*args, **kwargs)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await pick().function(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Any:
        return (yield from pick().function(*args, **kwargs))

    async def async_generator(*args: Any, **kwargs: Any) -> Any:
        inner = pick().function(*args, **kwargs)
        step = inner.asend(None)
        while True:
            try:
                item = await step
            except StopAsyncIteration:
                return
            try:
                step = inner.asend((yield item))
            except BaseException as error:  # noqa: BLE001 - whatever is thrown in belongs to the inner one
                step = inner.athrow(error)

    special = {"coroutine": coroutine, "generator": generator, "async generator": async_generator}
    return special.get(shape, function)


def _object(meaning: Meaning, like: Any) -> StandIn:
    # torch.compile reads `__getattribute__` and `__call__` back from the object, to guard what it has traced.
    own = {"__mro_entries__", "__reduce_ex__", "__deepcopy__", "__getattribute__"}
    if not isinstance(like, type):
        own |= {"__class__", "__call__"}

    def now() -> Any:
        return meaning.pick().value

    def attribute(self: Any, name: str) -> Any:
        if name in own:
            return object.__getattribute__(self, name)
        if name == "__signature__":
            with contextlib.suppress(TypeError, ValueError):
                return inspect.signature(function_of(meaning.peek()))
        if name == "_kiln_class":
            return bases_for(now())[-1]
        if name == "__bases__":
            # This is how `issubclass` walks up from something that is no real class.
            return (meaning.peek(),)
        return getattr(meaning.peek() if name.startswith("__") and name not in _CALLED else now(), name)

    def assign(_: Any, name: str, value: Any) -> None:
        # What a module sets on its class belongs to every class that the name may come to mean.
        if running_modules():
            meaning.each(lambda each: setattr(each, name, value))
        else:
            setattr(now(), name, value)

    def bound(_: Any, instance: Any, owner: type | None = None) -> Any:
        if instance is None and not hasattr(type(meaning.peek()), "__get__"):
            return result
        value = now()
        return type(value).__get__(value, instance, owner) if hasattr(type(value), "__get__") else value

    def call(_: Any, /, *args: Any, **kwargs: Any) -> Any:
        return meaning.pick().function(*args, **kwargs)

    members: dict[str, Any] = {
        "meaning": meaning,
        "_kiln_like": like,
        "__call__": call,
        "__getattribute__": attribute,
        "__get__": bound,
        "__setattr__": assign,
        "__delattr__": lambda _, name: delattr(now(), name),
        "__instancecheck__": lambda _, instance: isinstance(instance, now()),
        "__subclasscheck__": lambda _, subclass: issubclass(subclass, now()),
        "__mro_entries__": lambda _, bases: meaning.bases(),
        "__reduce_ex__": lambda _, protocol: (pkgutil.resolve_name, (meaning.name,)),
        "__deepcopy__": lambda self, memo=None: self,
        "__copy__": lambda self: self,
        "__eq__": lambda self, other: other is self or meaning.peek() == other,
        "__hash__": object.__hash__,
        "__getitem__": lambda _, key: meaning.peek()[key],
        "__iter__": lambda _: iter(now()),
        "__len__": lambda _: len(now()),
        "__bool__": lambda _: True,
        "__or__": lambda _, other: meaning.peek() | other,
        "__ror__": lambda _, other: other | meaning.peek(),
        "__dir__": lambda _: dir(meaning.peek()),
        "__repr__": lambda _: repr(meaning.peek()),
    }
    result: StandIn = type("StandIn", (StandIn,), members)()
    return result
