"""Help to keep patches small: merge upstream's changes into copies, and offer copies as edits."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

from ... import files
from ...errors import KilnError
from ...formats.patches import MergeEntry, PatchesDocument
from ...patches import Plan, dump_manifest
from ...patches.drift.merges import merge_copy
from ...patches.drift.report import DriftReport
from ...patches.edits.copies import edited_copies
from ...patches.patch_set import PatchSet
from ...wording import count, listing

SUGGESTIONS = "suggested_edits.yaml"


def write_merges(out: Path, drift: DriftReport, patch_set: PatchSet, document: PatchesDocument) -> list[str]:
    """Write the three-way merge of each copy whose original has changed, list them, and give warnings."""
    drifts = {found.patch.target: found for found in drift.drifts}
    copies = (
        merge_copy(patch, drifts[patch.target], patch_set.index)
        for patch in patch_set.patches
        if patch.target in drifts
    )
    try:
        merges = list(filter(None, copies))
    except KilnError as error:
        return [str(error)]
    names: Counter[str] = Counter()
    entries = []
    for merge in merges:
        name = merge.patch.patch
        names[name] += 1
        file = f"merges/{name}{f'-{names[name]}' if names[name] > 1 else ''}.py"
        files.write_text(out / file, merge.text)
        entries.append(
            MergeEntry(
                target=merge.patch.target,
                patch=name,
                file=file,
                conflicts=merge.conflicts,
                lines=merge.text.splitlines(),
            )
        )
    if not entries:
        return []
    document.merges = entries
    clean = sum(not entry.conflicts for entry in entries)
    return [
        f"merge_patches/merges/ has {count(len(entries), 'copy', 'copies')} with upstream's change: "
        f"{clean} clean, {len(entries) - clean} with conflicts"
    ]


def write_suggestions(out: Path, plan: Plan, drift: DriftReport) -> list[str]:
    """Write the edited copies as `edit` records, and give warnings that name them."""
    copies = list(edited_copies(plan, {found.patch.target for found in drift.drifts if found.code_changed}))
    warnings = []
    if offered := [copy for copy in copies if copy.as_edit is not None]:
        comments = [f"# In place of {copy.patch.label}\n" for copy in offered]
        files.write_text(
            out / SUGGESTIONS,
            "".join(comments) + dump_manifest(copy.as_edit for copy in offered if copy.as_edit),
        )
        warnings.append(
            f"an edited copy of its original: {listing((copy.patch.label for copy in offered), 3)}. "
            f"merge_patches/{SUGGESTIONS} has the same change as `edit` records, which outlast most upgrades."
        )
    warnings += [
        str(copy.patch.problem(f"its patch is an edited copy, but cannot be put as an edit: {copy.why_not}"))
        for copy in copies
        if copy.as_edit is None
    ]
    return warnings
