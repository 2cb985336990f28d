"""Run the model on the baked source, and hold it against the monkey-patched and the unpatched model."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ... import patches
from ...formats.patches import Culprit, ModelCheck
from ...patches import Baked, Patch, Plan
from . import findings
from .bisection import smallest_set
from .explanation import explain
from .findings import Findings
from .outputs import write_overlay
from .plan import PatchSet, resolved_plan
from .recordings import EVERYTHING, Difference, Recorder, Recording, Tolerance
from .schema import MergePatchesSettings

_Differs = Callable[[Recording, dict[str, Any]], list[Difference]]
"""From the baked model of some of the patches, and their monkey-patching plan."""


@dataclass(frozen=True)
class _Rival:
    """A model that the baked one must match."""

    name: str
    plan: dict[str, Any] | None
    tolerance: Tolerance
    groups: Sequence[str]


def verify(settings: MergePatchesSettings, patch_set: PatchSet, plan: Plan, baked: Baked) -> Findings:
    if not patch_set.context.variant.model.factory or not baked.files:
        return Findings()
    if not (settings.verify or settings.match_unpatched):
        return Findings("not verified")
    verifier = _Verifier(settings, patch_set, baked)
    found = verifier.found
    if settings.verify:
        verifier.against_monkey_patches(resolved_plan(plan, baked))
    # A model that fails both ways may yet run unpatched, and then a patch can be named.
    named = any(verifier.baked.error and each.status == "different" for each in found.checks)
    hopeless = named or any(each.status == "unstable" for each in found.checks)
    if settings.match_unpatched and not hopeless:
        verifier.against_unpatched()
    found.warnings += findings.blind_spots(verifier.baked)
    found.summary = "; ".join(findings.verdict(each) for each in found.checks)
    return found


class _Verifier:
    def __init__(self, settings: MergePatchesSettings, patch_set: PatchSet, baked: Baked) -> None:
        self.settings, self.patch_set, self.context = settings, patch_set, patch_set.context
        self.records = baked.records
        self.live = [each for each in baked.records if each.status not in ("inactive", "failed")]
        self.recorder = Recorder(self.context)
        self.baked = self.recorder.record("baked", overlay=self.context.out / "overlay")
        self.found = Findings()

    def against_monkey_patches(self, plan: dict[str, Any]) -> None:
        rival = _Rival("monkey-patched", plan, Tolerance(self.settings.rtol, self.settings.atol), EVERYTHING)
        late, check, differences = self._compare(rival)
        self._note_reach(plan, late)
        if check.status != "different":
            return
        why = explain(self.recorder, plan, self.baked, late, rival.tolerance, narrow=self.settings.bisect)
        check.causes = why.causes

        def differs(baked: Recording, subset: dict[str, Any]) -> list[Difference]:
            other = self.recorder.record(rival.name, plan=subset, mend=bool(why.causes) or None)
            return self.recorder.compare(baked, other, rival.tolerance)

        if not why.is_whole:
            self._fail(check, differences, [*why.causes, *self._bisect(check, differences, differs)], late)
            return
        missed = [each.patch for each in self.live if each.definition and each.definition.name in why.targets]
        notes = [*why.causes, *_blame(check, missed)]
        if self.context.setting("bakes_first"):
            check.status = "accepted"
            self.found.warnings.append(findings.message(check, differences, notes, measured=False))
        else:
            self._fail(check, differences, [*notes, findings.BAKE_FIRST], late)

    def against_unpatched(self) -> None:
        settings = self.settings
        tolerance = Tolerance(
            settings.rtol if settings.unpatched_rtol is None else settings.unpatched_rtol,
            settings.atol if settings.unpatched_atol is None else settings.unpatched_atol,
        )
        groups = ["outputs", "gradients"] if settings.unpatched_gradients else ["outputs"]
        unpatched, check, differences = self._compare(_Rival("unpatched", None, tolerance, groups))

        def differs(baked: Recording, subset: dict[str, Any]) -> list[Difference]:
            return self.recorder.compare(baked, unpatched, tolerance, groups)

        if check.status == "different":
            notes = [] if unpatched.error else self._bisect(check, differences, differs)
            self._fail(check, differences, notes, unpatched)

    def _compare(self, rival: _Rival) -> tuple[Recording, ModelCheck, list[Difference]]:
        """The status is `different` only where the patches can be to blame."""
        other = self.recorder.record(rival.name, plan=rival.plan)
        differences = self.recorder.compare(self.baked, other, rival.tolerance, rival.groups)
        check = ModelCheck(
            against=rival.name,
            status="equal",
            compared=findings.compared(self.baked, rival.groups),
            differences=[],
            causes=[],
            culprits=[],
        )
        check.differences = [each.describe(measured=False) for each in differences if each.group != "error"]
        self.found.checks.append(check)
        if gaps := [each.gap for each in differences if each.gap is not None]:
            self.found.measurements[f"largest difference from the {rival.name} model"] = max(gaps)
        if self.baked.error and other.error:
            check.status = "error"
            self.found.failures.append(f"the model fails both baked and {rival.name}: {other.error}")
        elif differences and (noise := self._noise(rival, other)):
            check.status = "unstable"
            self.found.failures.append(findings.not_deterministic(rival.name, noise))
        elif differences:
            check.status = "different"
        return other, check, differences

    def _noise(self, rival: _Rival, first: Recording) -> list[Difference]:
        if self.baked.error or first.error:
            return []
        second = self.recorder.record(rival.name, plan=rival.plan)
        return self.recorder.compare(second, first, rival.tolerance, rival.groups)

    def _bisect(self, check: ModelCheck, fault: list[Difference], differs: _Differs) -> list[str]:
        def shows(subset: list[Patch]) -> bool:
            plan = self.patch_set.plan(subset)
            baked = patches.bake(plan)
            # A patch may need another that is left out, such as the one that creates its target.
            if baked.failures:
                return False
            overlay = Path(tempfile.mkdtemp(dir=self.context.scratch))
            write_overlay(overlay, baked.files)
            recording = self.recorder.record("baked", overlay=overlay)
            found = differs(recording, resolved_plan(plan, baked))
            shutil.rmtree(recording.path.parent)
            return bool(found) and _errors(found) == _errors(fault)

        if not self.settings.bisect:
            return []
        return _blame(check, smallest_set([each.patch for each in self.live], shows))

    def _fail(
        self, check: ModelCheck, differences: list[Difference], notes: list[str], other: Recording
    ) -> None:
        tracebacks = [each.error.partition("\n")[2] for each in (self.baked, other) if each.error]
        self.found.failures.append(
            findings.message(check, differences, [*notes, *filter(None, tracebacks)], measured=True)
        )

    def _note_reach(self, plan: dict[str, Any], late: Recording) -> None:
        reached = {plan["patches"][place]["number"]: ran for place, ran in sorted(late.reached.items())}
        self.found.reached = reached
        if idle := [self.records[number].patch for number, ran in reached.items() if ran is False]:
            self.found.warnings.append(findings.never_reached(idle))


def _blame(check: ModelCheck, culprits: list[Patch]) -> list[str]:
    check.culprits = [Culprit(target=each.target, patch=each.patch) for each in culprits]
    return [findings.caused_by(culprits)] if culprits else []


def _errors(differences: list[Difference]) -> list[tuple[str, str]]:
    """Which model raised which type. A subset that crashes in a new way says nothing about the fault."""
    return [(each.name, each.how.partition(":")[0]) for each in differences if each.group == "error"]
