"""Run the model on the baked source, and hold it against the monkey-patched and the unpatched model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ... import patches
from ...formats.comparison import VALUE_GROUPS, ModelDifference, Tolerance
from ...formats.monkey import MonkeyPlan
from ...formats.patches import Culprit, ModelCheck
from ...wording import listing
from ..patch import Patch
from ..patch_set import PatchSet
from ..planner.plan import Plan
from ..results import Baked
from . import findings
from .bisection import smallest_set
from .comparison import RunComparer, describe
from .explanation import explain
from .findings import VerificationFindings
from .monkey_plan import monkey_plan
from .recordings import ModelRecorder, ModelRun

_SubsetCheck = Callable[[ModelRun, MonkeyPlan], list[ModelDifference]]
"""Finds the differences that some of the patches cause, from their baked model and their plan."""


@dataclass(frozen=True)
class PortReference:
    """A port's own patching, which takes the place of the built-in monkey patches."""

    patcher: str
    runs_first: bool = False
    """Whether baked source needs what is left of it, for the modules that it makes by hand."""


@dataclass(frozen=True, kw_only=True)
class VerificationOptions:
    """Which models the baked one must match, and what to do if it does not."""

    monkey_patched: Tolerance | None
    """How closely it must match the monkey-patched model. `None`: they are not compared."""
    port: PortReference | None = None
    unpatched: Tolerance | None = None
    """How closely it must match the unpatched model. `None`: they are not compared."""
    unpatched_gradients: bool = True
    """Whether gradients and parameters must match the unpatched model's too."""
    bisect: bool = True
    """Run the model on subsets of the patches, to name those that cause a difference."""
    accept_missed_references: bool = False
    """Only warn of a difference that comes from a reference which monkey patches miss."""


def verify(
    recorder: ModelRecorder,
    patch_set: PatchSet,
    plan: Plan,
    baked: Baked,
    overlay: Path,
    options: VerificationOptions,
) -> VerificationFindings:
    """Check the bake of a patch set's plan, whose files are in `overlay`, by running the model."""
    port = options.port
    on_overlay = recorder
    if port and port.runs_first:
        on_overlay = recorder.after(port.patcher)
    # All that is sure to be needed starts now, and shares the cores.
    baked_run = on_overlay.baked(overlay)
    monkey_patches = monkey_plan(plan, baked)
    late = port_run = None
    if options.monkey_patched is not None:
        late = recorder.monkey_patched(monkey_patches)
        if port:
            port_run = recorder.port_patched(port.patcher)
    unpatched = None if options.unpatched is None else recorder.unpatched()

    verifier = _Verifier(recorder, patch_set, baked, baked_run.result(), options)
    if late and port_run:
        verifier.against_port(port_run.result(), late.result(), monkey_patches)
    elif late:
        verifier.against_monkey_patches(late.result(), monkey_patches)
    if unpatched and not verifier.is_settled():
        verifier.against_unpatched(unpatched.result())
    verifier.found.warnings += findings.blind_spots(verifier.baked_run)
    verifier.found.warnings += findings.not_compared(verifier.found.checks)
    return verifier.found


@dataclass
class _CheckInProgress:
    """The baked model against one other: the document's entry, and what the messages need besides."""

    entry: ModelCheck
    other: ModelRun
    differences: list[ModelDifference]


