"""Objects that stand for one of several others, chosen anew at each use."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from types import BuiltinFunctionType, CodeType, FunctionType
from typing import Any

from ..failures import JobFailed
from .classes import RoutedClass, importing
from .conditions import Test
from .members import KINDS, MISSING, function_of, kind_like

_Pick = Callable[[], Any]


class Later:
    """A wrapper that is made when it is first chosen. Until then, only its factory can tell its kind."""

    def __init__(self, make: Callable[[], Any], factory: Any) -> None:
        self.make, self.is_object = make, isinstance(factory, type)
        constants = factory.__code__.co_consts if isinstance(factory, FunctionType) else ()
        self.kinds = {kind_of(each) for each in constants if isinstance(each, CodeType)} or {0}


def kind_of(code: CodeType) -> int:
    """The flag of a coroutine, generator or asynchronous generator function; 0 for a plain one."""
    return code.co_flags & (inspect.CO_COROUTINE | inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR)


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
            if not importing():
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

    def peek() -> Any:
        try:
            return options[-1] if importing() else pick()
        except Exception:  # noqa: BLE001 - looking at a function or class must not need the flags
            return options[-1]

    later = [each for each in values if type(each) is Later]
    if isinstance(options[-1], type):
        return RoutedClass(name, pick, peek, options)
    if in_class:
        return _route_member(pick, peek, options, later)
    if not any(map(callable, options)):
        raise JobFailed(f"{name} is no function or class, so it cannot follow a flag at run time")
    plain = all(isinstance(each, FunctionType | BuiltinFunctionType) for each in options if callable(each))
    if plain and not any(each.is_object for each in later):
        return _route_call(pick, peek, options, later)
    return _RoutedObject(pick, peek)


def _route_member(pick: _Pick, peek: _Pick, options: list[Any], later: list[Later]) -> Any:
    if all(isinstance(each, property) for each in options):
        return property(
            lambda self: pick().__get__(self),
            lambda self, value: pick().__set__(self, value),
            lambda self: pick().__delete__(self),
        )
    if len({type(each) for each in options}) > 1 or not isinstance(options[0], (*KINDS, FunctionType)):
        return _RoutedObject(pick, peek)
    functions = [function_of(each) for each in options]
    return kind_like(options[-1], _route_call(lambda: function_of(pick()), peek, functions, later))


def _route_call(pick: _Pick, peek: _Pick, options: list[Any], later: list[Later]) -> Callable[..., Any]:
    """A function of the kind that all the options share."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return pick()(*args, **kwargs)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await pick()(*args, **kwargs)

    def generate(*args: Any, **kwargs: Any) -> Any:
        return (yield from pick()(*args, **kwargs))

    async def generate_async(*args: Any, **kwargs: Any) -> Any:
        inner = pick()(*args, **kwargs)
        resume, given = inner.asend, None
        while True:
            try:
                item = await resume(given)
            except StopAsyncIteration:
                return
            try:
                resume, given = inner.asend, (yield item)
            except BaseException as error:  # noqa: BLE001 - it was thrown at the inner generator
                resume, given = inner.athrow, error

    kinds = {kind_of(each.__code__) if isinstance(each, FunctionType) else 0 for each in options}
    kinds = kinds.union(*(each.kinds for each in later))
    special: list[Callable[..., Any]] = [call_async, generate, generate_async]
    router = next((each for each in special if kinds == {kind_of(each.__code__)}), call)
    functools.update_wrapper(router, options[-1])
    vars(router)["__wrapped__"] = _Chosen(pick, peek)
    return router


class _Chosen:
    """Leads `inspect.signature` to the option that a call would reach."""

    def __init__(self, pick: _Pick, peek: _Pick) -> None:
        self._pick, self._peek = pick, peek

    @property
    def __wrapped__(self) -> Any:
        return function_of(self._peek())

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return function_of(self._pick())(*args, **kwargs)


class _RoutedObject(_Chosen):
    """For options that are not all functions of one kind: each binds in its own way, and has attributes."""

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        chosen = self._pick()
        return chosen.__get__(instance, owner) if hasattr(type(chosen), "__get__") else chosen

    def __getattr__(self, name: str) -> Any:
        if name in ("_pick", "_peek"):
            raise AttributeError(name)
        return getattr(self._peek(), name)

    def __deepcopy__(self, memo: Any) -> _RoutedObject:
        return self

    def __instancecheck__(self, instance: Any) -> bool:
        return isinstance(instance, self._pick())
