"""Find the save lists that recompute least for the memory that they keep."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class SaveList(Generic[T]):
    """Operators or single calls to save, with the bytes that they keep and the FLOPs that they spare."""

    bytes: int = 0
    flops: int = 0
    saved: tuple[T, ...] = ()

    def __add__(self, other: SaveList[T]) -> SaveList[T]:
        return SaveList(self.bytes + other.bytes, self.flops + other.flops, self.saved + other.saved)


def frontier(candidates: Iterable[SaveList[T]], most: int | None = None) -> list[SaveList[T]]:
    """List each sum of candidates that no other beats in both bytes and FLOPs, smallest first.

    This is an exact knapsack, unless there are ever more than `most` of them.
    """
    best: list[SaveList[T]] = [SaveList()]
    for candidate in candidates:
        grown = [choice + candidate for choice in best]
        ranked = sorted([*best, *grown], key=lambda choice: (choice.bytes, -choice.flops, choice.saved))
        best = []
        for choice in ranked:
            if not best or choice.flops > best[-1].flops:
                best.append(choice)
        best = thinned(best, most or len(best))
    return best


def thinned(items: list[T], most: int) -> list[T]:
    """Keep so many items at even distances, with the first and the last."""
    if len(items) <= most:
        return items
    return [items[index * (len(items) - 1) // (most - 1)] for index in range(most)]
