"""Bake monkey patches into source: `bake(plan_patches(read_manifest(...), SourceIndex(roots)))`."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .baked import Baked, BakedFile, Record
    from .baking import bake
    from .conditions import Condition, parse_condition
    from .definition import Definition
    from .index import SourceIndex
    from .manifest import dump_manifest, read_manifest
    from .patch import Patch
    from .plan import Failure, Plan
    from .planning import plan_patches
    from .source import Unbakeable

# Every run imports this package for the journal, and only one that bakes should pay for the rest.
_HOMES = {
    "baked": ("Baked", "BakedFile", "Record"),
    "baking": ("bake",),
    "conditions": ("Condition", "parse_condition"),
    "definition": ("Definition",),
    "index": ("SourceIndex",),
    "manifest": ("dump_manifest", "read_manifest"),
    "patch": ("Patch",),
    "plan": ("Failure", "Plan"),
    "planning": ("plan_patches",),
    "source": ("Unbakeable",),
}

__all__ = [
    "Baked",
    "BakedFile",
    "Condition",
    "Definition",
    "Failure",
    "Patch",
    "Plan",
    "Record",
    "SourceIndex",
    "Unbakeable",
    "bake",
    "dump_manifest",
    "parse_condition",
    "plan_patches",
    "read_manifest",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
