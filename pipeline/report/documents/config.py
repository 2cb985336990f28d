"""`run.yaml`: the resolved configuration, compared key by key."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ..changes import FactChanges, Facts, as_json, by_side, compare_facts, not_compared
from ..folders import Run


def diff(a: Run, b: Run) -> FactChanges:
    """Compare by dotted key. A list is one value."""
    configs = {"A": a.config(), "B": b.config()}
    if absent := {side: "there is no run.yaml" for side, config in configs.items() if config is None}:
        return not_compared(by_side(absent))
    old, new = (dict(_leaves(as_json(config))) for config in configs.values())
    return compare_facts(_telling(old, new), _telling(new, old))


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict) or not value:
        yield key, value
        return
    for name, item in value.items():
        part = json.dumps(name) if "." in name else name
        yield from _leaves(item, f"{key}.{part}" if key else part)


def _telling(leaves: Facts, other: Facts) -> Facts:
    """Without the keys whose absence from the other run is no difference."""

    def has_keys_below(key: str) -> bool:
        return any(name.startswith(f"{key}.") for name in other)

    telling = {}
    for key, value in leaves.items():
        # `flags: {}` is not removed when the other run has `flags.fused`.
        if value == {} and has_keys_below(key):
            continue
        # A run of release 0.1 names no class for a built-in stage.
        stage, _, setting = key.partition(".")
        is_builtin_class = setting == "_target_" and str(value).startswith("torchkiln.stages.")
        if is_builtin_class and key not in other and has_keys_below(stage):
            continue
        telling[key] = value
    return telling
