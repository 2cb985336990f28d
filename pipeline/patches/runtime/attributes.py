"""Marks: the attributes that decorators set on an original, which stay readable on its patch."""

from __future__ import annotations

import contextlib
import types
import weakref
from collections.abc import Collection
from typing import Any

from .members import MISSING, function_of, with_kind_of
from .referents import for_candidates, referent_of

_NOT_MARKS = (
    # Python and torch act on these, and would take the patch for the original.
    *("__wrapped__", "__signature__", "__text_signature__", "__isabstractmethod__", "_is_coroutine"),
    *("__prepare_scriptable__", "__script_if_tracing_wrapper", "__original_fn"),
    *("_torchscript", "_torchdynamo", "_dynamo", "_kiln"),
    *("__name__", "__qualname__", "__module__", "__doc__", "__annotat", "__type_params__"),
)
_CACHE_METHODS = ("cache_info", "cache_clear")

_given: weakref.WeakKeyDictionary[types.FunctionType, set[str]] = weakref.WeakKeyDictionary()
"""The names of the marks that each function has been given."""


def marks_of(original: object, class_body: Collection[str] | None = None) -> dict[str, object]:
    """Return what decorators have set on a function, or on a class whose body binds `class_body`."""
    original = function_of(original)
    if referent_of(original) is not None:
        return marks_of(vars(type(original))["_kiln_like"], class_body)
    attributes = getattr(original, "__dict__", {})
    if issubclass(type(original), type):
        if class_body is None:
            return {}
        hidden = ("__", "_abc_", "_is_protocol", f"_{original.__name__.lstrip('_')}__")
        names = [name for name in attributes if name not in class_body and not name.startswith(hidden)]
    elif type(original) is types.FunctionType or "__wrapped__" in attributes:
        names = [*attributes, *(name for name in _CACHE_METHODS if hasattr(type(original), name))]
    else:
        return {}
    marks = {name: attributes.get(name, MISSING) for name in names if not name.startswith(_NOT_MARKS)}
    return marks | {name: getattr(original, name) for name, mark in marks.items() if mark is MISSING}


def for_decorator(patched: object, original: object) -> object:
    """Return what a decorator gets as its argument: the patch, unless it needs the original's own type.

    That is so where the original's decorator has made an object of it, and the patch is a mere function.
    """
    is_made_object = "<locals>" in type(original).__qualname__ and referent_of(original) is None
    is_function = type(patched) is types.FunctionType or referent_of(patched) is not None
    return original if is_made_object and is_function else patched


def with_marks(patched: Any, original: object, class_body: Collection[str] | None = None) -> Any:
    """Give a patch the original's marks that it lacks, and return it.

    A function that already has other values for them, from another of its targets, is copied first.
    """
    marks = marks_of(original, class_body)
    if not marks:
        return patched
    function = function_of(patched)
    if type(function) is not types.FunctionType:
        for_candidates(function, lambda candidate: _add_missing(candidate, marks))
        return patched
    if any(vars(function).get(name) is not marks[name] for name in _given.get(function, set()) & set(marks)):
        function = _copy_without(function, _given[function])
        patched = with_kind_of(patched, function)
    _given.setdefault(function, set()).update(set(marks) - set(vars(function)))
    _add_missing(function, marks)
    return patched


def _add_missing(patched: object, marks: dict[str, object]) -> None:
    for name, mark in marks.items():
        # What is written in C takes no attributes.
        with contextlib.suppress(AttributeError, TypeError):
            if not hasattr(patched, name):
                setattr(patched, name, mark)


def _copy_without(function: types.FunctionType, names: set[str]) -> types.FunctionType:
    copy = types.FunctionType(
        function.__code__,
        function.__globals__,
        function.__name__,
        function.__defaults__,
        function.__closure__,
    )
    for field in ("__kwdefaults__", "__qualname__", "__module__", "__doc__", "__annotations__"):
        setattr(copy, field, getattr(function, field))
    vars(copy).update({name: value for name, value in vars(function).items() if name not in names})
    return copy
