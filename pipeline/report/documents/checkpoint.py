"""The `checkpoint` part of `ops.json`: what each plan keeps and recomputes."""

from __future__ import annotations

from markupsafe import Markup

from ...formats.ops import CheckpointPlan, CheckpointSection
from ...wording import byte_size, listing
from ..changes import FactChanges, Facts, by_side, caveat, compare_facts, not_compared, why_absent
from ..folders import Run
from ..html.markup import Content, tag
from ..html.page import Section
from ..html.plot import PlotPoint, marker, plot
from ..html.widgets import badge, code_list, note, row, table
from ..phrases import PLAN_NAMES, flops, fold_modules

_TITLE = "Checkpointing"


def section(run: Run) -> Section | None:
    """Plot memory against recompute, beside a table of the plans."""
    if run.ops is None:
        return None
    study = run.ops.checkpoint
    if not study.plans:
        return _unmeasured(study)
    points = {}
    for name, plan in study.plans.items():
        if plan.bytes_kept is not None and plan.flops_recomputed is not None:
            points[name] = PlotPoint(plan.bytes_kept, plan.flops_recomputed, PLAN_NAMES.get(name, name))
    frontier = [
        PlotPoint(point.bytes_kept, point.flops_recomputed, f"save {listing(point.operators) or 'nothing'}")
        for point in study.frontier or []
    ]
    rows = [_row(name, plan, points.get(name)) for name, plan in study.plans.items()]
    figure = tag(
        "figure",
        plot(points, frontier, study.budget),
        tag("figcaption.note", "Solid marks are measured. Rings are predicted: the best list for each size."),
    )
    blocks = tag("code", listing(fold_modules(study.blocks or [])))
    body = [
        note("One training step, with ", blocks, " checkpointed. Lower and further left is better."),
        tag("div.beside", figure, table("plans", ["Plan", "Keeps", "Recomputes"], rows)),
    ]
    return Section(_TITLE, body)


def diff(a: Run, b: Run) -> FactChanges:
    """Compare the operators to save, the blocks, and each plan's figures."""
    if not (a.ops and b.ops):
        return not_compared(why_absent("resolve_ops", a, b, a.ops, b.ops))
    studies = {"A": a.ops.checkpoint, "B": b.ops.checkpoint}
    reasons = by_side({side: study.reason for side, study in studies.items() if study.reason is not None})
    return compare_facts(_facts(a.ops.checkpoint), _facts(b.ops.checkpoint), caveat("not measured", reasons))


def _facts(study: CheckpointSection) -> Facts:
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
    return facts


def _unmeasured(study: CheckpointSection) -> Section | None:
    if not study.save_ops:
        return None
    reason = note(f"The save list is not measured: {study.reason or 'no reason is recorded'}.")
    return Section(_TITLE, [reason, code_list([operator.name for operator in study.save_ops], shown=10)])


def _row(name: str, plan: CheckpointPlan, point: PlotPoint | None) -> Markup:
    swatch = tag("svg.swatch", marker(name, 8, 8), viewBox="0 0 16 16", aria_hidden="true")
    about: list[Content] = [swatch, PLAN_NAMES.get(name, name)]
    if plan.gradients_equal is False:
        about += [" ", badge("gradients differ", "bad")]
    if plan.operators:
        about.append(code_list(plan.operators, shown=2))
    if point is None:
        return row([about, tag("div.caution", plan.error)], badge("fails", "bad"), None)
    return row(about, byte_size(point.bytes_kept), flops(point.flops_recomputed))
