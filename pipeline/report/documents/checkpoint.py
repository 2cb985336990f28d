"""The `checkpoint` part of `ops.json`: each plan's peak, and what it keeps and recomputes."""

from __future__ import annotations

from collections.abc import Callable

from markupsafe import Markup

from ...formats.ops import CheckpointPlan, CheckpointSection
from ...wording import byte_size, byte_sizes, listing
from ..changes import FactChanges, Facts, by_side, caveat, compare_facts, not_compared, why_absent
from ..folders import Run
from ..html.markup import Content, tag
from ..html.page import Section
from ..html.plot import PlotPoint, Scale, curves, marker, plot
from ..html.widgets import badge, code_list, note, row, table
from ..phrases import PLAN_NAMES, flops, fold_modules

_TITLE = "Checkpointing"


def section(run: Run) -> Section | None:
    """Give a table of the plans, and plot their memory over a step and against recompute."""
    if run.ops is None:
        return None
    study = run.ops.checkpoint
    if not study.plans:
        return _unmeasured(study)
    blocks = tag("code", listing(fold_modules(study.blocks or [])))
    rows = [_row(name, plan) for name, plan in study.plans.items()]
    figures = [_peak_figure(study), _step_figure(study), _kept_figure(study)]
    body = [
        note("One training step on one rank. The blocks are ", blocks, "."),
        tag("div.beside", figures),
        table("plans", ["Plan", "Peak", "Keeps", "Recomputes"], rows),
    ]
    return Section(_TITLE, body)


def _points(study: CheckpointSection, size: Callable[[CheckpointPlan], int | None]) -> dict[str, PlotPoint]:
    points = {}
    for name, plan in (study.plans or {}).items():
        if (needed := size(plan)) is not None and plan.flops_recomputed is not None:
            points[name] = PlotPoint(needed, plan.flops_recomputed, PLAN_NAMES.get(name, name))
    return points


def _figure(drawing: Markup, caption: str) -> Markup:
    return tag("figure", drawing, tag("figcaption.note", caption))


def _peak_figure(study: CheckpointSection) -> Content:
    points = _points(study, lambda plan: plan.peak_bytes)
    if not points:
        return None
    frontier = [
        PlotPoint(point.peak_bytes, point.flops_recomputed, "predicted")
        for point in study.peak_frontier or []
    ]
    caption = "Lower and further left is better."
    if frontier:
        caption += " Rings are predicted: the best plan for each peak."
    return _figure(plot(points, frontier, study.peak, "peak of a step"), caption)


def _step_figure(study: CheckpointSection) -> Content:
    lines = {}
    for name, plan in (study.plans or {}).items():
        if plan.memory:
            lines[name] = list(enumerate([*plan.memory, plan.memory[-1]]))
    if not lines:
        return None
    drawing = curves(lines, Scale("the step", lambda share: f"{share:g}%"), Scale("memory", byte_size))
    return _figure(
        drawing, "Forward, backward and update, in the plans' colours. Each block is equally wide."
    )


def _kept_figure(study: CheckpointSection) -> Content:
    if study.peak is not None:
        return None
    frontier = [
        PlotPoint(point.bytes_kept, point.flops_recomputed, f"save {listing(point.operators) or 'nothing'}")
        for point in study.frontier or []
    ]
    points = _points(study, lambda plan: plan.bytes_kept)
    drawing = plot(points, frontier, study.budget, "memory kept for the backward pass")
    return _figure(drawing, "Solid marks are measured. Rings are predicted: the best list for each size.")


def diff(a: Run, b: Run) -> FactChanges:
    """Compare the operators to save, the blocks, and each plan's figures."""
    if not (a.ops and b.ops):
        return not_compared(why_absent("resolve_ops", a, b, a.ops, b.ops))
    studies = {"A": a.ops.checkpoint, "B": b.ops.checkpoint}
    reasons = by_side({side: study.reason for side, study in studies.items() if study.reason is not None})
    # A run of an earlier release has no peaks, which is no change.
    with_peaks = all(
        any(plan.peak_bytes for plan in study.plans.values()) for study in studies.values() if study.plans
    )
    before, after = (_facts(study, with_peaks) for study in studies.values())
    return compare_facts(before, after, caveat("not measured", reasons))


def _facts(study: CheckpointSection, with_peaks: bool) -> Facts:
    facts: Facts = {"save_ops": [operator.name for operator in study.save_ops]}
    if study.blocks is not None:
        facts["blocks"] = fold_modules(study.blocks)
    for name, plan in (study.plans or {}).items():
        # The operators of the other plans are none, or those of `save_ops`.
        facts[name] = {"operators": plan.operators} if name == "proposal" else {}
        if plan.error is not None:
            facts[name]["error"] = plan.error
        else:
            facts[name].update(
                bytes_kept=plan.bytes_kept,
                flops_recomputed=plan.flops_recomputed,
                gradients_equal=plan.gradients_equal,
            )
        if with_peaks and plan.peak_bytes is not None:
            facts[name]["peak_bytes"] = plan.peak_bytes
        if with_peaks and plan.blocks is not None:
            facts[name]["blocks"] = [f"{path}: {saved}" for path, saved in plan.blocks.items()]
    return facts


def _unmeasured(study: CheckpointSection) -> Section | None:
    if not study.save_ops:
        return None
    reason = note(f"The save list is not measured: {study.reason or 'no reason is recorded'}.")
    return Section(_TITLE, [reason, code_list([operator.name for operator in study.save_ops], shown=10)])


def _row(name: str, plan: CheckpointPlan) -> Markup:
    swatch = tag("svg.swatch", marker(name, 8, 8), viewBox="0 0 16 16", aria_hidden="true")
    about: list[Content] = [swatch, PLAN_NAMES.get(name, name)]
    if plan.gradients_equal is False:
        about += [" ", badge("gradients differ", "bad")]
    if plan.blocks is not None:
        about.append(note(f"checkpoints {listing(fold_modules(list(plan.blocks))) or 'no block'}"))
    if plan.operators:
        about.append(code_list(plan.operators, shown=2))
    if plan.bytes_kept is None or plan.flops_recomputed is None:
        return row([about, tag("div.caution", plan.error)], badge("fails", "bad"), None, None)
    peak: list[Content] = []
    if plan.peak_bytes is not None and plan.peak_split is not None:
        peak = [byte_size(plan.peak_bytes), note(f"{plan.peak_at}: {byte_sizes(vars(plan.peak_split))}")]
    recomputes: list[Content] = [flops(plan.flops_recomputed)]
    if plan.without_formula:
        recomputes += [note("and, with no formula:"), code_list(plan.without_formula, shown=1)]
    return row(about, peak, byte_size(plan.bytes_kept), recomputes)
