"""Make a manifest pick the replacement that the adaptor would: there the last forced one wins."""

from __future__ import annotations

from dataclasses import replace

from ...errors import Problem
from ..patch import Patch
from . import guards
from .records import GuardedPatch


def settle(records: list[GuardedPatch]) -> tuple[list[Patch], list[Problem]]:
    """Drop repeats and the records that a later replacement always overrides, and give notes on the rest."""
    distinct = list({(record.site, record.patch): record for record in records}.values())
    standing_by_target: dict[str, list[GuardedPatch]] = {}
    dropped: set[int] = set()
    notes = []
    for later in distinct:
        standing = standing_by_target.setdefault(later.patch.target, [])
        if later.patch.kind == "replace":
            if any(_repeats(later, earlier) for earlier in standing):
                dropped.add(id(later))
                continue
            for earlier in list(standing):
                if _overrides(later, earlier):
                    dropped.add(id(earlier))
                    standing.remove(earlier)
                    notes.append(_note(earlier, later, "is always overridden by {}, so it has no record"))
                elif doubt := _doubt(later, earlier):
                    notes.append(_note(earlier, later, doubt))
        standing.append(later)
    patches = [record.patch for record in distinct if id(record) not in dropped]
    return patches, list(dict.fromkeys(notes))


def _repeats(later: GuardedPatch, earlier: GuardedPatch) -> bool:
    """Whether two records differ only in where they were found."""
    first = earlier.patch
    return replace(later.patch, why=first.why, manifest=first.manifest, line=first.line) == first


def _overrides(later: GuardedPatch, earlier: GuardedPatch) -> bool:
    # A registered wrapper stays around any replacement; an assigned one does not.
    wins_where_both_hold = earlier.assigned or (later.patch.force and earlier.patch.force)
    holds_alone = guards.narrow(earlier.guard, guards.negate(guards.as_test(later.guard))) is not None
    return wins_where_both_hold and not holds_alone


def _doubt(later: GuardedPatch, earlier: GuardedPatch) -> str | None:
    """What to say of an earlier record that stays, if the manifest may not do as the adaptor does."""
    if earlier.patch.kind == "wrap":
        if earlier.assigned and guards.narrow(earlier.guard, guards.as_test(later.guard)) is not None:
            return "is overridden where {} holds, but its record wraps that too"
    elif later.guard == earlier.guard and later.patch.force == earlier.patch.force:
        return "conflicts with {}; remove one, or force it"
    return None


def _note(earlier: GuardedPatch, later: GuardedPatch, message: str) -> Problem:
    other = f"the one at {later.patch.manifest}:{later.patch.line}"
    text = f"this patch of {earlier.patch.target} {message.format(other)}"
    return Problem(text, earlier.patch.manifest, earlier.patch.line)
