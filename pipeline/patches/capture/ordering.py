"""Make a manifest pick the replacement that the adaptor would: there the last forced one wins."""

from __future__ import annotations

from dataclasses import replace

from ...errors import Problem
from ..patch import Patch
from . import guards
from .records import Record


def settle(records: list[Record]) -> tuple[list[Patch], list[Problem]]:
    """The records without repeats, and without those that a later replacement always overrides."""
    distinct = list({(each.site, each.patch): each for each in records}.values())
    rivals: dict[str, list[Record]] = {}
    dropped, notes = set(), []
    for later in distinct:
        standing = rivals.setdefault(later.patch.target, [])
        if later.patch.kind == "replace":
            if any(_repeats(later, each) for each in standing):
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
    return [each.patch for each in distinct if id(each) not in dropped], list(dict.fromkeys(notes))


def _repeats(later: Record, earlier: Record) -> bool:
    first = earlier.patch
    return replace(later.patch, why=first.why, manifest=first.manifest, line=first.line) == first


def _wins(later: Record, earlier: Record) -> bool:
    """Where both hold. A registered wrapper stays around any replacement; an assigned one does not."""
    return earlier.assigned or (later.patch.force and earlier.patch.force)


def _overrides(later: Record, earlier: Record) -> bool:
    always = guards.narrow(earlier.guard, guards.negate(guards.as_test(later.guard))) is None
    return always and _wins(later, earlier)


def _doubt(later: Record, earlier: Record) -> str | None:
    if earlier.patch.kind == "wrap":
        overlap = guards.narrow(earlier.guard, guards.as_test(later.guard)) is not None
        return (
            "is overridden where {} holds, but its record wraps that too"
            if overlap and earlier.assigned
            else None
        )
    same_rank = later.guard == earlier.guard and later.patch.force == earlier.patch.force
    return "conflicts with {}; remove one, or force it" if same_rank else None


def _note(earlier: Record, later: Record, message: str) -> Problem:
    other = f"the one at {later.patch.manifest}:{later.patch.line}"
    text = f"this patch of {earlier.patch.target} {message.format(other)}"
    return Problem(text, earlier.patch.manifest, earlier.patch.line)
