"""Objects that pass each use on to whatever a name means at that moment."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from typing import Any

from .lazy_values import LazyValue
from .members import MISSING, function_of, with_kind_of
from .object_proxies import object_proxy
from .referents import Referent

_FUNCTION_TYPES = (
    types.FunctionType,
    types.BuiltinFunctionType,
    types.WrapperDescriptorType,
    types.MethodDescriptorType,
)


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
            _standing_for(referent, lambda self: resolve().value.__get__(self, type(self))),
            lambda self, value: resolve().value.__set__(self, value),
            lambda self: resolve().value.__delete__(self),
            like.__doc__,
        )
    if "object" in shapes:
        return object_proxy(referent, like)
    function = _standing_for(referent, _forwarder(resolve, shapes))
    if like is MISSING:
        function.__module__, _, function.__qualname__ = referent.name.partition(":")
        function.__name__ = function.__qualname__.rpartition(".")[2]
    else:
        functools.update_wrapper(function, function_of(like))
    vars(function)["__wrapped__"] = _CurrentFunction(referent)
    # TorchScript asks this of each function that it is to compile.
    vars(function)["__prepare_scriptable__"] = lambda: _scriptable(referent)
    return with_kind_of(like, function)


def _scriptable(referent: Referent) -> object:
    function = referent.resolve().function
    if hasattr(function, "__prepare_scriptable__"):
        return function.__prepare_scriptable__()
    return function


def _standing_for(referent: Referent, function: Any) -> types.FunctionType:
    return types.FunctionType(function.__code__, _CurrentGlobals(referent), None, None, function.__closure__)


class _CurrentGlobals(dict[str, object]):
    """A proxy's globals. Listing them gives the names that the real function sees.

    TorchScript finds a method's source by `__wrapped__`, and looks its names up in a copy of these.
    """

    def __init__(self, referent: Referent) -> None:
        super().__init__(__name__=__name__, __builtins__=globals()["__builtins__"])
        self._kiln_referent = referent
        self._listed: dict[str, object] = {}

    def keys(self) -> Any:
        function = inspect.unwrap(function_of(self._kiln_referent.peek()))
        self._listed = {}
        if inspect.isfunction(function):
            self._listed = {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
        return [*super().keys(), *self._listed]

    def __iter__(self) -> Iterator[str]:
        # Without this method, `dict.update` would not ask `keys`.
        return iter([*super().keys()])

    def __missing__(self, name: str) -> object:
        return self._listed[name]


class _CurrentFunction:
    """Leads `inspect.signature` and `inspect.unwrap` to the function that a call would reach."""

    def __init__(self, referent: Referent) -> None:
        self._referent = referent

    @property
    def __wrapped__(self) -> object:
        return function_of(self._referent.peek())

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        return self._referent.resolve().function(*args, **kwargs)


def _forwarder(_kiln_resolve: Callable[[], LazyValue], shapes: set[str]) -> Callable[..., object]:
    """Return a coroutine or generator function if all the candidates are, and otherwise a plain one.

    It reads no global of this module, and its one free name hides none of the real function's.
    """

    def function(*args: object, **kwargs: object) -> object:
        return _kiln_resolve().function(*args, **kwargs)

    async def coroutine(*args: object, **kwargs: object) -> object:
        return await _kiln_resolve().function(*args, **kwargs)

    def generator(*args: object, **kwargs: object) -> Generator[object, object, object]:
        return (yield from _kiln_resolve().function(*args, **kwargs))

    async def async_generator(*args: object, **kwargs: object) -> AsyncIterator[object]:
        inner = _kiln_resolve().function(*args, **kwargs)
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
