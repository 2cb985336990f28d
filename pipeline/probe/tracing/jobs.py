"""Run the model, and report the operators that it calls and what checkpointing would cost."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from torch.nn.parameter import is_lazy

from ...formats.codec import restore
from ...formats.model import ModelSpec
from .. import model
from ..checkpoint import plans as checkpoint
from .patches import PatchFinder
from .profile import Call, record, schema_of

PRELOAD = ("torch._dynamo", "torch.utils.flop_counter")


@dataclass
class _Tally:
    calls: Counter[str] = field(default_factory=Counter)
    root_calls: Counter[str] = field(default_factory=Counter)
    dtypes: set[str] = field(default_factory=set)
    inside: set[str] = field(default_factory=set)
    modules: dict[str, None] = field(default_factory=dict)
    patches: dict[str, None] = field(default_factory=dict)

    def add(self, call: Call, mode: str) -> None:
        self.calls[mode] += 1
        self.root_calls[mode] += not call.callers
        self.dtypes |= call.dtypes
        self.inside.update(call.callers[:1])
        self.modules[call.place.module] = None
        if call.place.patch is not None:
            self.patches[call.place.patch] = None

    def to_json(self, name: str) -> dict[str, Any]:
        return {
            "name": name,
            "schema": str(schema_of(name) or ""),
            "calls": {mode: {"count": n, "as_root": self.root_calls[mode]} for mode, n in self.calls.items()},
            "dtypes": sorted(self.dtypes),
            "inside": sorted(self.inside),
            "modules": list(self.modules),
            "patches": list(self.patches),
        }


def trace(request: Mapping[str, Any]) -> dict[str, Any]:
    """Job: one pass for each mode and example, then the passes that `checkpoint` asks for, if any."""
    built = model.build(restore(ModelSpec, request["model"]))
    patches = PatchFinder(request["baked_patches"] or (request["model"]["patches"] or {}).get("patches", ()))
    tallies: dict[str, _Tally] = {}
    for mode in built.modes:
        for example in built.examples:
            model.enter_mode(built, mode)
            work = functools.partial(model.run_pass, built.module, example, mode)
            for call in record(work, built.module, patches, fake=built.placement.fake):
                tallies.setdefault(call.name, _Tally()).add(call, mode)
    tensors = [*built.module.parameters(), *built.module.buffers()]
    return {
        "class": type(built.module).__name__,
        "parameters": sum(each.numel() for each in built.module.parameters() if not is_lazy(each)),
        "devices": sorted({each.device.type for each in tensors}),
        "examples": len(built.examples),
        "operators": [tallies[name].to_json(name) for name in sorted(tallies)],
        "checkpoint": checkpoint.study(built, request["checkpoint"]) if request["checkpoint"] else None,
    }
