"""What changed from one run to another."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .. import files
from . import facts
from .facts import Facts
from .folders import Run
from .phrases import why_no_files

_CONTEXT = ("needed_by", "line")
"""Fields that describe what was added or removed, but whose own change is none: they move with any edit."""


@dataclass
class Changes:
    added: Facts = field(default_factory=dict)
    removed: Facts = field(default_factory=dict)
    changed: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The value in `a` and in `b`; of a record, only the fields that differ."""
    note: str | None = None
    """What could not be compared, or only in part, and why."""

    def __len__(self) -> int:
        return len(self.added) + len(self.removed) + len(self.changed)


@dataclass(kw_only=True)
class Comparison:
    a: dict[str, str]
    b: dict[str, str]
    parts: dict[str, Changes]

    @property
    def same(self) -> bool:
        return not any(self.parts.values())

    def to_json(self) -> dict[str, Any]:
        parts = {name: vars(each) for name, each in self.parts.items()}
        return {"format": 1, "a": self.a, "b": self.b, "same": self.same, **parts}


def compare(a: Run, b: Run) -> Comparison:
    parts = {
        "outcome": _changes(facts.of_outcome(a), facts.of_outcome(b)),
        "config": _config(a, b),
        "inputs": _changes(facts.of_inputs(a), facts.of_inputs(b)),
        "versions": _versions(a, b),
        "operators": _operators(a, b),
        "patches": _patches(a, b),
        "checkpoint": _checkpoints(a, b),
        "graph_breaks": _graph_breaks(a, b),
        "outputs": _changes(facts.of_outputs(a, b), facts.of_outputs(b, a)),
    }
    return Comparison(a=_identity(a), b=_identity(b), parts=parts)


def _changes(a: Facts, b: Facts, note: str | None = None) -> Changes:
    changes = Changes(
        added={name: value for name, value in b.items() if name not in a},
        removed={name: value for name, value in a.items() if name not in b},
        note=note,
    )
    for name, old in a.items():
        new = b.get(name, old)
        if isinstance(old, dict) and isinstance(new, dict):
            keys = [key for key in old | new if key not in _CONTEXT and _differ(old.get(key), new.get(key))]
            old, new = ({key: side.get(key) for key in keys} for side in (old, new))
        if _differ(old, new):
            changes.changed[name] = {"a": old, "b": new}
    return changes


def _differ(a: Any, b: Any) -> bool:
    """To Python, `true` equals 1."""
    return json.dumps(a, sort_keys=True) != json.dumps(b, sort_keys=True)


def _not_compared(stage: str, a: Run, b: Run, of_a: object, of_b: object) -> Changes:
    """What a failed or skipped stage did not write was not removed."""
    reasons = _reasons(stage, a, b, of_a, of_b)
    return Changes(note=f"not compared: {'; '.join(reasons)}")


def _reasons(stage: str, a: Run, b: Run, of_a: object, of_b: object) -> list[str]:
    sides = (("A", a, of_a), ("B", b, of_b))
    return _by_side({side: why_no_files(run, stage) for side, run, found in sides if found is None})


def _by_side(reasons: Mapping[str, str]) -> list[str]:
    if len(reasons) == 2 and reasons["A"] == reasons["B"]:
        return [f"in both, {reasons['A']}"]
    return [f"in {side}, {reason}" for side, reason in reasons.items()]


def _identity(run: Run) -> dict[str, str]:
    record = run.record
    identity = {"id": record["id"], "variant": record["variant"], "status": record["status"]}
    return {**identity, "folder": files.show(run.path)}


def _config(a: Run, b: Run) -> Changes:
    configs = {"A": a.config(), "B": b.config()}
    if absent := {side: "there is no run.yaml" for side, config in configs.items() if config is None}:
        return Changes(note=f"not compared: {'; '.join(_by_side(absent))}")
    old, new = (facts.of_config(config) for config in configs.values())
    return _changes(_unless_filled(old, new), _unless_filled(new, old))


def _unless_filled(leaves: Facts, other: Facts) -> Facts:
    """`flags: {}` is not removed when the other run has `flags.fused`."""
    return {
        key: value
        for key, value in leaves.items()
        if value != {} or not any(each.startswith(f"{key}.") for each in other)
    }


def _versions(a: Run, b: Run) -> Changes:
    sides = {"A": a, "B": b}
    if absent := {side: "none are recorded" for side, run in sides.items() if not run.record["versions"]}:
        return Changes(note=f"not compared: {'; '.join(_by_side(absent))}")
    packages = [a.packages(), b.packages()]
    old, new = packages if all(packages) else ({}, {})
    return _changes(old | a.record["versions"], new | b.record["versions"])


def _operators(a: Run, b: Run) -> Changes:
    """By the files that both runs have."""
    pairs = {
        "resolve_ops": (a.ops, b.ops),
        "merge_selective": (a.selection, b.selection),
        "emit_registry": (a.registry, b.registry),
    }
    shared = {stage for stage, pair in pairs.items() if None not in pair}
    one_sided = [stage for stage, pair in pairs.items() if pair.count(None) == 1]
    reasons = [each for stage in one_sided for each in _reasons(stage, a, b, *pairs[stage])]
    if not shared:
        return Changes(note=f"not compared: {'; '.join(reasons) or 'neither run lists any'}")
    note = f"compared in part: {'; '.join(reasons)}" if reasons else None
    return _changes(facts.of_operators(a, shared), facts.of_operators(b, shared), note)


def _patches(a: Run, b: Run) -> Changes:
    if not (a.patches and b.patches):
        return _not_compared("merge_patches", a, b, a.patches, b.patches)
    return _changes(facts.of_patches(a.patches), facts.of_patches(b.patches))


def _checkpoints(a: Run, b: Run) -> Changes:
    if not (a.ops and b.ops):
        return _not_compared("resolve_ops", a, b, a.ops, b.ops)
    studies = {"A": a.ops["checkpoint"], "B": b.ops["checkpoint"]}
    reasons = _by_side({side: each["reason"] for side, each in studies.items() if "reason" in each})
    note = f"not measured: {'; '.join(reasons)}" if reasons else None
    return _changes(facts.of_checkpoint(studies["A"]), facts.of_checkpoint(studies["B"]), note)


def _graph_breaks(a: Run, b: Run) -> Changes:
    if not (a.breaks and b.breaks):
        return _not_compared("emit_registry", a, b, a.breaks, b.breaks)
    traces = {"A": a.breaks, "B": b.breaks}
    if untraced := {side: "there is no model" for side, each in traces.items() if not each["modes"]}:
        return Changes(note=f"not compared: {'; '.join(_by_side(untraced))}")
    reasons = _by_side({side: "the trace is incomplete" for side, x in traces.items() if not x["complete"]})
    note = f"compared in part: {'; '.join(reasons)}" if reasons else None
    return _changes(facts.of_breaks(a.breaks), facts.of_breaks(b.breaks), note)
