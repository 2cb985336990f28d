"""Turn patches into a plan for the probe, which applies them as monkey patches."""

from __future__ import annotations

from ... import patches
from ...errors import KilnError
from ...formats.monkey import MonkeyCondition, MonkeyEdit, MonkeyPatch, MonkeyPlan
from ..drift.report import drift_problems
from ..patch import Patch
from ..patch_set import PatchSet
from ..planner.plan import Plan
from ..results import Baked


def monkey_patch(patch: Patch, number: int | None = None) -> MonkeyPatch:
    """Give a manifest's record as the probe takes it, with nothing that the source says about it."""
    when = None
    if patch.when:
        when = MonkeyCondition(text=patch.when.text, imports=list(patch.when.imports), given=patch.when.given)
    return MonkeyPatch(
        target=patch.target,
        patch=patch.patch,
        kind=patch.kind,
        when=when,
        force=patch.force,
        local=patch.local,
        imported=patch.imported,
        number=number,
        edits=[MonkeyEdit(old=edit.old, new=edit.new) for edit in patch.edits],
        imports=list(patch.imports),
    )


def monkey_plan(plan: Plan, baked: Baked | None = None) -> MonkeyPlan:
    """Give a plan's patches, less those that failed to bake."""
    failed = {failure.number for failure in (baked or Baked()).failures}
    records = [monkey_patch(step.patch, step.number) for step in plan.steps if step.number not in failed]
    records += [monkey_patch(edit.patch, edit.number) for edit in plan.edits]
    return MonkeyPlan(
        flags=dict(plan.flags), flags_from=plan.flags_from, assume=dict(plan.assume), patches=records
    )


def monkey_plan_before_bake(patch_set: PatchSet, *, skip_failures: bool) -> MonkeyPlan:
    """Give the patches that a bake will take. One that it will refuse is an error, unless `skip_failures`."""
    plan = patch_set.plan()
    if not (skip_failures or plan.failures):
        return monkey_plan(plan)
    # Only baking shows some failures. The package loads the baker at this first use.
    baked = patches.bake(plan)
    if baked.failures and not skip_failures:
        raise KilnError(*(failure.problem for failure in baked.failures), *drift_problems(patch_set))
    return monkey_plan(plan, baked)
