"""Bake the variant's patches, check the result, and write the stage's files."""

from __future__ import annotations

from ... import patches
from ...errors import InputError
from ...formats.storage import write_document
from ...patches import Baked
from ...patches.drift.report import DriftReport, check_drift
from ...patches.verification.findings import VerificationFindings
from ...wording import count
from ..patch_set import read_patch_set
from ..protocol import Outcome, StageContext
from . import outputs, summary, upkeep
from .checks import check_bake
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
        drift = check_drift(patch_set, plan)
    outputs.write_drift(context.out, drift)

    written = not baked.failures or settings.on_error == "skip"
    phrases = [summary.baked_patches(baked, written=written)]
    verified = VerificationFindings()
    if written:
        outputs.write_source(context.out, baked)
        verified = check_bake(settings, context, patch_set, plan, baked)
        phrases += summary.verdicts(verified, has_files=bool(baked.files))
    if drift.drifts:
        phrases.append(drift.headline())
    if drift.carried:
        phrases.append(f"the edits of {count(len(drift.carried), 'changed target')} still match")

    document = outputs.patches_document(baked, verified, drift, context.project, written=written)
    warnings = [str(warning) for warning in baked.warnings]
    warnings += upkeep.write_merges(context.out, drift, patch_set, document)
    if settings.suggest_edits:
        warnings += upkeep.write_suggestions(context.out, plan, drift)
    write_document(context.out, document)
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
    for key in ("match_unpatched", "time"):
        if getattr(settings, key) and context.variant.patches and not context.variant.model.is_given:
            problems.append(f"merge_patches.{key} needs a model. Set variant.model.factory or command.")
    if problems:
        raise InputError(*problems)


def _drift_failures(drift: DriftReport) -> list[str]:
    without_lock = [
        f"{label}: has no lock, which on_drift=fail needs. Write it with `torchkiln lock`."
        for label in drift.without_lock
    ]
    return without_lock + drift.advice()
