"""Bring a registry up to date with a scan. IDs never change, and nothing is deleted."""

from __future__ import annotations

import difflib
from collections.abc import Collection

from ..formats.registry_changes import EntryChange, InexactEntry, OrphanedEntry, TypeConflict
from .changes import SyncChanges
from .entries import EntryContent, Registry, additional_info, current_ids, make_version
from .ids import IdScheme, insert_entry
from .scan import BreakCall, Scan


def sync_registry(
    baseline: Registry, scan: Scan, *, ids: IdScheme = "next", foreign: Collection[str] = ()
) -> tuple[Registry, SyncChanges]:
    """Extend a copy of `baseline` with the calls of a scan, and say what changed.

    `foreign` lists the types whose source was not scanned: they are neither orphaned nor taken for renamed.
    """
    registry = {gb_id: list(versions) for gb_id, versions in baseline.items()}
    changes = SyncChanges(
        computed_types=scan.computed_types,
        untyped_calls=scan.untyped_calls,
        unexpanded_hints=scan.unexpanded_hints,
        unparsed_files=scan.unparsed_files,
    )
    calls_by_type: dict[str, list[BreakCall]] = {}
    for call in sorted(scan.calls, key=lambda call: (call.gb_type, call.file, call.line)):
        calls_by_type.setdefault(call.gb_type, []).append(call)

    known = current_ids(baseline)
    live = {*calls_by_type, *foreign, *(note.text for note in scan.computed_types)}
    orphans = {gb_id: baseline[gb_id] for gb_type, gb_id in known.items() if gb_type not in live}
    unknown = [calls[0] for gb_type, calls in calls_by_type.items() if gb_type not in known]
    renames = _renames(unknown, orphans)

    for gb_type, calls in calls_by_type.items():
        gb_id = known.get(gb_type) or renames.get(gb_type)
        if gb_id:
            calls = _current_first(calls, EntryContent.of(baseline[gb_id][0]))
            _update(registry, gb_id, calls[0], changes)
        else:
            gb_id = insert_entry(registry, make_version(gb_type, calls[0].content), ids)
            changes.new.append(EntryChange(gb_id, gb_type, calls[0].file, calls[0].line))
        if any(call.content.differences(calls[0].content) for call in calls):
            places = [f"{call.file}:{call.line}" for call in calls]
            changes.conflicts.append(TypeConflict(gb_id, gb_type, places))

    for gb_id in sorted(orphans.keys() - renames.values()):
        changes.orphaned.append(OrphanedEntry(gb_id, baseline[gb_id][0]["Gb_type"]))
    changes.unchanged = len(baseline) - len(changes.changed) - len(changes.renamed)
    return registry, changes


def _current_first(calls: list[BreakCall], stored: EntryContent) -> list[BreakCall]:
    """Of calls that disagree, the one that the entry already describes keeps it."""
    return sorted(calls, key=lambda call: not call.matches(stored))


def _update(registry: Registry, gb_id: str, call: BreakCall, changes: SyncChanges) -> None:
    newest = registry[gb_id][0]
    stored, exact = EntryContent.of(newest), call.content
    if newest["Gb_type"] == call.gb_type and call.matches(stored):
        if exact != stored:
            inexact = InexactEntry(gb_id, call.gb_type, exact.context, exact.explanation, list(exact.hints))
            changes.inexact.append(inexact)
        return
    registry[gb_id].insert(0, make_version(call.gb_type, exact, additional_info(newest)))
    fields = _changed_fields(call, stored)
    if newest["Gb_type"] == call.gb_type:
        changes.changed.append(EntryChange(gb_id, call.gb_type, call.file, call.line, fields))
    else:
        changes.renamed.append(
            EntryChange(gb_id, call.gb_type, call.file, call.line, fields, newest["Gb_type"])
        )


def _changed_fields(call: BreakCall, stored: EntryContent) -> list[str]:
    if call.matches(stored):
        return []
    fields = call.content.differences(stored)
    # A field that only PyTorch's generator reads otherwise was not changed by anyone.
    by_both_readings = [name for name in fields if name in call.upstream.differences(stored)]
    return by_both_readings or fields


def _renames(unknown: list[BreakCall], orphans: Registry) -> dict[str, str]:
    """Give new types the IDs of entries that lost their call: by a former name, or by equal content.

    Where several fit, the most similar names pair first.
    """
    candidates = []
    for gb_id, versions in orphans.items():
        stored = EntryContent.of(versions[0])
        names = [version["Gb_type"] for version in versions]
        for call in unknown:
            # Two entries that both say nothing are not thereby the same one.
            if call.gb_type in names or (stored != EntryContent() and call.matches(stored)):
                likeness = max(difflib.SequenceMatcher(None, call.gb_type, name).ratio() for name in names)
                candidates.append((-likeness, gb_id, call.gb_type))
    renames: dict[str, str] = {}
    taken_ids = set()
    for _, gb_id, gb_type in sorted(candidates):
        if gb_id not in taken_ids and gb_type not in renames:
            taken_ids.add(gb_id)
            renames[gb_type] = gb_id
    return renames
