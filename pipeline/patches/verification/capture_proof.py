"""Prove a captured manifest: its baked model must equal the model under the port's own patching."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from ...errors import KilnError
from ...formats.comparison import Tolerance
from ...wording import count, listing
from .bakeable_capture import BakedCapture
from .bisection import smallest_set
from .comparison import RunComparer, summarise
from .explanation import explain
from .findings import blind_spots
from .monkey_plan import monkey_plan
from .recordings import ModelRecorder, ModelRun


@dataclass
class ProofResult:
    """Whether the two models agree, and the message that says in what, or why not."""

    holds: bool
    message: str


def prove(recorder: ModelRecorder, capture: BakedCapture, tolerance: Tolerance) -> ProofResult:
    """Run the model baked and under the patcher, and look for the cause of any difference.

    A model that fails under the patcher itself is a `KilnError`.
    """
    theirs = recorder.under_patcher(capture.found.patcher).result()
    if theirs.error:
        raise KilnError(f"not proven: the model fails under the function itself: {theirs.error}")
    baked = recorder.baked_from(capture.baked.files).result()
    comparer = RunComparer(recorder, tolerance)
    differences = comparer.differences(baked, theirs)
    if not differences:
        return ProofResult(True, _agreement(recorder, capture, baked))
    lines = [
        f"the baked model differs from the model under the function: {'; '.join(summarise(differences))}"
    ]
    lines += _CauseSearch(recorder, comparer, capture).causes(baked, theirs)
    if baked.traceback:
        lines.append(baked.traceback)
    return ProofResult(False, "\n".join(lines))


def _agreement(recorder: ModelRecorder, capture: BakedCapture, baked: ModelRun) -> str:
    """Say what has been proven, and what has not."""
    recording = baked.recording
    compared = [
        count(recording.counts.get("outputs", 0), "output"),
        count(recording.counts.get("gradients", 0), "gradient"),
        count(len(recording.operators), "operator"),
    ]
    lines = [f"Proven: the baked model equals the model under the function in {', '.join(compared)}."]
    plan = monkey_plan(capture.plan)
    reached = recorder.monkey_patched(plan).result().recording.reached
    idle = dict.fromkeys(plan.patches[place].target for place, ran in reached if ran is False)
    if idle:
        lines.append(f"That says nothing of what the model never reached: {listing(idle, 10)}.")
    lines += [f"{warning[0].upper()}{warning[1:]}." for warning in blind_spots(baked)]
    if recording.opaque:
        lines.append(f"Not compared: {listing(recording.opaque, 3)}.")
    return "\n".join(lines)


class _CauseSearch:
    """Puts each possible cause to the test: the model runs again with it taken away."""

    def __init__(self, recorder: ModelRecorder, comparer: RunComparer, capture: BakedCapture) -> None:
        self._recorder = recorder
        self._comparer = comparer
        self._agree = comparer.agree
        self._capture = capture
        self._found = capture.found
        self._plan = monkey_plan(capture.plan)

    def causes(self, baked: ModelRun, theirs: ModelRun) -> list[str]:
        """Say why the baked model differs from the one under the patcher."""
        if not self._agree(self._without([]), theirs):
            return ["the model is not deterministic: two runs under the function disagree as well"]
        causes = []
        # The model under those of the patcher's changes that the manifest holds.
        captured = theirs
        if self._found.missed:
            captured = self._without(self._found.missed)
            if not self._agree(captured, theirs):
                causes.append(self._left_out(captured))
        if self._agree(baked, captured):
            return causes
        late = self._recorder.monkey_patched(self._plan).result()
        if not self._agree(baked, late):
            causes += explain(self._recorder, self._comparer, self._plan, baked, late).causes
        if not self._agree(late, captured):
            causes += self._unlike_the_patcher()
        if warning := self._capture.patched_twice():
            causes.append(f"the likely cause: {warning}")
        return causes or ["no cause was found"]

    def _without(self, places: Sequence[str]) -> ModelRun:
        """Run the model under the patcher, with its changes at these places taken back."""
        return self._recorder.under_patcher(self._found.patcher, undo=places).result()

    def _left_out(self, captured: ModelRun) -> str:
        needed = smallest_set(self._found.missed, lambda places: self._agree(self._without(places), captured))
        return f"caused by what the manifest leaves out: {listing(needed, 10)}"

    def _unlike_the_patcher(self) -> list[str]:
        """Name the targets whose records, applied late, do not do what the patcher did to them."""
        if self._differs_in([]):
            # Taking a module out again does not undo the imports that it made possible.
            planted = listing(place for place in self._found.missed if place.startswith("sys.modules["))
            return [f"caused by something that is not watched, such as {planted or 'a setting of torch'}"]
        return [
            f"caused by {target}: its record reaches names that the function leaves alone, "
            "or its patch needs state that the function sets up (see the notes)"
            for target in smallest_set(list(self._found.places), self._differs_in)
        ]

    def _differs_in(self, targets: list[str]) -> bool:
        """Say whether records and patcher disagree when both change these targets alone."""
        undone = list(self._found.missed)
        for target, places in self._found.places.items():
            if target not in targets:
                undone += places
        records = [record for record in self._plan.patches if record.target in targets]
        late = self._recorder.monkey_patched(dataclasses.replace(self._plan, patches=records)).result()
        return not self._agree(late, self._without(undone))
