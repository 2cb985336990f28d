"""What a proxy stands for, and how to get from the one to the other."""

from __future__ import annotations

import types
from typing import Any, Protocol

from .lazy_values import Action, LazyValue
from .members import MISSING


class Referent(Protocol):
    """A choice by flags, or a patch that is not imported yet."""

    name: str
    """`module:qualified.name`."""

    def resolve(self) -> LazyValue:
        """Return what the name means now, loaded."""

    def peek(self) -> Any:
        """Return the same for introspection, which must neither fail nor import during an import."""

    def under(self, flags: object) -> object:
        """Return what the name means under these flags or, with `None`, under those of `flags_from`."""

    def bases(self) -> tuple[type, ...]:
        """Return what a subclass extends."""

    def for_candidates(self, action: Action) -> None:
        """Call `action` with everything that the name may mean, as each is loaded."""

    def hashed_as(self) -> object:
        """Return the object whose hash the proxy has, or `MISSING` while it has its own."""


# Each patched package has its own copy of this code, so a proxy is known by an attribute and not by a class.


def referent_of(value: object) -> Referent | None:
    """Return what an object proxy stands for, or `None` for any other value."""
    referent: Referent | None = vars(type(value)).get("_kiln_referent")
    return referent


def function_referent(value: object) -> Referent | None:
    """Return what a function proxy stands for, or `None` for any other value."""
    if type(value) is not types.FunctionType:
        return None
    return getattr(value.__globals__, "_kiln_referent", None)


def bases_for(value: Any) -> tuple[type, ...]:
    """Return the real classes that a subclass of `value` extends."""
    referent = referent_of(value)
    if referent is None:
        return (value,)
    return referent.bases()


def peek_through(value: object) -> Any:
    """Return the real object behind any number of proxies, as `peek` finds it."""
    while referent := referent_of(value) or function_referent(value):
        value = referent.peek()
    return value


def for_candidates(value: object, action: Action) -> None:
    """Call `action` with `value` or, if that is a proxy, with everything that it may stand for."""
    referent = referent_of(value)
    if referent is not None:
        referent.for_candidates(action)
    elif value is not MISSING:
        action(value)
