"""What to measure about activation checkpointing, and what the figures mean for the user."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from ..formats.catalog import dotted_name
from ..formats.checkpoint import CheckpointFigures, CheckpointSpec
from ..formats.ops import (
    CheckpointPlan,
    CheckpointSection,
    MeasuredPlan,
    MeasuredSection,
    SavedOperator,
    UnseenEntry,
)
from ..wording import byte_size, count, listing
from .budget import Budget
from .dead_entries import DeadEntry, find_dead_entries
from .resolution import Resolution
from .uses import declared_uses

SAVE_OPS_KEY = "variant.save_ops"
SETTINGS_KEY = "resolve_ops.checkpoint"

_FLOP_UNITS = (("PFLOP", 1e15), ("TFLOP", 1e12), ("GFLOP", 1e9), ("MFLOP", 1e6), ("kFLOP", 1e3), ("FLOP", 1))


@dataclass
class CheckpointReview:
    """The `checkpoint` section of `ops.json`, with what the user is told about it."""

    section: CheckpointSection
    summary: list[str] = field(default_factory=list)
    """Clauses for a one-line summary."""
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def checkpoint_spec(saved: Resolution, policy: str, modules: Sequence[str], budget: Budget) -> CheckpointSpec:
    """Say what the probe must measure for a save list, its policy's text and a budget."""
    return CheckpointSpec(
        modules=list(modules),
        policy=policy,
        entries=[[operator.name for operator in match.operators] for match in saved.matches],
        budget_bytes=budget.bytes,
        budget_share=budget.share,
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
    _judge_list(review, figures)
    if figures.full.gradients_equal is False:
        review.warnings.append(
            "checkpointing changes this model's gradients even with nothing saved: "
            "its blocks keep state between calls, or are not deterministic"
        )
    if dead:
        review.summary.append(f"{count(len(dead), 'name')} in save_ops with no effect")
    if fail_on_dead:
        review.failures += map(str, dead)
    else:
        review.warnings += map(str, dead)
    _judge_proposal(review, figures)
    return review


def _saved_operators(saved: Resolution) -> list[SavedOperator]:
    return [SavedOperator(name=use.name, origins=use.origins) for use in declared_uses(saved)]


def _section(
    save_ops: list[SavedOperator], blocks: list[str], figures: CheckpointFigures, dead: list[DeadEntry]
) -> MeasuredSection:
    plans: dict[str, CheckpointPlan] = {"none": figures.none, "full": figures.full}
    if figures.listed is not None:
        plans["list"] = figures.listed
    elif figures.listed_error is not None:
        names = [operator.name for operator in save_ops]
        plans["list"] = CheckpointPlan(operators=names, error=figures.listed_error)
    if figures.proposal is not None:
        plans["proposal"] = figures.proposal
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
        plans=plans,
        frontier=figures.frontier,
        seen=figures.seen,
        dead=unseen,
    )


def _judge_list(review: CheckpointReview, figures: CheckpointFigures) -> None:
    saved = {operator.name for operator in review.section.save_ops}
    culprits = [operator.name for operator in figures.seen if operator.overwritten and operator.name in saved]
    fix = ""
    if culprits:
        fix = f" Remove {listing(map(dotted_name, culprits))}, whose output is changed in place."
    if figures.listed_error is not None:
        review.failures.append(
            f"{SAVE_OPS_KEY}: training fails under this list: {figures.listed_error}.{fix}"
        )
    if figures.listed is None:
        return
    review.summary.append(f"checkpointing with save_ops {_cost(figures.listed, figures)}")
    if figures.listed.gradients_equal is False and figures.full.gradients_equal:
        fix = fix or " The usual cause is a saved operator that draws random numbers, or that works in place."
        review.failures.append(
            f"{SAVE_OPS_KEY}: gradients under this list differ from those without checkpointing.{fix}"
        )


def _judge_proposal(review: CheckpointReview, figures: CheckpointFigures) -> None:
    proposal = figures.proposal
    if proposal is None or figures.budget is None:
        return
    budget = byte_size(figures.budget)
    names = ", ".join(map(dotted_name, proposal.operators))
    review.summary.append(f"to checkpoint within {budget}, save [{names}], which {_cost(proposal, figures)}")
    if not proposal.fits:
        kept = byte_size(proposal.bytes_kept)
        review.failures.append(f"{SETTINGS_KEY}.budget: no list fits in {budget}; the best keeps {kept}")
    elif figures.none.bytes_kept <= figures.budget:
        review.warnings.append(f"{SETTINGS_KEY}.budget: the blocks fit in {budget} without checkpointing")


def _cost(plan: MeasuredPlan, figures: CheckpointFigures) -> str:
    """Say what a plan keeps and recomputes, each beside the most that any plan does."""
    text = f"keeps {byte_size(plan.bytes_kept)} of {byte_size(figures.none.bytes_kept)} of activations"
    most = figures.full.flops_recomputed
    for unit, size in _FLOP_UNITS:
        if most >= size:
            return f"{text} and recomputes {plan.flops_recomputed / size:.3g} of {most / size:.3g} {unit}"
    return text
