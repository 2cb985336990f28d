"""Bake monkey patches into source: `bake(plan_patches(read_manifest(...), SourceIndex(roots)))`."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..pysource.definition import Definition
    from ..pysource.index import SourceIndex
    from ..pysource.source import SourceError as Unbakeable
    from .baker import bake
    from .conditions.condition import Condition, parse_condition
    from .drift.changes import Drift, current_lock, find_drift
    from .drift.lock import read_lock, write_lock
    from .manifest import dump_manifest, read_manifest
    from .patch import Patch
    from .planner.plan import Failure, Plan
    from .planner.resolution import plan_patches
    from .results import Baked, BakedFile, Record

# Every run imports this package for the journal, and only one that bakes should pay for the rest.
_HOMES = {
    ".results": ("Baked", "BakedFile", "Record"),
    ".baker": ("bake",),
    ".conditions.condition": ("Condition", "parse_condition"),
    ".drift.changes": ("Drift", "current_lock", "find_drift"),
    ".drift.lock": ("read_lock", "write_lock"),
    "..pysource.definition": ("Definition",),
    "..pysource.index": ("SourceIndex",),
    ".manifest": ("dump_manifest", "read_manifest"),
    ".patch": ("Patch",),
    ".planner.plan": ("Failure", "Plan"),
    ".planner.resolution": ("plan_patches",),
    "..pysource.source": ("Unbakeable",),
}
_RENAMED = {"Unbakeable": "SourceError"}

__all__ = [
    "Baked",
    "BakedFile",
    "Condition",
    "Definition",
    "Drift",
    "Failure",
    "Patch",
    "Plan",
    "Record",
    "SourceIndex",
    "Unbakeable",
    "bake",
    "current_lock",
    "dump_manifest",
    "find_drift",
    "parse_condition",
    "plan_patches",
    "read_lock",
    "read_manifest",
    "write_lock",
]


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(module, __name__), _RENAMED.get(name, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