class _Verifier:
    def __init__(
        self,
        recorder: ModelRecorder,
        patch_set: PatchSet,
        baked: Baked,
        baked_run: ModelRun,
        options: VerificationOptions,
    ) -> None:
        self.found = VerificationFindings()
        self.baked_run = baked_run
        self._recorder = recorder
        self._patch_set = patch_set
        self._options = options
        self._records = baked.records
        self._live = [record for record in baked.records if record.status not in ("inactive", "failed")]

    def is_settled(self) -> bool:
        """Say whether a further check could add nothing.

        A model that fails both baked and monkey-patched may yet run unpatched, and then a patch can be named.
        """
        statuses = {check.status for check in self.found.checks}
        return "unstable" in statuses or ("different" in statuses and bool(self.baked_run.error))

    def against_monkey_patches(self, late: ModelRun, plan: MonkeyPlan) -> None:
        """Compare values and operators with those of the monkey-patched model."""
        comparer = RunComparer(self._recorder, self._options.monkey_patched or Tolerance())
        check = self._check(late, comparer)
        self._note_reach(plan, late)
        if check.entry.status == "different":
            self._find_cause(check, comparer, plan)

    def against_port(self, port_run: ModelRun, late: ModelRun, plan: MonkeyPlan) -> None:
        """Compare values and operators with those of the model under the port's own patcher."""
        comparer = RunComparer(self._recorder, self._options.monkey_patched or Tolerance())
        check = self._check(port_run, comparer)
        # The built-in patches judge nothing here. They can be watched and taken apart, as the port's cannot.
        self._note_reach(plan, late)
        if check.entry.status != "different":
            return
        if comparer.agree(late, check.other):
            self._find_cause(check, comparer, plan)
        else:
            self._fail(check, [findings.NOT_THE_MANIFEST])

    def _find_cause(self, check: _CheckInProgress, comparer: RunComparer, plan: MonkeyPlan) -> None:
        """Fail or accept a difference from a model that the plan's monkey patches give."""
        why = explain(
            self._recorder, comparer, plan, self.baked_run, check.other, narrow=self._options.bisect
        )
        check.entry.causes = why.causes

        def check_subset(baked_run: ModelRun, subset: MonkeyPlan) -> list[ModelDifference]:
            late = self._recorder.monkey_patched(subset, rebind=bool(why.causes)).result()
            return comparer.differences(baked_run, late)

        if not why.is_whole:
            self._fail(check, [*why.causes, *self._bisect(check, check_subset)])
            return
        missed = [
            record.patch
            for record in self._live
            if record.definition and not why.targets.isdisjoint([record.definition.name, record.patch.target])
        ]
        notes = [*why.causes, *_blame(check.entry, missed)]
        if self._options.accept_missed_references:
            check.entry.status = "accepted"
            self.found.warnings.append(
                findings.mismatch(check.entry, check.differences, notes, measured=False)
            )
        else:
            self._fail(check, [*notes, findings.BAKE_FIRST])

    def against_unpatched(self, unpatched: ModelRun) -> None:
        """Compare the values, perhaps without what follows from gradients, with the unpatched model's."""
        groups = list(VALUE_GROUPS)
        if not self._options.unpatched_gradients:
            groups = [group for group in groups if group not in ("gradients", "parameters")]
        comparer = RunComparer(self._recorder, self._options.unpatched or Tolerance(), groups)
        check = self._check(unpatched, comparer)
        if check.entry.status != "different":
            return
        notes = []
        if not check.other.error:
            notes = self._bisect(check, lambda baked_run, _: comparer.differences(baked_run, check.other))
        self._fail(check, notes)

    def _check(self, other: ModelRun, comparer: RunComparer) -> _CheckInProgress:
        """Compare with another model. The status is `different` only where patches can be to blame."""
        baked_run = self.baked_run
        found = comparer.compare(baked_run, other)
        noise = []
        if found.differences and not baked_run.error and not other.error:
            noise = comparer.measure_noise(other)
            if comparer.equal_runs:
                found = comparer.compare(baked_run, other)
        differences = [*found.differences, *found.unstable]
        left_out = [*baked_run.recording.opaque, *other.recording.opaque, *found.not_compared]
        entry = ModelCheck(
            against=other.name,
            status="different" if differences else "equal",
            compared=findings.compared(baked_run, comparer.groups),
            differences=[describe(one, measured=False) for one in differences if one.group != "error"],
            causes=[],
            culprits=[],
            not_compared=list(dict.fromkeys(left_out)) or None,
        )
        self.found.checks.append(entry)
        gaps = [one.gap for one in (*differences, *found.within_noise) if one.gap is not None]
        if gaps:
            self.found.measurements[f"largest difference from the {other.name} model"] = max(gaps)
        if baked_run.error and other.error:
            entry.status = "error"
            self.found.failures.append(f"the model fails both baked and {other.name}: {other.error}")
        elif found.unstable or any(one.group not in VALUE_GROUPS for one in noise):
            entry.status = "unstable"
            self.found.failures.append(findings.not_deterministic(other.name, noise or found.unstable))
        elif found.within_noise and not differences:
            self.found.warnings.append(findings.judged_against_noise(other.name, noise or found.within_noise))
        return _CheckInProgress(entry, other, differences)

    def _bisect(self, check: _CheckInProgress, check_subset: _SubsetCheck) -> list[str]:
        """Find the patches that cause a check to fail, and return the note that names them."""

        def shows(subset: list[Patch]) -> bool:
            plan = self._patch_set.plan(subset)
            baked = patches.bake(plan)
            # A patch may need another that is left out, such as the one that creates its target.
            if baked.failures:
                return False
            baked_run = self._recorder.baked_from(baked.files).result()
            differences = check_subset(baked_run, monkey_plan(plan, baked))
            baked_run.discard()
            # A subset that crashes in a new way says nothing about the fault.
            return bool(differences) and _errors(differences) == _errors(check.differences)

        if not self._options.bisect:
            return []
        return _blame(check.entry, smallest_set([record.patch for record in self._live], shows))

    def _fail(self, check: _CheckInProgress, notes: list[str]) -> None:
        tracebacks = [run.traceback for run in (self.baked_run, check.other) if run.traceback]
        message = findings.mismatch(check.entry, check.differences, [*notes, *tracebacks], measured=True)
        self.found.failures.append(message)

    def _note_reach(self, plan: MonkeyPlan, late: ModelRun) -> None:
        for place, ran in sorted(late.recording.reached):
            number = plan.patches[place].number
            assert number is not None
            self.found.reached[number] = ran
        idle = [self._records[number].patch for number, ran in self.found.reached.items() if ran is False]
        if idle:
            self.found.warnings.append(findings.never_reached(idle))
        if around := [plan.patches[place].patch for place in late.recording.between_calls]:
            self.found.warnings.append(
                "checked only through what they hand to the model, the loss or the optimizer, since they run "
                f"between the model's calls: {listing(around)}"
            )


def _blame(entry: ModelCheck, culprits: list[Patch]) -> list[str]:
    entry.culprits = [Culprit(target=patch.target, patch=patch.patch) for patch in culprits]
    if not culprits:
        return []
    return [findings.caused_by(culprits)]


def _errors(differences: list[ModelDifference]) -> list[tuple[str, str]]:
    """List which model raised which type of error."""
    return [(found.name, found.how.partition(":")[0]) for found in differences if found.group == "error"]
