"""What became of each patch, and the diff of each baked file."""

from __future__ import annotations

import itertools
from collections.abc import Mapping

from markupsafe import Markup

from ..formats import CHANGES, Patch, Run
from ..phrases import place
from .document import Section
from .markup import Content, tag
from .widgets import file_link, folded, note, row, searchable, status_badge, table

_LINE_TAGS = {"+": "ins", "-": "del", "@": "span.hunk"}
_MOST_LINES_OF_A_FILE = 2_000
_MOST_LINES = 50_000
_MOST_LINES_OPEN = 300


def patches_section(run: Run) -> Section | None:
    if run.patches is None or not (patches := run.patches["patches"]):
        return None
    diffs = run.diffs()
    anchors = {path: f"diff-{number}" for number, path in enumerate(diffs)}
    # Failures first; the others stay in the order listed.
    rows = [_row(each, anchors) for each in sorted(patches, key=lambda each: each["status"] != "failed")]
    grid = table("patches", ["Target and patch", "Status", "Notes", "Where"], rows)
    body = [
        searchable(grid, "patches", "Search by target, patch, status or file"),
        _diffs(diffs, anchors) if diffs else note("No file was changed."),
    ]
    return Section("Patches", body, len(patches))


def _row(patch: Patch, anchors: Mapping[str, str]) -> Markup:
    how = "wrapped by" if patch["kind"] == "wrap" else "replaced by"
    names = tag("div.lines", tag("div", patch["target"]), tag("div", tag("i", how), " ", patch["patch"]))
    notes = [
        tag("div", patch["reason"]) if patch["reason"] else None,
        tag("div", "when ", tag("code", patch["when"])) if patch["when"] else None,
        tag("div.caution", "the model never runs it") if patch["reached"] is False else None,
        tag("div.note", patch["why"]) if patch["why"] else None,
    ]
    file = patch["file"]
    places = [
        tag("div", tag("a", file, href=f"#{anchors[file]}")) if file and file in anchors else None,
        tag("div.note", place(patch["manifest"], patch["manifest_line"])),
    ]
    return row(names, status_badge(patch["status"]), notes, tag("div.lines", places))


def _diffs(diffs: Mapping[str, str], anchors: Mapping[str, str]) -> Content:
    panels, room = [], _MOST_LINES
    is_short = sum(text.count("\n") for text in diffs.values()) <= _MOST_LINES_OPEN
    for path, text in diffs.items():
        lines = text.split("\n")
        shown = lines[: min(room, _MOST_LINES_OF_A_FILE)]
        room -= len(shown)
        signs = [line[:1] for line in lines]
        title = [tag("code", path), tag("ins", f"+{signs.count('+')}"), tag("del", f"−{signs.count('-')}")]
        cut = len(lines) - len(shown)
        rest = note(f"{cut:,} more lines are in ", file_link(CHANGES), ".") if cut else None
        panels.append(tag("div", folded(title, _hunks(shown), rest, is_open=is_short), id=anchors[path]))
    return tag("div.panels", panels)


def _hunks(lines: list[str]) -> Markup:
    groups = itertools.groupby(lines, lambda line: _LINE_TAGS.get(line[:1], "span"))
    return tag("pre.diff", tag("code", (tag(name, "\n".join(group), "\n") for name, group in groups)))
