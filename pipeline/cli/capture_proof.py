"""The steps of `capture` that need a variant: baking what was found, and holding it against the function."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .. import files, patches
from ..errors import KilnError, Problem
from ..patches import Baked, Plan, SourceIndex
from ..patches.applying import journal
from ..patches.capture.running import RunFindings, observe
from ..stages import StageContext
from ..stages.merge_patches.bisection import smallest_set
from ..stages.merge_patches.explanation import explain
from ..stages.merge_patches.outputs import write_overlay
from ..stages.merge_patches.plan import resolved_plan
from ..stages.merge_patches.recordings import Recorder, Recording, Tolerance, describe
from ..stages.merge_patches.schema import MergePatchesSettings
from ..wording import count, listing

_THEIRS = "function-patched"


@dataclass
class Verdict:
    text: str
    differs: bool = False


def capture(context: StageContext, call: str, watch: list[str], glue: Path) -> RunFindings:
    """What the function amounts to, less the records that cannot be baked. Writes the glue module."""
    imports = context.variant.imports
    found = observe(context.probe, call, watch, _index(context), glue=glue.stem, imports=imports)
    if found.glue:
        files.write_text(glue, found.glue)
    while (baked := _bake(context, found)[1]).failures:
        for target, problem in {each.patch.target: each.problem for each in reversed(baked.failures)}.items():
            found.leave_out(target, str(problem).removeprefix(f"{target}: "))
    found.notes += map(Problem, _patched_twice(found, baked))
    if found.glue and not any(each.patch.startswith(f"{glue.stem}.") for each in found.patches):
        glue.unlink()
        found.glue = None
    return found


def _patched_twice(found: RunFindings, baked: Baked) -> list[str]:
    """Baking retires plain assignments and registration calls, but no other way of patching."""
    live = {each.patch.target for each in baked.records if not each.retired}
    if targets := [each for each in found.on_import if each in live]:
        fix = "Remove the code that patches on import, now that the manifest holds its patches"
        return [f"importing the port patches {listing(targets)}, and baked source may import it. {fix}"]
    return []


def _index(context: StageContext) -> SourceIndex:
    return SourceIndex(context.import_roots(), journal.originals(context.project.root))


def _bake(context: StageContext, found: RunFindings) -> tuple[Plan, Baked]:
    allowed = context.setting("merge_patches.allow_packages")
    plan = patches.plan_patches(found.patches, _index(context), allow_packages=allowed)
    return plan, patches.bake(plan)


def prove(context: StageContext, settings: MergePatchesSettings, found: RunFindings) -> Verdict:
    if not context.variant.model.factory:
        return Verdict(
            "Not proven: there is no model to run. Name a variant that has one, as in variant=NAME."
        )
    return _Proof(context, settings, found).run()


class _Proof:
    def __init__(self, context: StageContext, settings: MergePatchesSettings, found: RunFindings) -> None:
        self.found, self.tolerance = found, Tolerance(settings.rtol, settings.atol)
        self.recorder = Recorder(context)
        plan, baked = _bake(context, found)
        self.monkey_plan, self.twice = resolved_plan(plan), _patched_twice(found, baked)
        self.theirs = self._under_function()
        if self.theirs.error:
            raise KilnError(f"not proven: the model fails under the function itself: {self.theirs.error}")
        write_overlay(context.scratch / "overlay", baked.files)
        self.baked = self.recorder.record("baked", overlay=context.scratch / "overlay")

    def run(self) -> Verdict:
        differences = self.recorder.compare(self.baked, self.theirs, self.tolerance)
        if not differences:
            return Verdict(self._agreement())
        headline = f"the baked model differs from the model under the function: {describe(differences)}"
        traceback = (self.baked.error or "").partition("\n")[2]
        return Verdict("\n".join(filter(None, [headline, *self._causes(), traceback])), differs=True)

    def _under_function(self, undo: list[str] | None = None) -> Recording:
        return self.recorder.record(_THEIRS, plan={**self.found.request, "undo": undo})

    def _agree(self, first: Recording, second: Recording) -> bool:
        return not self.recorder.compare(first, second, self.tolerance)

    def _agreement(self) -> str:
        parts = [count(self.baked.outputs, "output"), count(self.baked.gradients, "gradient")]
        parts.append(count(len(self.baked.operators), "operator"))
        lines = [f"Proven: the baked model equals the model under the function in {', '.join(parts)}."]
        reached = self.recorder.record("monkey-patched", plan=self.monkey_plan).reached
        records = self.monkey_plan["patches"]
        if idle := dict.fromkeys(records[place]["target"] for place, ran in reached.items() if ran is False):
            lines.append(f"That says nothing of what the model never reached: {listing(idle, 10)}.")
        if not self.baked.has_values:
            lines.append("The model's tensors hold no values, so only their shapes were compared.")
        if self.baked.not_numbers:
            lines.append(f"NaN proves little, and is in {listing(self.baked.not_numbers, 3)}.")
        return "\n".join(lines)

    def _causes(self) -> list[str]:
        """Each cause is put to the test: the model runs again with it taken away."""
        if not self._agree(self._under_function(), self.theirs):
            return ["the model is not deterministic: two runs under the function disagree as well"]
        missed, rest, causes = self.found.missed, self.theirs, []
        if missed and not self._agree(rest := self._under_function(missed), self.theirs):
            needed = smallest_set(missed, lambda some: self._agree(self._under_function(some), rest))
            causes.append(f"caused by what the manifest leaves out: {listing(needed, 10)}")
        if self._agree(self.baked, rest):
            return causes
        late = self.recorder.record("monkey-patched", plan=self.monkey_plan)
        if not self._agree(self.baked, late):
            causes += explain(self.recorder, self.monkey_plan, self.baked, late, self.tolerance).causes
        if not self._agree(late, rest):
            causes += self._unlike_the_function(missed)
        return [*causes, *(f"the likely cause: {each}" for each in self.twice)] or ["no cause was found"]

    def _unlike_the_function(self, missed: list[str]) -> list[str]:
        """The targets whose records, applied late, do not do what the function did to them."""

        def shows(targets: list[str]) -> bool:
            others = [
                each for name, places in self.found.places.items() if name not in targets for each in places
            ]
            records = [each for each in self.monkey_plan["patches"] if each["target"] in targets]
            late = self.recorder.record("monkey-patched", plan={**self.monkey_plan, "patches": records})
            return not self._agree(late, self._under_function([*missed, *others]))

        if shows([]):
            # Taking a module out again does not undo the imports that it made possible.
            planted = listing(each for each in missed if each.startswith("sys.modules["))
            return [f"caused by something that is not watched, such as {planted or 'a setting of torch'}"]
        return [
            f"caused by {target}: its record reaches names that the function leaves alone, "
            "or its patch needs state that the function sets up (see the notes)"
            for target in smallest_set(list(self.found.places), shows)
        ]
