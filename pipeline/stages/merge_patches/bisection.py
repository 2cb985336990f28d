"""Find the smallest set of suspects that shows a fault."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def smallest_set(suspects: Sequence[T], shows: Callable[[list[T]], bool]) -> list[T]:
    """A subset, in order, for which `shows` holds and no longer holds without any one member.

    `shows` must hold for all the suspects together. Each try is a run of the model, so this halves: it
    needs about k log n tries for k culprits among n.
    """

    @functools.cache
    def tried(indexes: frozenset[int]) -> bool:
        return len(indexes) == len(suspects) or shows([suspects[index] for index in sorted(indexes)])

    def narrow(kept: frozenset[int], candidates: list[int]) -> frozenset[int]:
        """The candidates that `kept` needs, given that it shows the fault with all of them."""
        if len(candidates) <= 1:
            return frozenset(candidates)
        first, second = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
        for half in (first, second):
            if tried(kept.union(half)):
                return narrow(kept, half)
        needed = narrow(kept.union(second), first)
        return needed | narrow(kept | needed, second)

    found = narrow(frozenset(), list(range(len(suspects))))
    # Patches can cancel each other, and then halving may keep one too many.
    while len(found) > 1 and (fewer := next(filter(tried, (found - {i} for i in sorted(found))), None)):
        found = fewer
    return [suspects[index] for index in sorted(found)]
