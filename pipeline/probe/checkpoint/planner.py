"""Choose for each block how to checkpoint it, so that a step recomputes least within a peak.

The backward pass visits the blocks in reverse. So while one block runs, in either direction, the plan adds
just what the blocks before it keep. That makes a knapsack with one limit for each block.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .frontier import thinned

SavedCall = tuple[str, int]
"""An operator, and the number of one of its calls in a block."""


@dataclass(frozen=True)
class Option:
    """One way to run a block."""

    saved: tuple[SavedCall, ...] | None
    """The calls to save, or `None` for no checkpointing."""
    kept: int
    """The bytes that it keeps while later blocks run, beyond those of full checkpointing."""
    height: int
    """The most that is held while it runs, if the blocks before it are fully checkpointed."""
    cost: int
    """Of what it recomputes."""


class _Partial(NamedTuple):
    kept: int
    cost: int
    last: Option | None
    earlier: _Partial | None


class Planner:
    """Plans for blocks in the order of their calls. The first option of each is no checkpointing."""

    def __init__(self, blocks: Sequence[Sequence[Option]], floor: int) -> None:
        self._blocks = blocks
        self._floor = floor
        # The lowest peak that the blocks from each one on can keep to.
        self._needs = [-sys.maxsize] * (len(blocks) + 1)
        for index in reversed(range(len(blocks))):
            later = self._needs[index + 1]
            self._needs[index] = min(max(option.height, option.kept + later) for option in blocks[index])
        self.lowest = max(floor, self._needs[0])

    def peak_of(self, plan: Sequence[Option]) -> int:
        """Predict a plan's peak."""
        peak, kept = self._floor, 0
        for option in plan:
            peak = max(peak, kept + option.height)
            kept += option.kept
        return peak

    def best(self, limit: int, most_partials: int = 1000) -> list[Option]:
        """Find the plan that recomputes least within a peak, or within the lowest if that is higher.

        It is exact as long as no more than `most_partials` beginnings of a plan are worth keeping.
        """
        limit = max(limit, self.lowest)
        partials = [_Partial(0, 0, None, None)]
        for options, need in zip(self._blocks, self._needs[1:], strict=True):
            grown = [
                (partial.kept + option.kept, partial.cost + option.cost, option, partial)
                for option in options
                for partial in partials
                if partial.kept + max(option.height, option.kept + need) <= limit
            ]
            partials = []
            for candidate in sorted(grown, key=lambda candidate: candidate[:2]):
                if not partials or candidate[1] < partials[-1].cost:
                    partials.append(_Partial(*candidate))
            partials = thinned(partials, most_partials)
        plan: list[Option] = []
        partial = partials[-1]
        while partial.last is not None and partial.earlier is not None:
            plan.insert(0, partial.last)
            partial = partial.earlier
        return self._with_fewest_checkpoints(plan, limit)

    def _with_fewest_checkpoints(self, plan: list[Option], limit: int) -> list[Option]:
        """Spend the room that is left. A checkpointed block takes time even if it recomputes no FLOPs."""
        for index in reversed(range(len(plan))):
            other = [*plan[:index], self._blocks[index][0], *plan[index + 1 :]]
            if self.peak_of(other) <= limit:
                plan = other
        return plan
