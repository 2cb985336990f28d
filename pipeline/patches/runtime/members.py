"""Members of classes: a function keeps the kind of the member whose place it takes."""

from __future__ import annotations

import functools
import types
from typing import Any

MISSING: Any = object()
"""The value of a name that does not exist."""

_KINDS = (staticmethod, classmethod, property, functools.cached_property)


def function_of(member: Any) -> Any:
    """The function inside a static method, class method or property; anything else as it is."""
    kind = type(member)
    if issubclass(kind, (staticmethod, classmethod)):
        return member.__func__
    if issubclass(kind, property):
        return member.fget
    return member.func if issubclass(kind, functools.cached_property) else member


def kind_like(original: Any, value: Any) -> Any:
    """`value` as the kind of member that `original` is or stands in for, unless it has a kind of its own."""
    while "_kiln_like" in vars(type(original)):
        original = vars(type(original))["_kiln_like"]
    kind = type(original)
    if (
        not issubclass(kind, _KINDS)
        or issubclass(type(value), (*_KINDS, type, types.MethodType))
        or not callable(value)
    ):
        return value
    if issubclass(kind, property):
        return original.getter(value)
    member = kind(value)
    if isinstance(member, functools.cached_property):
        member.attrname = original.attrname
    return member


def member_of(owner: Any, name: str) -> Any:
    """A member as its class holds it, unbound."""
    if not isinstance(owner, type):
        return getattr(owner, name, MISSING)
    return next((vars(base)[name] for base in owner.__mro__ if name in vars(base)), MISSING)


def except_for(subclass: type, patched: Any, original: Any) -> Any:
    """A replacement class has its own copy of a method patch, so its `super()` must reach the original."""
    if isinstance(patched, staticmethod) or not callable(function_of(original)):
        return patched

    @functools.wraps(function_of(patched))
    def member(first: Any, /, *args: Any, **kwargs: Any) -> Any:
        bypass = issubclass(first if isinstance(first, type) else type(first), subclass)
        return function_of(original if bypass else patched)(first, *args, **kwargs)

    return kind_like(patched, member)


def next_in_order(owner: type, name: str, original: Any) -> Any:
    """What a class that inherits a method does: a subclass may put another base before the defining one."""

    @functools.wraps(original)
    def inherited(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(self, owner):
            return getattr(super(owner, self), name)(*args, **kwargs)
        return original(self, *args, **kwargs)

    return inherited
