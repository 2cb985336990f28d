"""Proxies that stand for one of several objects, chosen anew at each use."""

from __future__ import annotations

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator, Sequence
from types import BuiltinFunctionType, CodeType, FunctionType
from typing import Any

from ..failures import JobFailed
from ..lookup import importing
from .classes import Picker, RoutedClass
from .conditions import Test
from .members import KINDS, MISSING, function_of, kind_like


class LazyWrapper:
    """A wrapper that is made when it is first chosen. Until then, only its factory can tell its kind."""

    def __init__(self, make: Callable[[], object], factory: object) -> None:
        self.make = make
        self.is_object = isinstance(factory, type)
        self.kinds = {0}
        if isinstance(factory, FunctionType):
            inner = [code for code in factory.__code__.co_consts if isinstance(code, CodeType)]
            self.kinds = set(map(kind_of, inner)) or {0}


def kind_of(code: CodeType) -> int:
    """Give the flag of a coroutine, generator or asynchronous generator function; 0 for a plain one."""
    return code.co_flags & (inspect.CO_COROUTINE | inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR)


def route(name: str, choices: Sequence[tuple[Test, object]], default: object, *, in_class: bool) -> object:
    """Make a proxy for the first choice whose test holds at each use, or else for `default`."""
    values: list[Any] = [*(value for _, value in choices), default]
    options = [value for value in values if value is not MISSING and type(value) is not LazyWrapper]
    if not choices or not options:
        return default

    def position() -> int:
        try:
            place = _first_that_holds(choices)
        except Exception:
            # An import must not need the flags, however their source says that it has none yet.
            if not importing():
                raise
            place = len(choices)
        if type(values[place]) is LazyWrapper:
            values[place] = values[place].make()
        return place

    # What `torch.compiler.assume_constant_result` does: the applier must add no graph break of its own.
    vars(position)["_dynamo_marked_constant"] = True

    def pick() -> object:
        chosen = values[position()]
        if chosen is MISSING:
            raise AttributeError(f"{name} exists only while the condition of its patch holds")
        return chosen

    def peek() -> object:
        try:
            if importing():
                return options[-1]
            return pick()
        except Exception:  # noqa: BLE001 - looking at a function or class must not need the flags
            return options[-1]

    lazy = [value for value in values if type(value) is LazyWrapper]
    if isinstance(options[-1], type):
        return RoutedClass(name, pick, peek, options)
    if in_class:
        return _route_member(pick, peek, options, lazy)
    return _route_global(name, pick, peek, options, lazy)


def _route_global(
    name: str, pick: Picker, peek: Picker, options: list[object], lazy: list[LazyWrapper]
) -> object:
    # A kernel may be launched by subscript alone.
    if not any(callable(option) or _is_kernel(option) for option in options):
        raise JobFailed(f"{name} is no function or class, so it cannot follow a flag at run time")
    plain = all(
        option is None or isinstance(option, FunctionType | BuiltinFunctionType) for option in options
    )
    if plain and not any(wrapper.is_object for wrapper in lazy):
        return _route_call(pick, peek, options, lazy)
    return _RoutedObject(pick, peek)


def _is_kernel(option: object) -> bool:
    return hasattr(type(option), "__getitem__") and not hasattr(type(option), "__len__")


def _first_that_holds(choices: Sequence[tuple[Test, object]]) -> int:
    for place, (holds, _) in enumerate(choices):
        if holds():
            return place
    return len(choices)


def _route_member(pick: Picker, peek: Picker, options: list[object], lazy: list[LazyWrapper]) -> object:
    if all(isinstance(option, property) for option in options):
        return property(
            lambda self: pick().__get__(self),
            lambda self, value: pick().__set__(self, value),
            lambda self: pick().__delete__(self),
        )
    if len({type(option) for option in options}) > 1 or not isinstance(options[0], (*KINDS, FunctionType)):
        return _RoutedObject(pick, peek)
    functions = [function_of(option) for option in options]
    return kind_like(options[-1], _route_call(lambda: function_of(pick()), peek, functions, lazy))


def _route_call(pick: Picker, peek: Picker, options: list[Any], lazy: list[LazyWrapper]) -> object:
    """Make a function of the kind that all the options share."""

    def call(*args: object, **kwargs: object) -> object:
        return pick()(*args, **kwargs)

    async def call_async(*args: object, **kwargs: object) -> object:
        return await pick()(*args, **kwargs)

    def generate(*args: object, **kwargs: object) -> Generator[object, object, object]:
        return (yield from pick()(*args, **kwargs))

    async def generate_async(*args: object, **kwargs: object) -> AsyncGenerator[object, object]:
        inner = pick()(*args, **kwargs)
        resume = inner.asend
        given: object = None
        while True:
            try:
                item = await resume(given)
            except StopAsyncIteration:
                return
            try:
                resume, given = inner.asend, (yield item)
            except BaseException as error:  # noqa: BLE001 - it was thrown at the inner generator
                resume, given = inner.athrow, error

    kinds = {_kind_of_option(option) for option in options}
    for wrapper in lazy:
        kinds |= wrapper.kinds
    router: Callable[..., object] = call
    for special in (call_async, generate, generate_async):
        if kinds == {kind_of(special.__code__)}:
            router = special
    for option in options:
        vars(router).update(getattr(option, "__dict__", {}))
    functools.update_wrapper(router, options[-1])
    vars(router)["__wrapped__"] = _Chosen(pick, peek)
    return router


def _kind_of_option(option: object) -> int:
    if isinstance(option, FunctionType):
        return kind_of(option.__code__)
    return 0


class _Chosen:
    """Leads `inspect.signature` to the option that a call would reach."""

    def __init__(self, pick: Picker, peek: Picker) -> None:
        self._pick = pick
        self._peek = peek

    @property
    def __wrapped__(self) -> object:
        return function_of(self._peek())

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        return function_of(self._pick())(*args, **kwargs)


class _RoutedObject(_Chosen):
    """A proxy for options that are not all functions of one kind: each binds in its own way."""

    def __get__(self, instance: object, owner: type | None = None) -> object:
        chosen = self._pick()
        if hasattr(type(chosen), "__get__"):
            return chosen.__get__(instance, owner)
        return chosen

    def __getattr__(self, name: str) -> object:
        if name in ("_pick", "_peek"):
            raise AttributeError(name)
        return getattr(self._peek(), name)

    def __getitem__(self, key: object) -> object:
        return self._pick()[key]

    def __deepcopy__(self, memo: object) -> _RoutedObject:
        return self

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, self._pick())
