"""`backend.json` and `backend_plan.json`: the kernels that a back end lacks, and their order."""

from __future__ import annotations

from collections.abc import Mapping

from ...formats.backend import BackendDocument, BackendPlan, BackendPlanDocument, MissingKernel
from ...wording import count, listing
from ..changes import FactChanges, Facts, by_side, compare_facts, not_compared
from ..folders import Run
from ..html.markup import Content, tag
from ..html.page import Section
from ..html.plot import Scale, curves
from ..html.widgets import badge, code_list, folded, note, row, searchable, table
from ..phrases import calls, frame_place

_TITLE = "Back end"


def section(run: Run) -> Section | None:
    """List each missing kernel, with who needs it and the ways out."""
    document = run.backend
    if document is None:
        return None
    asked = count(len(document.used) + len(document.missing), "kernel")
    body: list[Content] = [
        note(
            f"In {' and '.join(document.modes)}, the dispatcher asks the device for {asked}. ",
            tag("code", document.backend),
            f" lacks {len(document.missing) or 'none'}.",
        )
    ]
    if document.missing:
        grid = table(
            "kernels.cards", ["Missing kernel", "Needed by", "Ways out"], map(_row, document.missing)
        )
        body.append(searchable(grid, "kernels", "Search by name, dtype, file or patch"))
    lists = {"that it has": document.used, "in its list that this torch lacks": document.unknown}
    panels = [
        folded(f"{len(names):,} {text}", code_list(names, shown=20)) for text, names in lists.items() if names
    ]
    return Section(_TITLE, [*body, tag("div.panels", panels)], len(document.missing))


def _row(kernel: MissingKernel) -> Content:
    name = [tag("code", kernel.name), tag("div.note", kernel.schema)]
    places = [[frame_place(place), tag("div.note", place.source)] for place in kernel.places]
    needed_by = [
        tag("div", calls(kernel.calls, kernel.dtypes, kernel.modes)),
        [tag("div", tag("i.patch", "patch"), " ", patch) for patch in kernel.patches],
        code_list(places, shown=2),
    ]
    return row(name, needed_by, kernel.advice)


def diff(a: Run, b: Run) -> FactChanges:
    """Compare the kernels that are missing."""
    if a.backend is None or b.backend is None:
        sides = (("A", a.backend), ("B", b.backend))
        return not_compared(by_side({side: "no back end was checked" for side, found in sides if not found}))
    return compare_facts(_facts(a.backend), _facts(b.backend), ignored="places")


def _facts(document: BackendDocument) -> Facts:
    return {
        kernel.name: {
            "schema": kernel.schema,
            "modes": kernel.modes,
            "dtypes": kernel.dtypes,
            "places": [frame_place(place) for place in kernel.places],
            "patches": kernel.patches,
            "advice": kernel.advice,
        }
        for kernel in document.missing
    }


def plan_section(document: BackendPlanDocument | None, names: Mapping[str, Content]) -> Section | None:
    """Plot the jobs that run against the kernels written, beside the order of those."""
    if document is None:
        return None
    body = [_plan(plan, names) for plan in document.plans]
    if document.not_checked:
        body.append(note(f"Not checked: {listing(document.not_checked, 20)}."))
    return Section(_TITLE, body, sum(len(plan.steps) for plan in document.plans))


def _plan(plan: BackendPlan, names: Mapping[str, Content]) -> Content:
    today = code_list([names.get(job, job) for job in plan.running], shown=10)
    running = count(len(plan.running), "job")
    parts: list[Content] = [
        tag("h3", plan.backend),
        tag("div.panels", folded(f"Runs today: {running}", today)),
    ]
    if not plan.steps:
        return parts
    points = [(0, len(plan.running)), *((number, step.running) for number, step in enumerate(plan.steps, 1))]
    figure = curves({"list": points}, Scale("kernels written", str), Scale("jobs that run", str))
    rows = [
        row(
            str(number),
            [
                tag("code", step.kernel),
                step.decomposition and [" ", badge("decomposes", "info", step.decomposition)],
            ],
            f"{step.needed_by:,}",
            code_list([names.get(job, job) for job in step.unlocks]),
            f"{step.running:,}",
        )
        for number, step in enumerate(plan.steps, 1)
    ]
    grid = table("plan", ["Order", "Kernel", "Jobs that lack it", "Unlocks", "Running"], rows)
    return [*parts, tag("figure", figure), searchable(grid, "kernels", "Search by kernel or job")]
