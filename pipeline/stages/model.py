"""Run a probe job on the variant's model, patched the way this run has it."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from .. import files
from ..errors import ProbeError
from ..formats.model import ModelSpec
from ..formats.request import Answer, ModelRequest
from .protocol import StageContext

T = TypeVar("T")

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


def model_spec(context: StageContext, patches: Any = None) -> ModelSpec:
    """What the probe's `model.build` takes. `patches` is a plan for its monkey-patching applier."""
    variant = context.variant
    for each in context.project.expand(variant.model.data, key="variant.model.data"):
        files.track(each.path)
    return ModelSpec(**vars(variant.model), imports=variant.imports, patches=patches)


def baked_overlay(context: StageContext) -> Path | None:
    """The overlay, if `merge_patches` has already run."""
    folder = context.folder("merge_patches")
    return folder / "overlay" if folder else None


def probe_model(context: StageContext, job: str, request: Mapping[str, Any] | None = None) -> Any:
    """Run a project's `module:function` on the patched model, which it finds in `request["model"]`."""

    def run(spec: ModelSpec, overlay: Path | None) -> Any:
        return context.probe(job, {**(request or {}), "model": spec}, overlay=overlay)

    return _on_patched_model(context, run)


def ask_model(context: StageContext, request: ModelRequest[Answer]) -> Answer:
    """Run one of the probe's own jobs on the patched model, which is filled into the request."""

    def run(spec: ModelSpec, overlay: Path | None) -> Answer:
        return context.ask(dataclasses.replace(request, model=spec), overlay=overlay)

    return _on_patched_model(context, run)


def _on_patched_model(context: StageContext, run: Callable[[ModelSpec, Path | None], T]) -> T:
    """On the baked source if there is one, else monkey-patched."""
    overlay = baked_overlay(context)
    if overlay is not None or not context.variant.patches:
        return run(model_spec(context), overlay)
    from .merge_patches.plan import monkey_plan, upstream_changes

    spec = model_spec(context, monkey_plan(context))
    try:
        return run(spec, None)
    except ProbeError as error:
        # After an upgrade, drift is the likely cause, and `merge_patches` will not get to say so.
        raise ProbeError(*error.problems, *upstream_changes(context)) from None
