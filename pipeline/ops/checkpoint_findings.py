"""What the user is told about measured checkpoint plans."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..formats.catalog import dotted_name
from ..formats.checkpoint import CheckpointFigures, PlanFault
from ..formats.ops import MeasuredPlan
from ..wording import byte_size, byte_sizes, count, listing

SAVE_OPS_KEY = "variant.save_ops"
SETTINGS_KEY = "resolve_ops.checkpoint"

_FLOP_UNITS = (("PFLOP", 1e15), ("TFLOP", 1e12), ("GFLOP", 1e9), ("MFLOP", 1e6), ("kFLOP", 1e3), ("FLOP", 1))


def summary_of(figures: CheckpointFigures, dead_entries: int) -> Iterator[str]:
    """Give clauses for the save list, and one for the proposal."""
    if figures.listed is not None and figures.listed.plan is not None:
        yield f"checkpointing with save_ops {_cost(figures.listed.plan, figures)}"
    if dead_entries:
        yield f"{count(dead_entries, 'name')} in save_ops with no effect"
    proposal = figures.proposal.plan if figures.proposal else None
    if proposal is not None and figures.budget is not None:
        names = ", ".join(map(dotted_name, proposal.operators))
        budget = byte_size(figures.budget)
        yield f"to checkpoint within {budget}, save [{names}], which {_cost(proposal, figures)}"
    if proposal is not None and figures.peak is not None and proposal.fits:
        blocks = count(len(proposal.blocks or {}), "block")
        yield (
            f"for a peak within {byte_size(figures.peak)}, proposed_policy.py checkpoints {blocks}, "
            f"which {_cost(proposal, figures)}"
        )


def failures_of(figures: CheckpointFigures, saved: Collection[str]) -> Iterator[str]:
    """Name each policy that fails or does not fit. `saved` is the save list."""
    if figures.listed is not None and (fault := figures.listed.fault):
        yield f"{SAVE_OPS_KEY}: {_what(fault, 'this list')}.{_cause(fault, figures, saved)}"
    if figures.proposal is None:
        return
    key = f"{SETTINGS_KEY}.{'budget' if figures.peak is None else 'peak'}"
    proposal = figures.proposal.plan
    if fault := figures.proposal.fault:
        yield f"{key}: {_what(fault, 'the proposal')}.{_cause(fault, figures, ())}"
    elif proposal is not None and not proposal.fits and figures.budget is not None:
        kept = byte_size(proposal.bytes_kept)
        yield f"{key}: no list fits in {byte_size(figures.budget)}; the best keeps {kept}"
    elif proposal is not None and not proposal.fits and figures.peak is not None:
        yield (
            f"{key}: no plan fits in {byte_size(figures.peak)}. The lowest peak is "
            f"{byte_size(proposal.peak_bytes)} ({proposal.peak_bytes} bytes), "
            f"{proposal.peak_at}: {byte_sizes(vars(proposal.peak_split))}."
        )


def warnings_of(figures: CheckpointFigures) -> Iterator[str]:
    """Say what else a user must know before applying a plan."""
    if figures.own is not None:
        yield (
            f"the model checkpoints by itself, at {listing(figures.own_places, 3)}, and so "
            f"{_cost(figures.own, figures)}. The other plans are measured with that off: "
            "switch it off to apply one."
        )
    if figures.caches:
        yield (
            f"the blocks get the model's past_key_values as `{listing(figures.caches)}`, and a recompute "
            "would fill it twice. The plans leave it out, as proposed_policy.py and transformers' own "
            "checkpointing do. With checkpoint_policy.py, pass None for it or set use_cache=False."
        )
    if figures.full.gradients_equal is False:
        yield f"checkpointing changes this model's gradients even with nothing saved: {_plain_cause(figures)}"
    if figures.is_noisy:
        yield "two equal runs give other gradients, so gradients are compared only within that noise"
    plans = [trial.plan for trial in (figures.listed, figures.proposal) if trial and trial.plan] or [
        figures.full
    ]
    if twice := sorted({name for plan in plans for name in plan.updated_twice or ()}):
        yield f"a recompute updates {listing(twice, 6)} a second time in each step"
    if figures.uncounted:
        yield (
            f"{listing(map(dotted_name, figures.uncounted))} can be recomputed, with no FLOP formula, so the "
            "figures are too low. Give one with torch.utils.flop_counter.register_flop_formula."
        )
    if figures.budget is not None and figures.none.bytes_kept <= figures.budget:
        yield f"{SETTINGS_KEY}.budget: the blocks fit in {byte_size(figures.budget)} without checkpointing"
    if figures.peak is not None and figures.none.peak_bytes <= figures.peak:
        yield f"{SETTINGS_KEY}.peak: a step fits in {byte_size(figures.peak)} without checkpointing"


def changed_later(arguments: Collection[str]) -> str:
    """Say that a recompute would not get these arguments as the forward pass did."""
    return f"the model changes {listing(arguments, 3)} after passing it, so a recompute gets another value"


def _plain_cause(figures: CheckpointFigures) -> str:
    if figures.changed_arguments:
        return changed_later(figures.changed_arguments)
    names = listing(figures.full.updated_twice or (), 3)
    return f"its blocks keep state between calls{names and f', in {names}'}"


def _what(fault: PlanFault, policy: str) -> str:
    when = " on the first step of a new model" if fault.on_first_step else ""
    if fault.error is not None:
        return f"training fails under {policy}{when}: {fault.error}"
    names = listing(fault.gradients, 3)
    return f"gradients under {policy} differ from those without checkpointing{when}, for {names}"


def _cause(fault: PlanFault, figures: CheckpointFigures, saved: Collection[str]) -> str:
    culprits = [operator.name for operator in figures.seen if operator.overwritten and operator.name in saved]
    if culprits:
        return f" Remove {listing(map(dotted_name, culprits))}, whose output is changed in place."
    if figures.full.gradients_equal is False:
        return f" Plain checkpointing changes them too: {_plain_cause(figures)}."
    for path, difference in figures.unsteady.items():
        return (
            f" The block {path} {difference}. A selective policy needs the same calls each time: "
            f"checkpoint that block with no context_fn, as {SETTINGS_KEY}.peak does."
        )
    if fault.error is None:
        return " The usual cause is a saved operator that draws random numbers, or that works in place."
    return ""


def _cost(plan: MeasuredPlan, figures: CheckpointFigures) -> str:
    """Say what a plan needs and recomputes, each beside the most that any plan does."""
    none = figures.none
    text = (
        f"peaks at {byte_size(plan.peak_bytes)} of {byte_size(none.peak_bytes)}, "
        f"keeps {byte_size(plan.bytes_kept)} of {byte_size(none.bytes_kept)} of activations"
    )
    most = figures.full.flops_recomputed
    for unit, size in _FLOP_UNITS:
        if most >= size:
            return f"{text} and recomputes {plan.flops_recomputed / size:.3g} of {most / size:.3g} {unit}"
    return text
