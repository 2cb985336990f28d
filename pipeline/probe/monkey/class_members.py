"""Patch a member of a class, which may itself be replaced, routed or inherited from."""

from __future__ import annotations

import functools
import inspect
import sys
from types import FunctionType

from .classes import RoutedClass, allow_explicit_super, classes_of
from .composition import compose
from .members import MISSING, function_of, is_among, kind_like
from .originals import held_member
from .routers import kind_of, route
from .sites import MonkeySite


def patch_member(site: MonkeySite) -> None:
    """Patch the class that the name now means, or each one that a flag may choose."""
    name = site.place.path[-1]
    owners = _owners(site)
    for owner in owners:
        original = site.original
        if owner is not site.owner or site.inherited:
            original = held_member(owner, name)
        composed = compose(site, original)
        if composed is MISSING:
            continue
        value = site.value = _inherit_while_off(site, owner, original, composed)
        overriders = tuple(other for other in owners if isinstance(other, type) and _extends(other, owner))
        if overriders:
            value = _except_for(overriders, value, original)
        setattr(owner, name, value)
        if isinstance(value, functools.cached_property):
            value.__set_name__(owner, name)  # type: ignore[arg-type]


def _owners(site: MonkeySite) -> list[object]:
    """Find the classes that get a member's patches, and let those patches name a routed one in `super`."""
    *outer, name = site.place.path
    owners: list[object] = [sys.modules[site.place.module]]
    for part in outer:
        named = [held_member(owner, part) for owner in owners]
        owners = [meaning for value in named for meaning in _meanings(value)]
    for value in named:
        if type(value) is RoutedClass:
            allow_explicit_super((patch.value for patch in site.patches), value, classes_of(value)[-1])
    owners = list({id(owner): owner for owner in owners}.values())
    # One that inherits the member from another gets the patch from it.
    return [
        owner
        for owner in owners
        if name in getattr(owner, "__dict__", ()) or not any(_extends(owner, base) for base in owners)
    ]


def _meanings(value: object) -> list[object]:
    # The source may define a class only under a condition that is false here.
    if value is MISSING:
        return []
    return [*classes_of(value)] or [value]


def _extends(child: object, base: object) -> bool:
    return child is not base and is_among(base, getattr(child, "__mro__", ()))


def _inherit_while_off(site: MonkeySite, owner: object, original: object, patched: object) -> object:
    """A subclass may put another base between the owner and the class that defines the method."""
    name = site.place.path[-1]
    tests = [patch.test for patch in site.patches if patch.test]
    if not isinstance(owner, type) or name in vars(owner) or len(tests) < len(site.patches):
        return patched
    if type(original) is not FunctionType or type(patched) is not FunctionType:
        return patched
    # Around a coroutine or generator function, `inherited` would hide its kind.
    if kind_of(original.__code__):
        return patched

    @functools.wraps(original)
    def inherited(self: object, /, *args: object, **kwargs: object) -> object:
        if isinstance(self, owner):
            return getattr(super(owner, self), name)(*args, **kwargs)
        return original(self, *args, **kwargs)

    return route(site.name, [(test, patched) for test in tests], inherited, in_class=True)


def _except_for(classes: tuple[type, ...], patched: object, original: object) -> object:
    """A replacement class that calls `super()` has had the patch already, and must reach the original."""
    if type(patched) is not type(original) or not isinstance(function_of(original), FunctionType):
        return patched
    if isinstance(original, staticmethod):
        return patched

    @functools.wraps(function_of(patched))
    def member(first: object, /, *args: object, **kwargs: object) -> object:
        cls = first if inspect.isclass(first) else type(first)
        if issubclass(cls, classes):
            return function_of(original)(first, *args, **kwargs)
        return function_of(patched)(first, *args, **kwargs)

    return kind_like(patched, member)
