"""Make a manifest pick the replacement that the adaptor would: there the last forced one wins."""

from __future__ import annotations

from dataclasses import replace

from ...errors import Problem
from ..patch import Patch
from . import guards
from .records import Record


def settle(records: list[Record]) -> tuple[list[Patch], list[Problem]]:
    """The records without repeats, and without replacements that a later one always overrides."""
    distinct = list({(each.site, each.patch): each for each in records}.values())
    rivals: dict[str, list[Record]] = {}
    for record in distinct:
        if record.patch.kind == "replace":
            rivals.setdefault(record.patch.target, []).append(record)
    dropped, notes = set(), []
    for same_target in rivals.values():
        for index, earlier in enumerate(same_target):
            for later in same_target[index + 1 :]:
                if _repeats(later, earlier):
                    dropped.add(id(later))
                elif _overrides(later, earlier):
                    dropped.add(id(earlier))
                    notes.append(_note(earlier, later, "is always overridden by {}, so it has no record"))
                    break
                elif later.guard == earlier.guard and later.patch.force == earlier.patch.force:
                    notes.append(_note(earlier, later, "conflicts with {}; remove one, or force it"))
    return [each.patch for each in distinct if id(each) not in dropped], list(dict.fromkeys(notes))


def _repeats(later: Record, earlier: Record) -> bool:
    first = earlier.patch
    return replace(later.patch, why=first.why, manifest=first.manifest, line=first.line) == first


def _overrides(later: Record, earlier: Record) -> bool:
    """Whether the later one always wins in the adaptor, although a manifest would not rank it higher."""
    wins = (later.patch.force and earlier.patch.force) or (later.assigned and earlier.assigned)
    return wins and guards.narrow(earlier.guard, guards.negate(guards.as_test(later.guard))) is None


def _note(earlier: Record, later: Record, message: str) -> Problem:
    other = f"the one at {later.patch.manifest}:{later.patch.line}"
    text = f"this replacement of {earlier.patch.target} {message.format(other)}"
    return Problem(text, earlier.patch.manifest, earlier.patch.line)
