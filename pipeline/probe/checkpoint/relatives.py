"""Find what the policy sees in place of the operators that it does not see."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Collection, Iterator

from ...formats.checkpoint import OperatorRelatives
from .. import model
from ..profiler.calls import OperatorCall, record
from .blocks import lies_in
from .measurement import AppliedPlan, PassMeasurement, StepRunner


def find_relatives(runner: StepRunner, seen: Collection[str]) -> dict[str, OperatorRelatives]:
    """For each operator that the blocks call unseen, find the seen ones that it becomes or runs inside."""
    becomes: dict[str, set[str]] = defaultdict(set)
    inside: dict[str, set[str]] = defaultdict(set)
    for call in _forward_calls(runner):
        seen_around = [name for name in call.inside if name in seen]
        if seen_around:
            inside[call.name].add(seen_around[0])
        elif call.name in seen:
            for name in call.inside:
                becomes[name].add(call.name)
    return {
        name: OperatorRelatives(becomes=sorted(becomes[name]), inside=sorted(inside[name]))
        for name in sorted({*becomes, *inside})
    }


def _forward_calls(runner: StepRunner) -> Iterator[OperatorCall]:
    built = runner.built
    for example in built.examples:
        model.enter_mode(built, "training")
        work = functools.partial(example.call, built.module)
        # Under a dispatch mode, as under the policy, torch takes other paths to its kernels.
        with runner.metered(AppliedPlan(), example, PassMeasurement()):
            calls = record(work, built.module, fake=built.placement.fake)
        for call in calls:
            if any(lies_in(call.caller.module, block) for block in runner.blocks):
                yield call
