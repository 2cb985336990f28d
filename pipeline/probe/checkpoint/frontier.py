"""Find the save lists that recompute least for the memory that they keep."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class SaveList:
    """Operators to save, with the bytes that they keep and the FLOPs that they spare."""

    bytes: int = 0
    flops: int = 0
    operators: tuple[str, ...] = ()

    def __add__(self, other: SaveList) -> SaveList:
        return SaveList(self.bytes + other.bytes, self.flops + other.flops, self.operators + other.operators)


def frontier(candidates: Iterable[SaveList]) -> list[SaveList]:
    """List each sum of candidates that no other beats in both bytes and FLOPs, smallest first.

    This is an exact knapsack.
    """
    best = [SaveList()]
    for candidate in candidates:
        grown = [choice + candidate for choice in best]
        ranked = sorted([*best, *grown], key=lambda choice: (choice.bytes, -choice.flops, choice.operators))
        best = []
        for choice in ranked:
            if not best or choice.flops > best[-1].flops:
                best.append(choice)
    return best
