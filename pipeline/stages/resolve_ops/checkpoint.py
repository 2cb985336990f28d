"""Turn the `checkpoint` settings into a question for the probe, and its answer into a review."""

from __future__ import annotations

from ... import ops
from ...errors import InputError, Problem
from ...formats.checkpoint import CheckpointSpec, CheckpointStudy
from ...formats.trace import TraceAnswer
from ...ops.checkpoint import (
    CheckpointReview,
    checkpoint_spec,
    review_figures,
    review_unmeasured,
)
from ...ops.checkpoint_findings import SAVE_OPS_KEY, SETTINGS_KEY, changed_later
from ...wording import listing
from .schema import CheckpointSettings


def spec_for(settings: CheckpointSettings, saved: ops.Resolution, policy: str) -> CheckpointSpec | None:
    """Say what the probe must measure, or `None` if there is nothing to measure."""
    if settings.budget is not None and settings.peak is not None:
        fix = "`peak` limits a whole step, and `budget` what the blocks keep. Set one of them to null."
        raise InputError(Problem(f"{SETTINGS_KEY}: `budget` and `peak` are both given", fix=fix))
    spec = checkpoint_spec(saved, policy, settings.modules)
    if settings.budget is not None:
        spec.budget = ops.parse_budget(settings.budget, f"{SETTINGS_KEY}.budget")
    if settings.peak is not None:
        spec.peak = ops.parse_budget(settings.peak, f"{SETTINGS_KEY}.peak")
    if not settings.measure or not _asks_for_figures(settings, saved):
        return None
    return spec


def review_checkpointing(
    settings: CheckpointSettings,
    saved: ops.Resolution,
    trace: TraceAnswer | None,
    study: CheckpointStudy | None,
) -> CheckpointReview:
    """Judge what the probe measured, or say why it measured nothing."""
    has_budget = settings.budget is not None or settings.peak is not None
    required = has_budget or (settings.fail_on_dead and bool(saved.matches))
    if trace is None or study is None:
        return review_unmeasured(saved, _why_not_measured(settings, saved), required=required)
    if study.figures is not None:
        called = {use.name for use in trace.operators}
        review = review_figures(
            saved, study.blocks, study.figures, called, fail_on_dead=settings.fail_on_dead
        )
        review.section.rank = study.rank
        return review
    where = "" if study.rank is None else f" on rank {study.rank}"
    reason = f"{listing(study.blocks, 3)} cannot be checkpointed{where}: {study.error}"
    if study.changed_arguments:
        reason += f"; {changed_later(study.changed_arguments)}"
    review = review_unmeasured(saved, reason, required=required)
    if required:
        return review
    fix = f"Choose others in {SETTINGS_KEY}.modules."
    if study.list_fails:
        review.failures.append(f"{SAVE_OPS_KEY}: training fails under this list, since {reason}. {fix}")
    else:
        review.warnings.append(f"checkpointing is not measured: {reason}. {fix}")
    return review


def _asks_for_figures(settings: CheckpointSettings, saved: ops.Resolution) -> bool:
    return bool(saved.matches or settings.budget or settings.peak or settings.modules)


def _why_not_measured(settings: CheckpointSettings, saved: ops.Resolution) -> str:
    if not settings.measure:
        return f"{SETTINGS_KEY}.measure is false"
    if _asks_for_figures(settings, saved):
        return "the variant has no model"
    return "there is no save list and no budget"
