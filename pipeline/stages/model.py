"""Run a probe job on the variant's model, patched the way this run has it."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import files
from ..errors import ProbeError
from ..formats.model import ModelSpec
from ..formats.request import Answer, ModelRequest
from .protocol import StageContext

if TYPE_CHECKING:
    from ..registry import Portable

MODEL_KEYS = (
    "variant.model",
    "variant.imports",
    "variant.sources",
    "variant.patches",
    "variant.flags",
    "variant.flags_from",
    "variant.assume",
    "variant.patcher",
    "variant.patcher_argv",
    "variant.stubs",
    "merge_patches.on_error",
    "merge_patches.allow_packages",
)
"""What a stage must read to call `probe_model`. It must also use `merge_patches`."""


def model_spec(context: StageContext) -> ModelSpec:
    """Describe the unpatched model for the probe, and make its data files inputs of the stage."""
    variant = context.variant
    for file in context.project.expand(variant.model.data, key="variant.model.data"):
        files.track(file.path)
    return ModelSpec(**vars(variant.model), imports=variant.imports, argv=variant.patcher_argv)


def baked_overlay(context: StageContext) -> Path | None:
    """Give the overlay's folder, or `None` if `merge_patches` has not run."""
    folder = context.folder("merge_patches")
    if folder is None:
        return None
    return folder / "overlay"


def portable_for(context: StageContext) -> Portable:
    """Give what names the model's files the same way on every machine."""
    # Imported late, so that a cached run does not pay for the library.
    from ..registry import Portable

    overlay = baked_overlay(context)

    def label(path: Path) -> str:
        # A baked file is named from the run's folder, since only that copy has the line that is meant.
        if overlay and path.is_relative_to(overlay):
            return f"merge_patches/overlay/{path.relative_to(overlay).as_posix()}"
        return context.project.label(path)

    return Portable(label, context.scratch)


def probe_model(context: StageContext, job: str, request: Mapping[str, Any] | None = None) -> Any:
    """Run a project's `module:function` on the patched model, which it finds in `request["model"]`."""
    with patched_model(context) as (spec, overlay):
        return context.probe(job, {**(request or {}), "model": spec}, overlay=overlay)


def ask_model(context: StageContext, request: ModelRequest[Answer]) -> Answer:
    """Run one of the probe's own jobs on the patched model, which is filled into the request."""
    with patched_model(context) as (spec, overlay):
        return context.ask(dataclasses.replace(request, model=spec), overlay=overlay)


def by_mode(spec: ModelSpec) -> list[ModelSpec]:
    """Split a factory's model into one for each mode, so that they can run at once. A command is one."""
    if spec.command:
        return [spec]
    return [dataclasses.replace(spec, modes=[mode]) for mode in dict.fromkeys(spec.modes)]


@contextlib.contextmanager
def patched_model(context: StageContext) -> Iterator[tuple[ModelSpec, Path | None]]:
    """Give the model with its overlay if it is baked, and else under the patcher or under monkey patches."""
    overlay = baked_overlay(context)
    if overlay is None and context.variant.patcher:
        # This is the model that `merge_patches` holds the baked one to.
        yield dataclasses.replace(model_spec(context), patcher=context.variant.patcher), None
        return
    if overlay is not None or not context.variant.patches:
        yield model_spec(context), overlay
        return
    # Imported late, so that a cached run does not pay for the patch library.
    from ..patches.drift.report import drift_problems
    from ..patches.verification.monkey_plan import monkey_plan_before_bake
    from .patch_set import read_patch_set

    patch_set = read_patch_set(context)
    skip_failures = context.setting("merge_patches.on_error") == "skip"
    plan = monkey_plan_before_bake(patch_set, skip_failures=skip_failures)
    try:
        yield dataclasses.replace(model_spec(context), patches=plan), None
    except ProbeError as error:
        # After an upgrade, drift is the likely cause, and `merge_patches` will not get to say so.
        raise ProbeError(*error.problems, *drift_problems(patch_set)) from None
