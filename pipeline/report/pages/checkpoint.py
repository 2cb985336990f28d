"""What each checkpointing plan keeps and recomputes."""

from __future__ import annotations

from markupsafe import Markup

from ...wording import byte_size, listing
from ..formats import Checkpoint, Plan
from ..phrases import PLAN_NAMES, flops, fold_modules
from .document import Section
from .markup import Content, tag
from .plot import Point, marker, plot
from .widgets import badge, code_list, note, row, table

_TITLE = "Checkpointing"


def checkpoint_section(study: Checkpoint) -> Section | None:
    plans = study.get("plans")
    if not plans:
        saved = [each["name"] for each in study["save_ops"]]
        reason = note(f"The save list is not measured: {study.get('reason', 'no reason is recorded')}.")
        return Section(_TITLE, [reason, code_list(saved, shown=10)]) if saved else None
    points = {
        name: Point(plan["bytes_kept"], plan["flops_recomputed"], PLAN_NAMES.get(name, name))
        for name, plan in plans.items()
        if "bytes_kept" in plan and "flops_recomputed" in plan
    }
    frontier = [
        Point(each["bytes_kept"], each["flops_recomputed"], f"save {listing(each['operators']) or 'nothing'}")
        for each in study.get("frontier", [])
    ]
    rows = [_row(name, plan, points.get(name)) for name, plan in plans.items()]
    figure = tag(
        "figure",
        plot(points, frontier, study.get("budget")),
        tag("figcaption.note", "Solid marks are measured. Rings are predicted: the best list for each size."),
    )
    blocks = listing(fold_modules(study.get("blocks", [])))
    body = [
        note(
            "One training step, with ",
            tag("code", blocks),
            " checkpointed. Lower and further left is better.",
        ),
        tag("div.beside", figure, table("plans", ["Plan", "Keeps", "Recomputes"], rows)),
    ]
    return Section(_TITLE, body)


def _row(name: str, plan: Plan, point: Point | None) -> Markup:
    swatch = tag("svg.swatch", marker(name, 8, 8), viewBox="0 0 16 16", aria_hidden="true")
    about: list[Content] = [swatch, PLAN_NAMES.get(name, name)]
    if plan.get("gradients_equal") is False:
        about += [" ", badge("gradients differ", "bad")]
    if operators := plan.get("operators"):
        about.append(code_list(operators, shown=2))
    if point is None:
        return row([about, tag("div.caution", plan.get("error"))], badge("fails", "bad"), None)
    return row(about, byte_size(point.bytes_kept), flops(point.flops_recomputed))
