"""Resolve the variant's operator names, trace its model and measure its save list."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ... import files, ops
from ...wording import count, listing
from ..merge_patches.schema import MergePatchesResult
from ..model import probe_model
from ..protocol import Outcome, StageContext
from .checkpointing import checkpoint_request, interpret
from .declared import Declared, resolve_declared
from .schema import OperatorUse, ResolveOpsResult, ResolveOpsSettings
from .uses import merge_uses

_FAKE = (
    "traced on fake tensors: the set can differ from a real run's, since models take other paths on them "
    "and no kernel runs. Trace a smaller real model before you build a runtime from it."
)
_META = (
    "traced on the meta device: the set can differ from a real run's, since torch picks other kernels there"
)


def build(settings: ResolveOpsSettings, context: StageContext) -> Outcome[ResolveOpsResult]:
    declared = resolve_declared(context, context.variant.save_ops)
    policy = ops.policy_source(declared.saved, declared.catalog)
    trace = _trace(context, checkpoint_request(settings.checkpoint, declared.saved, policy))
    uses = merge_uses(declared.shipped, trace["operators"] if trace else [])
    called = {use.name for use in uses if use.modes}
    findings = interpret(settings.checkpoint, declared.saved, trace and trace["checkpoint"], called)
    absent = [*declared.shipped.absent, *declared.saved.absent]
    model = trace and _describe_model(context, trace, uses)
    caveats = [model["caveat"]] if model and model["caveat"] else []
    document = {
        "format": 1,
        "model": model,
        "operators": [asdict(use) for use in uses],
        "absent": [{"name": entry.text, "origin": entry.place} for entry in absent],
        "checkpoint": findings.record,
    }
    files.write_json(context.out / "ops.json", document)
    files.write_text(context.out / "checkpoint_policy.py", policy)
    parts = [*_summary(uses, declared, traced=trace is not None), *findings.summary]
    if trace and context.variant.runtime == "executorch":
        from .export import export_pte

        export_pte(context)
        parts.append("exported model.pte")
    return Outcome(
        summary="; ".join(parts) or "nothing to do: no model and no operator names",
        result=ResolveOpsResult(operators=uses, traced=trace is not None, fake=bool(model and model["fake"])),
        warnings=[*declared.shipped.warnings, *declared.saved.warnings, *caveats, *findings.warnings],
        failures=findings.failures,
    )


def _trace(context: StageContext, checkpoint: Mapping[str, Any] | None) -> dict[str, Any] | None:
    if context.variant.model.factory is None:
        return None
    context.progress("running the model")
    baked = context.result(MergePatchesResult)
    request = {"checkpoint": checkpoint, "baked_patches": baked and [asdict(each) for each in baked.patches]}
    trace: dict[str, Any] = probe_model(context, "tracing.jobs.trace", request)
    return trace


def _describe_model(
    context: StageContext, trace: Mapping[str, Any], uses: list[OperatorUse]
) -> dict[str, Any]:
    model = context.variant.model
    modes = {}
    for mode in dict.fromkeys(model.modes):
        calls = [use.calls[mode] for use in uses if mode in use.calls]
        modes[mode] = {"operators": len(calls), "root": sum(each.as_root > 0 for each in calls)}
    return {
        "factory": model.factory,
        **{key: trace[key] for key in ("class", "parameters", "devices", "examples")},
        "fake": model.fake,
        "caveat": _FAKE if model.fake else _META if "meta" in trace["devices"] else None,
        "modes": modes,
    }


def _summary(uses: list[OperatorUse], declared: Declared, *, traced: bool) -> list[str]:
    parts = []
    if traced:
        parts.append(f"{count(len(uses), 'operator')}, {sum(use.root for use in uses):,} root")
        if patched := sum(any(each.kind == "patch" for each in use.origins) for use in uses):
            parts[0] += f", {patched:,} called by patches"
    elif uses:
        parts.append(f"{count(len(uses), 'operator')} declared, no model")
    if absent := dict.fromkeys(entry.text for entry in (*declared.shipped.absent, *declared.saved.absent)):
        parts.append(f"optional and absent: {listing(absent, 3)}")
    return parts
