"""Objects that pass each use on to whatever a name means at that moment."""

from __future__ import annotations

import contextlib
import functools
import inspect
import pkgutil
import types
from collections.abc import AsyncIterator, Callable, Generator
from typing import Any, Protocol

from .import_state import running_modules
from .lazy_values import Action, LazyValue
from .members import MISSING, function_of, with_kind_of

_FUNCTION_TYPES = (types.FunctionType, types.WrapperDescriptorType, types.MethodDescriptorType)
_CALL_METHODS = ("__init__", "__new__", "__call__")


class Referent(Protocol):
    """What a proxy stands for: a choice by flags, or a patch that is not imported yet."""

    name: str
    """`module:qualified.name`."""

    def resolve(self) -> LazyValue:
        """Return what the name means now, loaded."""

    def peek(self) -> Any:
        """Return the same for introspection, which must neither fail nor import during an import."""

    def bases(self) -> tuple[type, ...]:
        """Return what a subclass extends."""

    def for_candidates(self, action: Action) -> None:
        """Call `action` with everything that the name may mean, as each is loaded."""


class Proxy:
    """A proxy for a class or any other object. Each has a type of its own, which holds the referent."""


def referent_of(value: object) -> Referent | None:
    """Return what an object proxy stands for, or `None` for any other value."""
    if not issubclass(type(value), Proxy):
        return None
    referent: Referent = vars(type(value))["referent"]
    return referent


def bases_for(value: Any) -> tuple[type, ...]:
    """Return the real classes that a subclass of `value` extends."""
    referent = referent_of(value)
    if referent is None:
        return (value,)
    return referent.bases()


def for_candidates(value: object, action: Action) -> None:
    """Call `action` with `value` or, if that is a proxy, with everything that it may stand for."""
    referent = referent_of(value)
    if referent is not None:
        referent.for_candidates(action)
    elif value is not MISSING:
        action(value)


def shape_of(member: object) -> str:
    """Return `function`, `coroutine`, `generator`, `async generator` or `object`."""
    function = function_of(member)
    if type(function) not in _FUNCTION_TYPES:
        return "object"
    if inspect.iscoroutinefunction(function):
        return "coroutine"
    if inspect.isasyncgenfunction(function):
        return "async generator"
    if inspect.isgeneratorfunction(function):
        return "generator"
    return "function"


def make_proxy(referent: Referent, like: object, shapes: set[str]) -> object:
    """Return a proxy with the kind and the name of `like`, for objects of the given shapes."""
    resolve = referent.resolve
    if issubclass(type(like), property):
        return property(
            lambda self: resolve().value.__get__(self, type(self)),
            lambda self, value: resolve().value.__set__(self, value),
            lambda self: resolve().value.__delete__(self),
            like.__doc__,
        )
    if "object" in shapes:
        return _object_proxy(referent, like)
    function = _function_proxy(resolve, shapes)
    if like is MISSING:
        function.__module__, _, function.__qualname__ = referent.name.partition(":")
        function.__name__ = function.__qualname__.rpartition(".")[2]
    else:
        functools.update_wrapper(function, function_of(like))
    vars(function)["__wrapped__"] = _CurrentFunction(referent)
    return with_kind_of(like, function)


class _CurrentFunction:
    """Leads `inspect.signature` and `inspect.unwrap` to the function that a call would reach."""

    def __init__(self, referent: Referent) -> None:
        self._referent = referent

    @property
    def __wrapped__(self) -> object:
        return function_of(self._referent.peek())

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        return self._referent.resolve().function(*args, **kwargs)


def _function_proxy(resolve: Callable[[], LazyValue], shapes: set[str]) -> Callable[..., object]:
    """Return a coroutine or generator function if all the candidates are, and otherwise a plain one."""

    def function(*args: object, **kwargs: object) -> object:
        return resolve().function(*args, **kwargs)

    async def coroutine(*args: object, **kwargs: object) -> object:
        return await resolve().function(*args, **kwargs)

    def generator(*args: object, **kwargs: object) -> Generator[object, object, object]:
        return (yield from resolve().function(*args, **kwargs))

    async def async_generator(*args: object, **kwargs: object) -> AsyncIterator[object]:
        inner = resolve().function(*args, **kwargs)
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

    if shapes == {"coroutine"}:
        return coroutine
    if shapes == {"generator"}:
        return generator
    if shapes == {"async generator"}:
        return async_generator
    return function


def _object_proxy(referent: Referent, like: object) -> Proxy:
    # torch.compile reads `__getattribute__` and `__call__` back from the object, to guard what it has traced.
    own_attributes = {"__mro_entries__", "__reduce_ex__", "__deepcopy__", "__getattribute__"}
    if not isinstance(like, type):
        own_attributes |= {"__class__", "__call__"}

    def current() -> Any:
        return referent.resolve().value

    def get_attribute(self: Proxy, name: str) -> object:
        if name in own_attributes:
            return object.__getattribute__(self, name)
        return _forwarded_attribute(referent, name)

    def set_attribute(_: Proxy, name: str, value: object) -> None:
        # What a module sets on its class belongs to every class that the name may come to mean.
        if running_modules():
            referent.for_candidates(lambda candidate: setattr(candidate, name, value))
        else:
            setattr(current(), name, value)

    def get_as_member(_: Proxy, instance: object, owner: type | None = None) -> object:
        if instance is None and not hasattr(type(referent.peek()), "__get__"):
            return proxy
        value = current()
        if hasattr(type(value), "__get__"):
            return type(value).__get__(value, instance, owner)
        return value

    def call(_: Proxy, /, *args: object, **kwargs: object) -> object:
        return referent.resolve().function(*args, **kwargs)

    members: dict[str, object] = {
        "referent": referent,
        "_kiln_like": like,
        "__call__": call,
        "__getattribute__": get_attribute,
        "__get__": get_as_member,
        "__setattr__": set_attribute,
        "__delattr__": lambda _, name: delattr(current(), name),
        "__instancecheck__": lambda _, instance: isinstance(instance, current()),
        "__subclasscheck__": lambda _, subclass: issubclass(subclass, current()),
        "__mro_entries__": lambda _, bases: referent.bases(),
        "__reduce_ex__": lambda _, protocol: (pkgutil.resolve_name, (referent.name,)),
        "__deepcopy__": lambda self, memo=None: self,
        "__copy__": lambda self: self,
        "__eq__": lambda self, other: other is self or referent.peek() == other,
        "__hash__": object.__hash__,
        "__getitem__": lambda _, key: referent.peek()[key],
        "__iter__": lambda _: iter(current()),
        "__len__": lambda _: len(current()),
        "__bool__": lambda _: True,
        "__or__": lambda _, other: referent.peek() | other,
        "__ror__": lambda _, other: other | referent.peek(),
        "__dir__": lambda _: dir(referent.peek()),
        "__repr__": lambda _: repr(referent.peek()),
    }
    proxy: Proxy = type("Proxy", (Proxy,), members)()
    return proxy


def _forwarded_attribute(referent: Referent, name: str) -> object:
    if name == "__signature__":
        with contextlib.suppress(TypeError, ValueError):
            return inspect.signature(function_of(referent.peek()))
    if name == "_kiln_class":
        return bases_for(referent.resolve().value)[-1]
    if name == "__bases__":
        # This is how `issubclass` walks up from something that is no real class.
        return (referent.peek(),)
    if name.startswith("__") and name not in _CALL_METHODS:
        return getattr(referent.peek(), name)
    return getattr(referent.resolve().value, name)
