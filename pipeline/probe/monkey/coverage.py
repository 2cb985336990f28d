"""Tell which of the applied patches a model runs."""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import CodeType, FrameType, FunctionType

from . import applier, edits
from .classes import classes_of
from .members import function_of, is_among
from .sites import AppliedPatch, MonkeySite


def _functions_in(value: object, wrapped: Sequence[object] = ()) -> list[FunctionType]:
    """Find the functions that are a patch's own code: a class's methods, or what decorators have wrapped."""
    if classes := classes_of(value):
        functions = []
        for member in vars(classes[-1]).values():
            if callable(function_of(member)) and not isinstance(member, type):
                functions += _functions_in(member)
        return functions
    value = function_of(value)
    inner = getattr(value, "__wrapped__", None) or getattr(value, "__func__", None)
    if inner is not None and not is_among(inner, wrapped):
        return _functions_in(inner, wrapped)
    if isinstance(value, FunctionType):
        return [value]
    inner = getattr(value, "func", None) or vars(type(value)).get("__call__")
    if isinstance(inner, FunctionType):
        return [inner]
    return []


@contextmanager
def running_code() -> Iterator[dict[int, CodeType]]:
    """Collect, by `id`, the code of every Python function that is called inside the block."""
    seen: dict[int, CodeType] = {}

    def note(frame: FrameType, event: str, argument: object) -> None:
        seen[id(frame.f_code)] = frame.f_code

    # A trace function that returns nothing hears of calls alone, and leaves the profiling hook to torch.
    own_before = sys.gettrace()
    threads_before = threading.gettrace()
    sys.settrace(note)
    threading.settrace(note)
    try:
        yield seen
    finally:
        sys.settrace(own_before)
        threading.settrace(threads_before)


def original_ran(site: MonkeySite, seen: dict[int, CodeType]) -> bool:
    """Say whether any of the unpatched definition's code is among what `running_code` saw."""
    return _any_ran(_functions_in(site.original), seen)


def has_patches() -> bool:
    """Say whether any patch has been applied in this process."""
    return bool(applier.sites or edits.edited)


def reached(seen: dict[int, CodeType]) -> dict[int, bool | None]:
    """Say whether each patch ran, by its place in the plan; `None` if it has no Python code to watch."""
    answers: dict[int, bool | None] = {
        index: _any_ran(functions, seen) for index, functions in edits.edited.items()
    }
    for site in applier.sites:
        # In baked source, whatever led to the original leads to a patch that always holds.
        always = site.is_definition and all(patch.test is None for patch in site.patches)
        bypassed = always and original_ran(site, seen)
        for patch in site.patches:
            functions = [own for value in patch.installed for own in _functions_in(value, patch.wrapped)]
            if bypassed or _any_ran(functions, seen) or _instantiated(patch):
                answers[patch.index] = True
            elif patch.installed and not functions:
                answers[patch.index] = None
            else:
                answers[patch.index] = False
    return answers


def _any_ran(functions: list[FunctionType], seen: dict[int, CodeType]) -> bool:
    return any(id(function.__code__) in seen for function in functions)


def _instantiated(patch: AppliedPatch) -> bool:
    classes = tuple(value for value in patch.installed if isinstance(value, type))
    if not classes:
        return False
    alive = {type(instance) for instance in gc.get_objects()}
    return any(base in classes for cls in alive for base in cls.__mro__)
