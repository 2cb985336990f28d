"""`patches.json` and `changes.diff`: what became of each patch, and the diff of each baked file."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Mapping

from markupsafe import Markup

from ...formats.patches import BindingDifference, BindingsCheck, MergeEntry, PatchEntry, PatchesDocument
from ...wording import count
from ..changes import FactChanges, Facts, compare_facts, not_compared, numbered, why_absent
from ..folders import CHANGES, Run
from ..html.markup import Content, tag, wrap
from ..html.page import Section
from ..html.widgets import badge, file_link, folded, note, row, searchable, status_badge, table, with_code
from ..phrases import place

_LINE_TAGS = {"+": "ins", "-": "del", "@": "span.hunk"}
_MOST_LINES_OF_A_FILE = 2_000
_MOST_LINES = 50_000
_MOST_LINES_OPEN = 300


def section(run: Run) -> Section | None:
    """Make the table of the patches, with the diffs below it."""
    if run.patches is None or not run.patches.patches:
        return None
    diffs = run.diffs()
    anchors = {path: f"diff-{number}" for number, path in enumerate(diffs)}
    # Failures first; the others stay in the order listed.
    patches = sorted(run.patches.patches, key=lambda patch: patch.status != "failed")
    rows = [_row(patch, anchors) for patch in patches]
    grid = table("patches.cards", ["Target and patch", "Status", "Notes", "Where"], rows)
    body: list[Content] = [searchable(grid, "patches", "Search by target, patch, status or file")]
    if run.patches.bindings:
        body.append(_bindings(run.patches.bindings))
    if run.patches.merges:
        body.append(_merges(run.patches.merges))
    body.append(_diffs(diffs, anchors))
    return Section("Patches", body, len(patches))


def diff(a: Run, b: Run) -> FactChanges:
    """Compare each patch's status and condition, the order of wrappers, and what differs from the patcher."""
    if not (a.patches and b.patches):
        return not_compared(why_absent("merge_patches", a, b, a.patches, b.patches))
    return compare_facts(_facts(a.patches), _facts(b.patches))


def is_baked(patch: PatchEntry) -> bool:
    """Say whether a patch takes effect in the overlay."""
    return patch.status not in ("inactive", "failed")


def _facts(document: PatchesDocument) -> Facts:
    wrappers: Counter[str] = Counter()
    entries = []
    for patch in document.patches:
        facts: Facts = {"status": patch.status, "when": patch.when, "reached": patch.reached}
        if patch.kind == "wrap" and is_baked(patch):
            # The wrappers of one target do not commute.
            wrappers[patch.target] += 1
            facts["wrapper_number"] = wrappers[patch.target]
        entries.append((f"{patch.target} {_verb(patch)} {patch.patch}", facts))
    for difference in document.bindings.differences if document.bindings else ():
        facts = {"kind": difference.kind, "patcher": difference.patcher, "baked": difference.baked}
        entries.append((f"{difference.name} unlike under the patcher", facts))
    return numbered(entries)


def _bindings(check: BindingsCheck) -> Content:
    listed = sorted([*check.differences, *check.unresolved], key=lambda difference: difference.accepted)
    compared = f"{count(check.compared, 'binding')} compared with the patcher's"
    if not listed:
        return note(f"{compared}, and none differs.")
    grid = table("bindings.cards", ["Name", "Kind", "Patcher", "Baked"], list(map(_difference_row, listed)))
    is_failing = not all(difference.accepted for difference in check.differences)
    return folded(f"{compared}: {count(len(listed), 'exception')}", [grid], is_open=is_failing)


def _difference_row(difference: BindingDifference) -> Markup:
    lines = [tag("div", difference.name), *(tag("div.note", record) for record in difference.records)]
    if difference.also:
        lines.append(tag("div.note", f"and {count(len(difference.also), 'other name')}"))
    kind = f"{difference.kind}, accepted" if difference.accepted else difference.kind
    return row(tag("div.lines", lines), kind, difference.patcher, difference.baked)


def _verb(patch: PatchEntry) -> str:
    return {"wrap": "wrapped by", "edit": "changed by"}.get(patch.kind, "replaced by")


def _row(patch: PatchEntry, anchors: Mapping[str, str]) -> Markup:
    names = tag("div.lines", tag("div", patch.target), tag("div", tag("i", _verb(patch)), " ", patch.patch))
    notes = []
    if patch.reason:
        notes.append(tag("div", with_code(patch.reason)))
    if patch.when:
        notes.append(tag("div", "when ", tag("code", patch.when)))
    if patch.reached is False:
        notes.append(tag("div.caution", "the model never runs it"))
    if patch.why:
        notes.append(tag("div.note", patch.why))
    places = []
    if patch.file and patch.file in anchors:
        places.append(tag("div", tag("a", patch.file, href=f"#{anchors[patch.file]}")))
    places.append(tag("div.note", place(patch.manifest, patch.manifest_line)))
    return row(names, status_badge(patch.status), notes, tag("div.lines", places))


def _merges(merges: list[MergeEntry]) -> Content:
    """Show each copy with upstream's change in it, those with conflicts first."""
    clean = sum(not merge.conflicts for merge in merges)
    panels = []
    for merge in sorted(merges, key=lambda merge: not merge.conflicts):
        verdict = (
            badge(count(merge.conflicts, "conflict"), "bad") if merge.conflicts else badge("clean", "good")
        )
        text = tag("pre.diff", tag("code", tag("span", "\n".join(merge.lines[:_MOST_LINES_OF_A_FILE]))))
        panels.append(
            folded(
                [tag("code", merge.patch), verdict], [text, note(file_link(f"merge_patches/{merge.file}"))]
            )
        )
    heading = f"Upstream's changes, merged into {count(len(merges), 'copy', 'copies')}: {clean} clean."
    return [note(heading), wrap("div.panels", panels)]


def _diffs(diffs: Mapping[str, str], anchors: Mapping[str, str]) -> Content:
    """Changed files come before added ones, which mostly hold the code that supports the patches."""
    if not diffs:
        return note("No file was changed.")
    changed = {path: text for path, text in diffs.items() if not text.startswith("@@ -0,0 ")}
    is_short = sum(text.count("\n") for text in changed.values()) <= _MOST_LINES_OPEN
    panels: list[Content] = []
    room = _MOST_LINES
    for path, text in {**changed, **diffs}.items():
        most = min(room, _MOST_LINES_OF_A_FILE)
        room -= min(most, text.count("\n") + 1)
        panel = _file_diff(path, text, most, is_short and path in changed)
        panels.append(wrap("div", panel, id=anchors[path]))
    parts = [wrap("div.panels", panels[: len(changed)])]
    if added := panels[len(changed) :]:
        summary = tag("summary", count(len(added), "added file"))
        parts.append(wrap("details.added", summary, wrap("div.panels", added)))
    return parts


# The jobs of a sweep have most of their baked files in common.
@functools.lru_cache(64)
def _file_diff(path: str, text: str, most: int, is_open: bool) -> Markup:
    lines = text.split("\n")
    signs = [line[:1] for line in lines]
    title = [tag("code", path), tag("ins", f"+{signs.count('+')}"), tag("del", f"-{signs.count('-')}")]
    groups = itertools.groupby(lines[:most], lambda line: _LINE_TAGS.get(line[:1], "span"))
    parts = [tag("pre.diff", tag("code", (tag(name, "\n".join(group), "\n") for name, group in groups)))]
    if len(lines) > most:
        parts.append(note(f"{len(lines) - most:,} more lines are in ", file_link(CHANGES), "."))
    return folded(title, parts, is_open=is_open)
