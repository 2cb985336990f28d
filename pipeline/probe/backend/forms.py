"""The functional form of an in-place or `out` operator."""

from __future__ import annotations

import functools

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


def _inputs(overload: Overload) -> list[tuple[str, str]]:
    return [(argument.name, str(argument.type)) for argument in arguments_of(overload) if not argument.is_out]
