"""The functional form of an in-place or `out` operator."""

from __future__ import annotations

import functools
from typing import Any

from ..operators import arguments_of, dispatcher_overloads, is_mutating
from .dispatcher import Overload


@functools.cache
def functional_form(overload: Overload) -> Overload | None:
    """Find the overload that takes the same inputs, and writes to none of them."""
    if not is_mutating(overload):
        return None
    base = overload.overloadpacket.__name__
    if base.startswith("__i"):
        base = base.replace("__i", "__", 1)
    elif not base.endswith("__"):
        base = base.removesuffix("_")
    for name in (base, f"{base}_functional"):
        for other in dispatcher_overloads(overload.namespace, name):
            if not is_mutating(other) and _inputs(other) == _inputs(overload):
                return other
    return None


def call_functional(overload: Overload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call an operator's functional form on its inputs. It may lack a default, as `bernoulli.p` does."""
    functional = functional_form(overload)
    assert functional is not None
    inputs = [argument for argument in arguments_of(overload) if not argument.is_out]
    named = {}
    for ours, theirs in list(zip(inputs, arguments_of(functional), strict=True))[len(args) :]:
        if ours.name in kwargs:
            named[ours.name] = kwargs[ours.name]
        elif not theirs.has_default_value():
            named[ours.name] = ours.default_value
    return functional(*args, **named)


def _inputs(overload: Overload) -> list[tuple[str, str]]:
    return [(argument.name, str(argument.type)) for argument in arguments_of(overload) if not argument.is_out]
