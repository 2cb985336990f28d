"""Members of classes: a function keeps the kind of the member whose place it takes."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from typing import Any

MISSING = object()
"""The value of a name that does not exist."""

_KINDS = (staticmethod, classmethod, property, functools.cached_property)

# This module asks `issubclass(type(x), ...)`, since `isinstance` would make a proxy load what it stands for.


def function_of(member: Any) -> Any:
    """Return the function inside a static method, class method or property, and anything else as it is."""
    kind = type(member)
    if issubclass(kind, (staticmethod, classmethod)):
        return member.__func__
    if issubclass(kind, property):
        return member.fget
    if issubclass(kind, functools.cached_property):
        return member.func
    return member


def with_kind_of(original: Any, value: object) -> object:
    """Return `value` as the kind of member that `original` is, unless it has a kind of its own."""
    while "_kiln_like" in vars(type(original)):
        # A proxy has the kind of what it has taken the place of.
        original = vars(type(original))["_kiln_like"]
    kind = type(original)
    has_own_kind = issubclass(type(value), (*_KINDS, type, types.MethodType))
    if not issubclass(kind, _KINDS) or has_own_kind or not callable(value):
        return value
    if issubclass(kind, property):
        return original.getter(value)
    member = kind(value)
    if isinstance(member, functools.cached_property):
        member.attrname = original.attrname
    return member


def member_of(owner: object, name: str) -> Any:
    """Return a member as its class holds it, unbound, or `MISSING`."""
    if not isinstance(owner, type):
        return getattr(owner, name, MISSING)
    for base in owner.__mro__:
        if name in vars(base):
            return vars(base)[name]
    return MISSING


def patched_except_for(subclass: type, patched: object, original: object) -> object:
    """Return a member that is `original` for one subclass, and `patched` for the rest.

    A replacement class has its own copy of a method patch, so its `super()` must reach the original.
    """
    if isinstance(patched, staticmethod) or not callable(function_of(original)):
        return patched

    @functools.wraps(function_of(patched))
    def member(first: object, /, *args: object, **kwargs: object) -> object:
        cls = first if isinstance(first, type) else type(first)
        if issubclass(cls, subclass):
            return function_of(original)(first, *args, **kwargs)
        return function_of(patched)(first, *args, **kwargs)

    return with_kind_of(patched, _standing_for(patched, member))


def inherited_method(owner: type, name: str, original: Callable[..., object]) -> Callable[..., object]:
    """Return a method that acts as if `owner` still inherited it.

    That is not always `original`: a subclass may put another base before the one that defines it.
    """

    @functools.wraps(original)
    def inherited(self: Any, /, *args: object, **kwargs: object) -> object:
        if isinstance(self, owner):
            return getattr(super(owner, self), name)(*args, **kwargs)
        return original(self, *args, **kwargs)

    return _standing_for(original, inherited)


def _standing_for(member: object, function: Callable[..., object]) -> Callable[..., object]:
    vars(function)["_kiln_stands_for"] = (function.__code__, member)
    return function


def stands_for(function: object) -> object:
    """Return the member that a function made above passes its calls to, or `None` for any other value."""
    if type(function) is not types.FunctionType:
        return None
    code, member = vars(function).get("_kiln_stands_for", (None, None))
    # `functools.wraps` gives a wrapper the same attribute.
    return member if code is function.__code__ else None
