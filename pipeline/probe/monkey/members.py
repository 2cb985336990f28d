"""The kinds of class member, and the functions inside them."""

from __future__ import annotations

import functools
from types import MethodType
from typing import Any

MISSING: Any = object()
"""The value of a name that does not exist."""

KINDS = (staticmethod, classmethod, property, functools.cached_property)


def function_of(member: Any) -> Any:
    """The function inside a static method, class method or property; anything else as it is."""
    if isinstance(member, staticmethod | classmethod):
        return member.__func__
    if isinstance(member, property):
        return member.fget
    return member.func if isinstance(member, functools.cached_property) else member


def kind_like(original: Any, value: Any) -> Any:
    """`value` as the kind of member that `original` is, unless it is bound or has a kind of its own."""
    if (
        not isinstance(original, KINDS)
        or isinstance(value, (*KINDS, type, MethodType))
        or not callable(value)
    ):
        return value
    return original.getter(value) if isinstance(original, property) else type(original)(value)
