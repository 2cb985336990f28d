"""The kinds of class member, and the functions inside them."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from types import FunctionType, MethodType
from typing import Any

MISSING = object()
"""The value of a name that does not exist."""

KINDS = (staticmethod, classmethod, property, functools.cached_property)


def function_of(member: object) -> Any:
    """Return the function inside a static method, class method or property, and anything else as it is."""
    if isinstance(member, staticmethod | classmethod):
        return member.__func__
    if isinstance(member, property):
        return member.fget
    if isinstance(member, functools.cached_property):
        return member.func
    return member


def kind_like(original: object, value: object) -> object:
    """Make `value` the kind of member that `original` is, unless it is bound or has a kind of its own."""
    if not isinstance(original, KINDS):
        return value
    if isinstance(value, (*KINDS, type, MethodType)) or not callable(value):
        return value
    if isinstance(original, property):
        return original.getter(value)
    return type(original)(value)


def is_among(value: object, others: Iterable[object]) -> bool:
    """Say whether this very object is one of the others. `in` would run the user's `__eq__`."""
    return any(value is other for other in others)


def spell_key(key: Any) -> str:
    """Write a table's key without a memory address in it."""
    if type(key) in (str, int, bool, float, type(None)):
        return repr(key)
    if issubclass(type(key), type | FunctionType):
        return str(key.__qualname__)
    return f"<{type(key).__name__}>"
