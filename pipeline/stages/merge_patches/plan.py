"""From a variant's manifests to a plan, for the baker and for the monkey-patching applier."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ...patches.patch import Patch


def applier_plan(
    patches: Iterable[Patch], flags: Mapping[str, Any], flags_from: str | None
) -> dict[str, Any]:
    """What the probe's `monkey.apply` takes."""
    records = [
        {
            "target": patch.target,
            "patch": patch.patch,
            "kind": patch.kind,
            "when": patch.when and patch.when.to_json(),
            "force": patch.force,
            "create": patch.create != "no",
        }
        for patch in patches
    ]
    return {"flags": dict(flags), "flags_from": flags_from, "patches": records}
