"""The save list that recomputes least within a memory budget."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Choice:
    """Operators to save, with the bytes that they keep and the FLOPs that they spare."""

    bytes: int = 0
    flops: int = 0
    operators: tuple[str, ...] = ()


def frontier(candidates: Iterable[Choice]) -> list[Choice]:
    """Every list that no other beats in both bytes and FLOPs, smallest first: an exact knapsack."""
    best = [Choice()]
    for extra in candidates:
        grown = [
            Choice(each.bytes + extra.bytes, each.flops + extra.flops, (*each.operators, *extra.operators))
            for each in best
        ]
        ranked = sorted([*best, *grown], key=lambda each: (each.bytes, -each.flops, each.operators))
        best = []
        for each in ranked:
            if not best or each.flops > best[-1].flops:
                best.append(each)
    return best
