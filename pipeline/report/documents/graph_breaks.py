"""`graph_breaks.json`: the model's graph breaks, with torch's hints, and its recompiles."""

from __future__ import annotations

from markupsafe import Markup

from ...formats.graph_breaks import BreakReason, GraphBreak, GraphBreaksDocument, Recompile, without_values
from ..changes import FactChanges, Facts, by_side, caveat, compare_facts, not_compared, numbered, why_absent
from ..folders import Run
from ..html.markup import Content, tag
from ..html.page import Section
from ..html.widgets import badge, code_list, folded, note, row, table, with_code
from ..phrases import frame_place


def section(run: Run) -> Section | None:
    """Make a card for each break, if a model was traced."""
    document = run.breaks
    if document is None or not document.modes:
        return None
    body: list[Content] = [_card(graph_break) for graph_break in document.breaks]
    if not document.complete:
        body.insert(0, tag("p.caution", "The trace is incomplete, so breaks may be missing from this list."))
    elif not body:
        modes = " and ".join(document.modes)
        body.append(note(f"torch.compile traces the model without a break, in {modes}."))
    return Section("Graph breaks", body, len(document.breaks))


def recompiles_section(run: Run) -> Section | None:
    """Make a row for each guard that has a function compiled again, if there is one."""
    if run.breaks is None or not run.breaks.recompiles:
        return None
    recompiles = run.breaks.recompiles
    rows = [_recompile_row(recompile) for recompile in recompiles]
    body = [table("recompiles", ["Guard that failed", "Your line", "Times", "In"], rows)]
    return Section("Recompiles", body, sum(recompile.count for recompile in recompiles))


def diff_recompiles(a: Run, b: Run) -> FactChanges:
    """Compare the recompiles. One is known by its line's text and its guard, without the values."""
    if not (a.breaks and b.breaks and a.breaks.modes and b.breaks.modes):
        # The part on graph breaks says why.
        return FactChanges()
    if a.breaks.recompiles is None or b.breaks.recompiles is None:
        sides = {"A": a.breaks, "B": b.breaks}
        older = {side: "they were not looked for" for side, one in sides.items() if one.recompiles is None}
        return not_compared(by_side(older))
    return compare_facts(
        _recompile_facts(a.breaks.recompiles), _recompile_facts(b.breaks.recompiles), ignored="line"
    )


def diff(a: Run, b: Run) -> FactChanges:
    """Compare the breaks. One is known by its line's text, so it stays the same when code above it moves."""
    if not (a.breaks and b.breaks):
        return not_compared(why_absent("emit_registry", a, b, a.breaks, b.breaks))
    sides = {"A": a.breaks, "B": b.breaks}
    if untraced := {side: "there is no model" for side, document in sides.items() if not document.modes}:
        return not_compared(by_side(untraced))
    cut_short = {side: "the trace is incomplete" for side, document in sides.items() if not document.complete}
    remark = caveat("compared in part", by_side(cut_short))
    return compare_facts(_facts(a.breaks), _facts(b.breaks), remark, ignored="line")


def _facts(document: GraphBreaksDocument) -> Facts:
    entries = []
    for found in document.breaks:
        file = (found.file or "an unknown file").removeprefix("merge_patches/overlay/")
        name = f"{found.type} in {found.function} of {file}: {found.source}"
        entries.append((name, {"id": found.id, "modes": found.modes, "line": found.line}))
    return numbered(entries)


def _recompile_facts(recompiles: list[Recompile]) -> Facts:
    entries = []
    for found in recompiles:
        file = found.file.removeprefix("merge_patches/overlay/")
        name = f"{without_values(found.guard)} in {found.function} of {file}: {found.source}"
        facts = {
            "count": found.count,
            "hits_limit": found.hits_limit,
            "modes": found.modes,
            "line": found.line,
        }
        entries.append((name, facts))
    return numbered(entries)


def _recompile_row(found: Recompile) -> Markup:
    times: list[Content] = [str(found.count)]
    if found.hits_limit:
        times += [" ", badge("hits the limit", "warn")]
    line = [tag("code", f"{found.file}:{found.line} in {found.function}"), tag("pre", found.source)]
    return row(tag("code", found.guard), line, times, _where(found.modes, found.ranks))


def _where(modes: list[str], ranks: list[int] | None) -> str:
    return ", ".join([*modes, *(f"rank {rank}" for rank in ranks or ())])


def _card(found: GraphBreak) -> Markup:
    parts: list[Content] = [
        tag("h3", _title(found)),
        note(tag("code", frame_place(found)), f" · {_where(found.modes, found.ranks)}"),
    ]
    if found.source:
        parts.append(tag("pre", found.source))
    parts.append(_advice(found))
    parts += [folded(["Leads to ", _title(reason)], _advice(reason)) for reason in found.leads_to]
    if len(found.stack) > 1:
        frames = [frame_place(frame) for frame in found.stack]
        parts.append(folded("Stack", code_list(frames, shown=len(frames))))
    return tag("article", parts)


def _title(reason: BreakReason) -> Content:
    name: Content = reason.type
    if reason.link is not None and reason.link.startswith("https://"):
        name = tag("a.outside", reason.type, href=reason.link, rel="noreferrer")
    return [badge(reason.id or "no ID", "warn"), " ", name]


def _advice(reason: BreakReason) -> Content:
    """After its first paragraph, an explanation is a dump of Dynamo's state."""
    explanation, _, rest = reason.explanation.partition("\n\n")
    parts = [tag("p", with_code(explanation))]
    if reason.hints:
        parts.append(tag("ul.hints", [tag("li", with_code(hint)) for hint in reason.hints]))
    if rest:
        parts.append(folded("Details", tag("pre", rest)))
    return parts
