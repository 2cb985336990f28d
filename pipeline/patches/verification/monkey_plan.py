"""Turn patches into a plan for the probe, which applies them as monkey patches."""

from __future__ import annotations

import dataclasses

from ... import patches
from ...errors import KilnError
from ...formats.monkey import MonkeyCondition, MonkeyPatch, MonkeyPlan
from ..drift.report import drift_problems
from ..patch import Patch
from ..patch_set import PatchSet
from ..planner.plan import Plan
from ..results import Baked


def monkey_patch(patch: Patch) -> MonkeyPatch:
    """Give a manifest's record as the probe takes it, with nothing that the source says about it."""
    when = None
    if patch.when:
        when = MonkeyCondition(text=patch.when.text, imports=list(patch.when.imports), given=patch.when.given)
    return MonkeyPatch(target=patch.target, patch=patch.patch, kind=patch.kind, when=when, force=patch.force)


def monkey_plan(plan: Plan, baked: Baked | None = None) -> MonkeyPlan:
    """Give a plan's patches, each with its definition in the source, less those that failed to bake."""
    baked = baked or Baked()
    failed = {failure.number for failure in baked.failures}
    retired = {number for number, record in enumerate(baked.records) if record.retired}
    resolved = [
        dataclasses.replace(
            monkey_patch(step.patch),
            number=step.number,
            definition=(step.target.module, step.target.qualname),
            home=step.code.module,
            retired=step.number in retired,
        )
        for step in plan.steps
        if step.number not in failed
    ]
    return MonkeyPlan(flags=dict(plan.flags), flags_from=plan.flags_from, patches=resolved)


def monkey_plan_before_bake(patch_set: PatchSet, *, skip_failures: bool) -> MonkeyPlan:
    """Give the patches that a bake will take. One that it will refuse is an error, unless `skip_failures`."""
    plan = patch_set.plan()
    if not (skip_failures or plan.failures or plan.inactive):
        return monkey_plan(plan)
    # Only baking shows some failures, and which of the inactive patches an adaptor registers.
    # The package loads the baker at this first use, which most runs are spared.
    baked = patches.bake(plan)
    if baked.failures and not skip_failures:
        raise KilnError(*(failure.problem for failure in baked.failures), *drift_problems(patch_set))
    return monkey_plan(plan, baked)
