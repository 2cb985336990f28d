"""The differences between two runs' facts: JSON values by name."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .folders import Run
from .phrases import why_no_files

Facts = dict[str, Any]


@dataclass
class FactChanges:
    """One part of a comparison."""

    added: Facts = field(default_factory=dict)
    removed: Facts = field(default_factory=dict)
    changed: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The value in `a` and in `b`; of a record, only the fields that differ."""
    note: str | None = None
    """What could not be compared, or only in part, and why."""

    def __len__(self) -> int:
        return len(self.added) + len(self.removed) + len(self.changed)


def compare_facts(a: Facts, b: Facts, note: str | None = None, *, ignored: str | None = None) -> FactChanges:
    """Find what was added, removed and changed from `a` to `b`.

    `ignored` is a field that describes a record, but whose own change is none: it moves with any edit.
    """
    changes = FactChanges(
        added={name: value for name, value in b.items() if name not in a},
        removed={name: value for name, value in a.items() if name not in b},
        note=note,
    )
    for name, old in a.items():
        new = b.get(name, old)
        if isinstance(old, dict) and isinstance(new, dict):
            keys = [key for key in old | new if key != ignored and _differ(old.get(key), new.get(key))]
            old, new = {key: old.get(key) for key in keys}, {key: new.get(key) for key in keys}
        if _differ(old, new):
            changes.changed[name] = {"a": old, "b": new}
    return changes


def not_compared(reasons: Iterable[str]) -> FactChanges:
    """Make a part that lists no change, and says why."""
    return FactChanges(note=f"not compared: {'; '.join(reasons)}")


def caveat(heading: str, reasons: list[str]) -> str | None:
    """Make the note of a part that was compared all the same; `None` if there is no reason for one."""
    if not reasons:
        return None
    return f"{heading}: {'; '.join(reasons)}"


def by_side(reasons: Mapping[str, str]) -> list[str]:
    """Word the reasons of run `A`, of run `B` or of both."""
    if len(reasons) == 2 and reasons["A"] == reasons["B"]:
        return [f"in both, {reasons['A']}"]
    return [f"in {side}, {reason}" for side, reason in reasons.items()]


def why_absent(stage: str, a: Run, b: Run, of_a: object, of_b: object) -> list[str]:
    """Say why a stage's document is `None`. What a failed or skipped stage did not write was not removed."""
    sides = (("A", a, of_a), ("B", b, of_b))
    return by_side({side: why_no_files(run, stage) for side, run, document in sides if document is None})


def numbered(entries: Iterable[tuple[str, Facts]]) -> Facts:
    """Collect records by name, so that two of one name stay two."""
    facts: Facts = {}
    seen: Counter[str] = Counter()
    for name, entry in entries:
        seen[name] += 1
        if seen[name] > 1:
            name = f"{name} (#{seen[name]})"
        facts[name] = entry
    return facts


def as_json(value: Any) -> Any:
    """Turn into text what strict JSON cannot hold: dates, infinities and keys that are not text."""
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return str(value)


def _differ(a: Any, b: Any) -> bool:
    """To Python, `true` equals 1."""
    return json.dumps(a, sort_keys=True) != json.dumps(b, sort_keys=True)
