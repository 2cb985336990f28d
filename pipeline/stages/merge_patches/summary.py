"""The words for what was baked and checked, in the stage's one-line summary."""

from __future__ import annotations

from collections import Counter

from ...patches import Baked
from ...patches.verification.bindings.verdict import bindings_verdict
from ...patches.verification.findings import VerificationFindings, verdict
from ...wording import count

_PLAIN_STATUSES = {
    "inlined": "copied in",
    "edited": "edited in place",
    "bound": "imported",
    "routed": "switched by a flag at run time",
    "inactive": "inactive",
    "failed": "failed",
}


def baked_patches(baked: Baked, *, written: bool) -> str:
    """Say how many patches there are, and how each got into the source. `written`: there is an overlay."""
    if not baked.records:
        return "no patches to bake"
    total = count(len(baked.records), "patch")
    if not written:
        return f"{len(baked.failures)} of {total} failed; merge_patches.on_error=skip bakes the rest"
    tally = Counter[str](
        "edited" if record.patch.edits and record.status == "inlined" else record.status
        for record in baked.records
    )
    parts = [f"{tally[status]} {words}" for status, words in _PLAIN_STATUSES.items() if status in tally]
    changed = [file for file in baked.files if file.old is not None]
    return f"{total} in {count(len(changed), 'file')} ({', '.join(parts)})"


def verdicts(verified: VerificationFindings, *, has_files: bool) -> list[str]:
    """Say how each check came out. `has_files`: there was something to check."""
    phrases = [verdict(check) for check in verified.checks]
    if verified.bindings:
        phrases.insert(0, bindings_verdict(verified.bindings))
    if verified.imports and verified.imports[1]:
        imported, changed = verified.imports
        phrases.append(f"{imported} of {count(changed, 'changed module')} imported, with nothing to compare")
    if has_files and not phrases:
        return ["not verified"]
    return phrases
