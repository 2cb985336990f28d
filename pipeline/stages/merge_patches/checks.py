"""Choose the checks that a variant allows, and run them on a bake."""

from __future__ import annotations

from ...errors import ProbeError
from ...formats.bindings import PortSetup
from ...formats.comparison import Tolerance
from ...patches import Baked, Plan
from ...patches.patch_set import PatchSet
from ...patches.verification.bindings.check import compare_bindings
from ...patches.verification.bindings.imports import check_imports
from ...patches.verification.bindings.verdict import BindingAcceptance, judge
from ...patches.verification.findings import VerificationFindings
from ...patches.verification.recordings import ModelRecorder
from ...patches.verification.timing import time_patches
from ...patches.verification.verifier import PortReference, VerificationOptions, verify
from ..model import model_spec
from ..protocol import StageContext
from .schema import MergePatchesSettings


def check_bake(
    settings: MergePatchesSettings, context: StageContext, patch_set: PatchSet, plan: Plan, baked: Baked
) -> VerificationFindings:
    """Hold the overlay to the patcher and to the model. With neither, check that it imports."""
    variant = context.variant
    overlay = context.out / "overlay"
    has_model = variant.model.is_given
    # Baked first, it is the baked model that is traced and shipped.
    accepts_late = settings.accept_late_misses or context.stages == ("merge_patches", "resolve_ops")
    found = VerificationFindings()
    port = None
    if settings.verify and variant.patcher and variant.patches:
        setup = PortSetup(
            patcher=variant.patcher,
            argv=variant.patcher_argv,
            imports=variant.imports,
            flags_from=variant.flags_from,
        )
        try:
            compared = compare_bindings(context, setup, baked, overlay)
        except ProbeError as error:
            return VerificationFindings(failures=[str(error)])
        accepted = BindingAcceptance(names=settings.accept_differences, late_misses=accepts_late)
        found = judge(compared, accepted, variant.stubs)
        port = PortReference(variant.patcher, runs_first=compared.needs_patcher)
    elif settings.verify and baked.files and not has_model:
        return check_imports(context, baked, overlay, argv=variant.patcher_argv, stubs=variant.stubs)
    if not (has_model and (baked.files or port)):
        return found

    recorder = ModelRecorder(context, model_spec(context))
    options = VerificationOptions(
        monkey_patched=Tolerance(settings.rtol, settings.atol) if settings.verify else None,
        port=port,
        unpatched=_unpatched_tolerance(settings),
        unpatched_gradients=settings.unpatched_gradients,
        bisect=settings.bisect,
        accept_missed_references=accepts_late,
    )
    if settings.verify or settings.match_unpatched:
        found.add(verify(recorder, patch_set, plan, baked, overlay, options))
    if settings.time:
        if port and port.runs_first:
            recorder = recorder.after(port.patcher)
        found.add(time_patches(recorder, patch_set, baked, overlay, bisect=settings.bisect))
    return found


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
