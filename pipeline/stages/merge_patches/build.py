"""Bake the variant's patches, check the result, and write the stage's files."""

from __future__ import annotations

from collections import Counter

from ... import files, patches
from ...errors import InputError
from ...formats.patches import PatchesDocument
from ...formats.storage import write_document
from ...patches import Baked
from ...wording import count
from ..protocol import Outcome, StageContext
from . import outputs
from .drift import ACCEPT, DriftReport, check_drift
from .findings import Findings
from .plan import PatchSet, read_patch_set
from .schema import MergePatchesResult, MergePatchesSettings, PatchStatus
from .verification import verify

_Outcome = Outcome[MergePatchesResult]
_STATUSES = ("inlined", "bound", "routed", "inactive", "failed")


def build(settings: MergePatchesSettings, context: StageContext) -> _Outcome:
    _check_settings(settings, context)
    patch_set = read_patch_set(context)
    context.progress("baking")
    plan = patch_set.plan()
    baked = patches.bake(plan) if plan.patches else Baked(warnings=plan.warnings)
    outcome: _Outcome = Outcome(
        summary="",
        warnings=[str(each) for each in baked.warnings],
        failures=[str(each.problem) for each in baked.failures],
    )
    drift = _check_drift(settings, patch_set, outcome)
    checked = Findings()
    written = not baked.failures or settings.on_error == "skip"
    if written:
        outputs.write_source(context.out, baked)
        checked = verify(settings, patch_set, plan, baked)
    if written and baked.failures:
        outputs.write_failed(context.out, baked)
    overlay = baked.files if written else []
    document = PatchesDocument(
        patches=[outputs.patch_entry(each, checked.reached.get(n)) for n, each in enumerate(baked.records)],
        files=[outputs.file_entry(each, context.project) for each in overlay],
        verification=checked.checks,
        drift=drift.entries(),
    )
    write_document(context.out, document)
    outcome.summary = "; ".join(filter(None, [_summary(baked, written), checked.summary, _drifted(drift)]))
    outcome.result = MergePatchesResult(files=[each.path for each in overlay], patches=_statuses(baked))
    outcome.warnings += checked.warnings
    outcome.failures += checked.failures
    outcome.measurements = checked.measurements
    return outcome


def _check_settings(settings: MergePatchesSettings, context: StageContext) -> None:
    problems = [
        f"merge_patches.{key}: a tolerance must be zero or more, not {value}"
        for key, value in vars(settings).items()
        if key.endswith(("rtol", "atol")) and value is not None and not value >= 0
    ]
    if settings.match_unpatched and context.variant.patches and not context.variant.model.factory:
        problems.append("merge_patches.match_unpatched needs a model. Set variant.model.factory.")
    if problems:
        raise InputError(*problems)


def _check_drift(settings: MergePatchesSettings, patch_set: PatchSet, outcome: _Outcome) -> DriftReport:
    if settings.on_drift == "ignore":
        return DriftReport()
    report = check_drift(patch_set.manifests, patch_set.index)
    messages = [*report.messages(), f"{_drifted(report)}. {ACCEPT}"] if report.drifts else []
    if settings.on_drift == "fail":
        fix = "Write it with `torchkiln lock`."
        outcome.failures += [
            f"{label}: has no lock, which on_drift=fail needs. {fix}" for label in report.without_lock
        ]
        outcome.failures += messages
    else:
        outcome.warnings += messages
    if diff := report.diff():
        files.write_text(patch_set.context.out / "drift.diff", diff)
    return report


def _drifted(report: DriftReport) -> str:
    return f"{count(len(report.drifts), 'target')} not as locked" if report.drifts else ""


def _summary(baked: Baked, written: bool) -> str:
    if not baked.records:
        return "no patches to bake"
    total = count(len(baked.records), "patch")
    if not written:
        return f"{len(baked.failures)} of {total} failed; merge_patches.on_error=skip bakes the rest"
    tally = Counter[str](each.status for each in baked.records)
    parts = ", ".join(f"{tally[status]} {status}" for status in _STATUSES if status in tally)
    changed = sum(each.old is not None for each in baked.files)
    return f"{total} in {count(changed, 'file')} ({parts})"


def _statuses(baked: Baked) -> list[PatchStatus]:
    return [
        PatchStatus(
            target=each.patch.target,
            patch=each.patch.patch,
            kind=each.patch.kind,
            status=each.status,
            definition=each.definition.name if each.definition else None,
        )
        for each in baked.records
    ]
