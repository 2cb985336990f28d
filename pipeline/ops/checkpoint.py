"""What to measure about activation checkpointing, and what the figures mean for the user."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from ..formats.checkpoint import CheckpointFigures, CheckpointSpec, PlanTrial
from ..formats.ops import (
    CheckpointPlan,
    CheckpointSection,
    MeasuredSection,
    SavedOperator,
    UnseenEntry,
)
from ..wording import count
from .checkpoint_findings import SETTINGS_KEY, failures_of, summary_of, warnings_of
from .dead_entries import DeadEntry, find_dead_entries
from .resolution import Resolution
from .uses import declared_uses


@dataclass
class CheckpointReview:
    """The `checkpoint` section of `ops.json`, with what the user is told about it."""

    section: CheckpointSection
    summary: list[str] = field(default_factory=list)
    """Clauses for a one-line summary."""
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def checkpoint_spec(saved: Resolution, policy: str, modules: Sequence[str]) -> CheckpointSpec:
    """Say what the probe must measure for a save list and its policy's text."""
    return CheckpointSpec(
        modules=list(modules),
        policy=policy,
        entries=[[operator.name for operator in match.operators] for match in saved.matches],
    )


def review_unmeasured(saved: Resolution, reason: str, *, required: bool) -> CheckpointReview:
    """Record a save list that has no figures, and why. If they are `required`, that is a failure."""
    save_ops = _saved_operators(saved)
    review = CheckpointReview(CheckpointSection(save_ops=save_ops, measured=False, reason=reason))
    if save_ops:
        review.summary.append(
            f"checkpointing with save_ops ({count(len(save_ops), 'operator')}) not measured"
        )
    if required:
        review.failures.append(f"{SETTINGS_KEY} needs a measurement, but {reason}")
    return review


def review_figures(
    saved: Resolution,
    blocks: list[str],
    figures: CheckpointFigures,
    called: Collection[str],
    *,
    fail_on_dead: bool,
) -> CheckpointReview:
    """Judge the measured plans, and find the dead entries. `called` is what the whole model calls."""
    costliest_first = sorted(figures.seen, key=lambda operator: (-operator.flops, -operator.bytes))
    seen = [operator.name for operator in costliest_first]
    dead = find_dead_entries(saved.matches, seen, figures.relatives, called)
    review = CheckpointReview(_section(_saved_operators(saved), blocks, figures, dead))
    review.summary += summary_of(figures, len(dead))
    review.failures += failures_of(figures, {operator.name for operator in review.section.save_ops})
    review.warnings += warnings_of(figures)
    if fail_on_dead:
        review.failures += map(str, dead)
    else:
        review.warnings += map(str, dead)
    return review


def _saved_operators(saved: Resolution) -> list[SavedOperator]:
    return [SavedOperator(name=use.name, origins=use.origins) for use in declared_uses(saved)]


def _section(
    save_ops: list[SavedOperator], blocks: list[str], figures: CheckpointFigures, dead: list[DeadEntry]
) -> MeasuredSection:
    plans: dict[str, CheckpointPlan] = {"none": figures.none, "full": figures.full}
    if figures.own is not None:
        plans["own"] = figures.own
    if figures.listed is not None:
        plans["list"] = _stored(figures.listed, [operator.name for operator in save_ops])
    if figures.proposal is not None:
        plans["proposal"] = _stored(figures.proposal, [])
    unseen = [
        UnseenEntry(
            entry=found.entry.text, origin=found.entry.place, reason=found.reason, instead=found.instead
        )
        for found in dead
    ]
    return MeasuredSection(
        save_ops=save_ops,
        measured=True,
        blocks=blocks,
        example=figures.example,
        step_flops=figures.step_flops,
        budget=figures.budget,
        peak=figures.peak,
        plans=plans,
        peak_frontier=figures.peak_frontier,
        frontier=figures.frontier,
        seen=figures.seen,
        dead=unseen,
    )


def _stored(trial: PlanTrial, operators: list[str]) -> CheckpointPlan:
    if trial.plan is not None:
        return trial.plan
    return CheckpointPlan(operators=operators, error=trial.fault.error if trial.fault else None)
