"""Tell which of the applied patches a model runs."""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import CodeType, FrameType, FunctionType
from typing import Any

from . import applier
from .classes import classes_of
from .members import function_of
from .sites import Applied, Site


def functions_in(value: Any, wrapped: Sequence[Any] = ()) -> list[FunctionType]:
    """The functions that are a patch's own code: a class's methods, or what decorators have wrapped."""
    if classes := classes_of(value):
        members = [each for each in vars(classes[-1]).values() if callable(function_of(each))]
        members = [each for each in members if not isinstance(each, type)]
        return [function for each in members for function in functions_in(each)]
    value = function_of(value)
    inner = getattr(value, "__wrapped__", None) or getattr(value, "__func__", None)
    if inner is not None and not any(inner is each for each in wrapped):
        return functions_in(inner, wrapped)
    if isinstance(value, FunctionType):
        return [value]
    inner = getattr(value, "func", None) or vars(type(value)).get("__call__")
    return [inner] if isinstance(inner, FunctionType) else []


def _own_functions(patch: Applied) -> list[FunctionType]:
    return [each for value in patch.installed for each in functions_in(value, patch.wrapped)]


@contextmanager
def running_code() -> Iterator[dict[int, CodeType]]:
    """Collect, by `id`, the code of every Python function that is called inside the block."""
    seen: dict[int, CodeType] = {}

    def note(frame: FrameType, event: str, argument: Any) -> None:
        seen[id(frame.f_code)] = frame.f_code

    # A trace function that returns nothing hears of calls alone, and leaves the profiling hook to torch.
    before = sys.gettrace(), threading.gettrace()
    sys.settrace(note)
    threading.settrace(note)
    try:
        yield seen
    finally:
        sys.settrace(before[0])
        threading.settrace(before[1])


def original_ran(site: Site, seen: dict[int, CodeType]) -> bool:
    return any(id(each.__code__) in seen for each in functions_in(site.original))


def reached(seen: dict[int, CodeType]) -> dict[int, bool | None]:
    """Whether each patch ran, by its place in the plan; `None` if it has no Python code to watch."""
    answers: dict[int, bool | None] = {}
    for site in applier.sites:
        # In baked source, whatever led to the original leads to a patch that always holds.
        always = not site.inherited and all(each.test is None for each in site.patches)
        bypassed = always and original_ran(site, seen)
        for patch in site.patches:
            functions = _own_functions(patch)
            ran = any(id(each.__code__) in seen for each in functions)
            ran = ran or bypassed or _instantiated(patch)
            answers[patch.index] = ran if ran or functions or not patch.installed else None
    return answers


def _instantiated(patch: Applied) -> bool:
    classes = tuple(value for value in patch.installed if isinstance(value, type))
    if not classes:
        return False
    alive = {type(each) for each in gc.get_objects()}
    return any(base in classes for each in alive for base in each.__mro__)
