"""Bake the variant's patches, check the result, and write the stage's files."""

from __future__ import annotations

from ... import patches
from ...errors import InputError
from ...formats.comparison import Tolerance
from ...formats.storage import write_document
from ...patches import Baked, Plan
from ...patches.drift.report import DriftReport, check_drift
from ...patches.patch_set import PatchSet
from ...patches.verification.findings import VerificationFindings, verdict
from ...patches.verification.recordings import ModelRecorder
from ...patches.verification.verifier import VerificationOptions, verify
from ..model import model_spec
from ..patch_set import read_patch_set
from ..protocol import Outcome, StageContext
from . import outputs, summary
from .schema import MergePatchesResult, MergePatchesSettings


def build(settings: MergePatchesSettings, context: StageContext) -> Outcome[MergePatchesResult]:
    """Run the stage. Patches that fail, drift and failed checks are all reported in the one outcome."""
    _check_settings(settings, context)
    patch_set = read_patch_set(context)
    context.progress("baking")
    plan = patch_set.plan()
    baked = Baked(warnings=plan.warnings)
    if plan.patches:
        baked = patches.bake(plan)
    drift = DriftReport()
    if settings.on_drift != "ignore":
        drift = check_drift(patch_set)
    outputs.write_drift(context.out, drift)

    written = not baked.failures or settings.on_error == "skip"
    phrases = [summary.baked_patches(baked, written=written)]
    verified = VerificationFindings()
    if written:
        outputs.write_source(context.out, baked)
    if written and baked.files and context.variant.model.factory:
        if settings.verify or settings.match_unpatched:
            verified = _verify(settings, context, patch_set, plan, baked)
        phrases += [verdict(check) for check in verified.checks] or ["not verified"]
    if drift.drifts:
        phrases.append(drift.headline())

    document = outputs.patches_document(baked, verified, drift, context.project, written=written)
    write_document(context.out, document)
    warnings = [str(warning) for warning in baked.warnings]
    failures = [str(failure.problem) for failure in baked.failures]
    if settings.on_drift == "fail":
        failures += _drift_failures(drift)
        warnings += [f"{label}: ships without a lock, so drift is not checked" for label in drift.shipped]
    else:
        warnings += drift.advice()
    return Outcome(
        summary="; ".join(phrases),
        result=outputs.stage_result(document),
        warnings=warnings + verified.warnings,
        failures=failures + verified.failures,
        measurements=verified.measurements,
    )


def _check_settings(settings: MergePatchesSettings, context: StageContext) -> None:
    problems = []
    for key, value in vars(settings).items():
        # Written so that NaN is refused too.
        if key.endswith(("rtol", "atol")) and value is not None and not value >= 0:
            problems.append(f"merge_patches.{key}: a tolerance must be zero or more, not {value}")
    if settings.match_unpatched and context.variant.patches and not context.variant.model.factory:
        problems.append("merge_patches.match_unpatched needs a model. Set variant.model.factory.")
    if problems:
        raise InputError(*problems)


def _verify(
    settings: MergePatchesSettings, context: StageContext, patch_set: PatchSet, plan: Plan, baked: Baked
) -> VerificationFindings:
    options = VerificationOptions(
        monkey_patched=Tolerance(settings.rtol, settings.atol) if settings.verify else None,
        unpatched=_unpatched_tolerance(settings),
        unpatched_gradients=settings.unpatched_gradients,
        bisect=settings.bisect,
        # Baked first, it is the baked model that is traced and shipped.
        accept_missed_references=context.stages == ("merge_patches", "resolve_ops"),
    )
    recorder = ModelRecorder(context, model_spec(context))
    return verify(recorder, patch_set, plan, baked, context.out / "overlay", options)


def _unpatched_tolerance(settings: MergePatchesSettings) -> Tolerance | None:
    if not settings.match_unpatched:
        return None
    rtol = settings.unpatched_rtol
    if rtol is None:
        rtol = settings.rtol
    atol = settings.unpatched_atol
    if atol is None:
        atol = settings.atol
    return Tolerance(rtol, atol)


def _drift_failures(drift: DriftReport) -> list[str]:
    without_lock = [
        f"{label}: has no lock, which on_drift=fail needs. Write it with `torchkiln lock`."
        for label in drift.without_lock
    ]
    return without_lock + drift.advice()
