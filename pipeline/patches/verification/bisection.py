"""Find the smallest set of suspects that shows a fault."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def smallest_set(suspects: Sequence[T], shows: Callable[[list[T]], bool]) -> list[T]:
    """Find a subset, in order, for which `shows` holds and no longer holds without any one member.

    `shows` must hold for all the suspects together. Each try is a run of the model, so this halves: it
    needs about k log n tries for k culprits among n.
    """

    @functools.cache
    def shown_by(indexes: frozenset[int]) -> bool:
        return len(indexes) == len(suspects) or shows([suspects[index] for index in sorted(indexes)])

    def narrow(kept: frozenset[int], candidates: list[int]) -> frozenset[int]:
        """Find the candidates that `kept` needs, given that it shows the fault with all of them."""
        if len(candidates) <= 1:
            return frozenset(candidates)
        middle = len(candidates) // 2
        first, second = candidates[:middle], candidates[middle:]
        for half in (first, second):
            if shown_by(kept.union(half)):
                return narrow(kept, half)
        needed = narrow(kept.union(second), first)
        return needed | narrow(kept | needed, second)

    def prune(found: frozenset[int]) -> frozenset[int]:
        """Drop what is not needed. Patches can cancel each other, and then halving may keep too many."""
        if len(found) > 1:
            for index in sorted(found):
                if shown_by(found - {index}):
                    return prune(found - {index})
        return found

    culprits = prune(narrow(frozenset(), list(range(len(suspects)))))
    return [suspects[index] for index in sorted(culprits)]
