"""The order in which to write kernels, so that the most jobs run soonest."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Mapping

from ..formats.backend import BackendDocument, BackendPlan, KernelStep

_MOST_FOR_EXACT = 12
"""Of different sets of kernels. The search takes twice as long for each one more."""

_Kernels = frozenset[str]


def plan_for(backend: str, documents: Mapping[str, BackendDocument]) -> BackendPlan:
    """Plan one back end's kernels, from the `backend.json` of each job."""
    lacking = {job: frozenset(kernel.name for kernel in found.missing) for job, found in documents.items()}
    plan = BackendPlan(
        backend=backend, running=[job for job, names in lacking.items() if not names], steps=[]
    )
    written: set[str] = set()
    running = len(plan.running)
    for name in kernel_order(list(lacking.values())):
        written.add(name)
        needing = [job for job, names in lacking.items() if name in names]
        unlocks = [job for job in needing if lacking[job] <= written]
        running += len(unlocks)
        ways = [
            kernel.decomposition
            for job in needing
            for kernel in documents[job].missing
            if kernel.name == name
        ]
        function = ways[0].function if ways[0] and all(ways) else None
        plan.steps.append(
            KernelStep(
                kernel=name, needed_by=len(needing), unlocks=unlocks, running=running, decomposition=function
            )
        )
    return plan


def kernel_order(lacking: list[_Kernels]) -> list[str]:
    """Order the kernels so as to lower the sum, over the jobs, of how many are written before each runs."""
    demand = Counter(name for names in lacking for name in names)
    order: list[str] = []
    waiting = Counter(names for names in lacking if names)
    while waiting:
        choose = _best_first if len(waiting) <= _MOST_FOR_EXACT else _densest
        batch = choose(waiting)
        order += sorted(batch, key=lambda name: (-demand[name], name))
        waiting = _after(batch, waiting)
    return order


def _after(batch: _Kernels, waiting: Mapping[_Kernels, int]) -> Counter[_Kernels]:
    left: Counter[_Kernels] = Counter()
    for names, jobs in waiting.items():
        if names - batch:
            left[names - batch] += jobs
    return left


def _densest(waiting: Mapping[_Kernels, int]) -> _Kernels:
    """Pick the set that unlocks the most jobs for each kernel, or else that helps the others most."""

    def merit(batch: _Kernels) -> tuple[float, float]:
        unlocked = sum(jobs for names, jobs in waiting.items() if names <= batch)
        helped = sum(jobs * len(names & batch) / len(names) for names, jobs in waiting.items())
        return unlocked / len(batch), helped

    return max(sorted(waiting, key=sorted), key=merit)


def _best_first(waiting: Mapping[_Kernels, int]) -> _Kernels:
    """Pick the set with which the best of all orders begins."""

    @functools.cache
    def best(written: _Kernels) -> tuple[int, _Kernels]:
        left = _after(written, waiting)
        costs = [
            (len(batch) * left.total() + best(written | batch)[0], batch)
            for batch in sorted(left, key=sorted)
        ]
        return min(costs, key=lambda cost: cost[0], default=(0, frozenset()))

    return best(frozenset())[1]
