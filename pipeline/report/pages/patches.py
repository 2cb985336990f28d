"""What became of each patch, and the diff of each baked file."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping

from markupsafe import Markup

from ...wording import count
from ..folders import CHANGES, Run
from ..formats import Patch
from ..phrases import place
from .document import Section
from .markup import Content, tag, wrap
from .widgets import file_link, folded, note, row, searchable, status_badge, table, with_code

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
    grid = table("patches.cards", ["Target and patch", "Status", "Notes", "Where"], rows)
    body = [
        searchable(grid, "patches", "Search by target, patch, status or file"),
        _diffs(diffs, anchors) if diffs else note("No file was changed."),
    ]
    return Section("Patches", body, len(patches))


def _row(patch: Patch, anchors: Mapping[str, str]) -> Markup:
    how = "wrapped by" if patch["kind"] == "wrap" else "replaced by"
    names = tag("div.lines", tag("div", patch["target"]), tag("div", tag("i", how), " ", patch["patch"]))
    notes = [
        tag("div", with_code(patch["reason"])) if patch["reason"] else None,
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
    """Changed files come before added ones, which mostly hold the code that supports the patches."""
    changed = {path: text for path, text in diffs.items() if not text.startswith("@@ -0,0 ")}
    is_short = sum(text.count("\n") for text in changed.values()) <= _MOST_LINES_OPEN
    panels: list[Content] = []
    room = _MOST_LINES
    for path, text in {**changed, **diffs}.items():
        most = min(room, _MOST_LINES_OF_A_FILE)
        room -= min(most, text.count("\n") + 1)
        panels.append(wrap("div", _diff(path, text, most, is_short and path in changed), id=anchors[path]))
    added = panels[len(changed) :]
    return [
        wrap("div.panels", panels[: len(changed)]),
        wrap("details.added", tag("summary", count(len(added), "added file")), wrap("div.panels", added))
        if added
        else None,
    ]


# The jobs of a sweep have most of their baked files in common.
@functools.lru_cache(64)
def _diff(path: str, text: str, most: int, is_open: bool) -> Markup:
    lines = text.split("\n")
    signs = [line[:1] for line in lines]
    title = [tag("code", path), tag("ins", f"+{signs.count('+')}"), tag("del", f"-{signs.count('-')}")]
    groups = itertools.groupby(lines[:most], lambda line: _LINE_TAGS.get(line[:1], "span"))
    hunks = tag("pre.diff", tag("code", (tag(name, "\n".join(group), "\n") for name, group in groups)))
    cut = len(lines) - most
    rest = note(f"{cut:,} more lines are in ", file_link(CHANGES), ".") if cut > 0 else None
    return folded(title, hunks, rest, is_open=is_open)
