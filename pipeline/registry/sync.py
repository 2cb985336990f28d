"""Bring a registry up to date with a scan. IDs never change, and nothing is deleted."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterator

from .changes import Change, Changes, Conflict, Inexact, Orphan
from .entries import Content, Registry, additional_info, current_ids, make_version
from .ids import IdScheme, insert_entry
from .scan import Call, Scan


def sync_registry(
    baseline: Registry, scan: Scan, *, ids: IdScheme = "next", foreign: Collection[str] = ()
) -> tuple[Registry, Changes]:
    """The extended registry, and what changed. `baseline` is left as it is.

    `foreign` lists the types whose source was not scanned: they are neither orphaned nor taken for renamed.
    """
    registry = {gb_id: list(versions) for gb_id, versions in baseline.items()}
    changes = Changes(
        computed_types=scan.computed_types,
        untyped_calls=scan.untyped_calls,
        unexpanded_hints=scan.unexpanded_hints,
        unparsed_files=scan.unparsed_files,
    )
    by_type: dict[str, list[Call]] = {}
    for call in sorted(scan.calls, key=lambda call: (call.gb_type, call.file, call.line)):
        by_type.setdefault(call.gb_type, []).append(call)
    known = current_ids(baseline)
    live = {*by_type, *foreign, *(note.text for note in scan.computed_types)}
    orphans = {gb_id: baseline[gb_id] for gb_type, gb_id in known.items() if gb_type not in live}
    unknown = [calls[0] for gb_type, calls in by_type.items() if gb_type not in known]
    renames = dict(_renames(unknown, orphans))
    for gb_type, calls in by_type.items():
        gb_id = known.get(gb_type) or renames.get(gb_type)
        if gb_id:
            calls = _current_first(calls, Content.of(baseline[gb_id][0]))
            _update(registry, gb_id, calls[0], changes)
        else:
            gb_id = insert_entry(registry, make_version(gb_type, calls[0].content), ids)
            changes.new.append(Change(gb_id, gb_type, calls[0].file, calls[0].line))
        if any(call.content.differences(calls[0].content) for call in calls):
            changes.conflicts.append(Conflict(gb_id, gb_type, [f"{call.file}:{call.line}" for call in calls]))
    left = sorted(orphans.keys() - renames.values())
    changes.orphaned = [Orphan(gb_id, baseline[gb_id][0]["Gb_type"]) for gb_id in left]
    changes.unchanged = len(baseline) - len(changes.changed) - len(changes.renamed)
    return registry, changes


def _current_first(calls: list[Call], stored: Content) -> list[Call]:
    """Of calls that disagree, the one that the entry already describes keeps it."""
    return sorted(calls, key=lambda call: not call.matches(stored))


def _update(registry: Registry, gb_id: str, call: Call, changes: Changes) -> None:
    newest = registry[gb_id][0]
    stored, exact = Content.of(newest), call.content
    former = newest["Gb_type"] if newest["Gb_type"] != call.gb_type else None
    if former or not call.matches(stored):
        registry[gb_id].insert(0, make_version(call.gb_type, exact, additional_info(newest)))
        # A field that only PyTorch's generator reads otherwise was not changed by anyone.
        fields = [name for name in exact.differences(stored) if name in call.upstream.differences(stored)]
        if not call.matches(stored):
            fields = fields or exact.differences(stored)
        change = Change(gb_id, call.gb_type, call.file, call.line, fields, former)
        (changes.renamed if former else changes.changed).append(change)
    elif exact != stored:
        changes.inexact.append(Inexact(gb_id, call.gb_type, exact.context, exact.explanation, [*exact.hints]))


def _renames(unknown: list[Call], orphans: Registry) -> Iterator[tuple[str, str]]:
    """Pair new types with entries that lost their call: by a former name, or by equal content.

    Where several fit, the most similar names pair first.
    """
    candidates = []
    for gb_id, versions in orphans.items():
        stored, names = Content.of(versions[0]), [version["Gb_type"] for version in versions]
        for call in unknown:
            # Two entries that both say nothing are not thereby the same one.
            if call.gb_type in names or (stored != Content() and call.matches(stored)):
                likeness = max(difflib.SequenceMatcher(None, call.gb_type, name).ratio() for name in names)
                candidates.append((-likeness, gb_id, call.gb_type))
    paired_ids, paired_types = set(), set()
    for _, gb_id, gb_type in sorted(candidates):
        if gb_id not in paired_ids and gb_type not in paired_types:
            paired_ids.add(gb_id)
            paired_types.add(gb_type)
            yield gb_type, gb_id
