"""Run a probe job on the variant's model, patched the way this run has it."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import files
from ..errors import ProbeError
from .protocol import StageContext

MODEL_KEYS = (
    "variant.model",
    "variant.imports",
    "variant.sources",
    "variant.patches",
    "variant.flags",
    "variant.flags_from",
    "merge_patches.on_error",
    "merge_patches.allow_packages",
)
"""What a stage must read to call `probe_model`. It must also use `merge_patches`."""


def model_spec(context: StageContext, patches: Any = None) -> dict[str, Any]:
    """What the probe's `model.build` takes. `patches` is a plan for its monkey-patching applier."""
    variant = context.variant
    for each in context.project.expand(variant.model.data, key="variant.model.data"):
        files.track(each.path)
    return {**dataclasses.asdict(variant.model), "imports": variant.imports, "patches": patches}


def baked_overlay(context: StageContext) -> Path | None:
    """The overlay, if `merge_patches` has already run."""
    folder = context.folder("merge_patches")
    return folder / "overlay" if folder else None


def probe_model(context: StageContext, job: str, request: Mapping[str, Any] | None = None) -> Any:
    """Run a job with `request["model"]` set: on the baked source if there is one, else monkey-patched."""
    overlay, request = baked_overlay(context), request or {}
    if overlay is not None or not context.variant.patches:
        return context.probe(job, {**request, "model": model_spec(context)}, overlay=overlay)
    from .merge_patches.plan import monkey_plan, upstream_changes

    spec = model_spec(context, monkey_plan(context))
    try:
        return context.probe(job, {**request, "model": spec})
    except ProbeError as error:
        # After an upgrade, drift is the likely cause, and `merge_patches` will not get to say so.
        raise ProbeError(*error.problems, *upstream_changes(context)) from None
