"""Find out whether a baked model differs because late monkey patches missed a reference."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...formats.comparison import MissedReference
from ...formats.monkey import MonkeyPlan
from .bisection import smallest_set
from .comparison import RunComparer
from .recordings import ModelRecorder, ModelRun

_VERBS = {"subclass": "extends", "instance": "is of"}


@dataclass
class DifferenceCauses:
    """What monkey patches missed, as far as that explains a difference."""

    causes: list[str] = field(default_factory=list)
    targets: set[str] = field(default_factory=set)
    """The definitions whose originals they concern."""
    is_whole: bool = False
    """Whether the causes account for all of the difference."""


def explain(
    recorder: ModelRecorder,
    comparer: RunComparer,
    plan: MonkeyPlan,
    baked: ModelRun,
    late: ModelRun,
    *,
    narrow: bool = True,
) -> DifferenceCauses:
    """Run the monkey-patched model again with its missed references rebound, and see what that changes.

    `late` is its run as it is. With `narrow`, further runs find which of the references matter.
    """

    def suffices(subset: list[MissedReference]) -> bool:
        places = [reference.place for reference in subset]
        return comparer.agree(baked, recorder.monkey_patched(plan, rebind=True, rebind_only=places).result())

    if baked.error:
        return DifferenceCauses()
    run = recorder.monkey_patched(plan, rebind=True).result()
    rebound = [reference for reference in run.recording.references if reference.rebound]
    if rebound and comparer.agree(baked, run):
        if narrow:
            rebound = smallest_set(rebound, suffices)
        targets = {reference.target for reference in rebound}
        return DifferenceCauses(list(map(_missed, rebound)), targets, is_whole=True)
    if rebound and (run.error or comparer.agree(run, late)):
        return _likely_causes(run, [])
    return _likely_causes(run, rebound)


def _likely_causes(run: ModelRun, mattered: list[MissedReference]) -> DifferenceCauses:
    """Explain what rebinding did not: `mattered` holds the references if it changed the model at all."""
    # What was computed at import, and what Python will not let be changed, cannot be put to the test.
    fixed = [reference for reference in run.recording.references if not reference.rebound]
    used_at_import = run.recording.used_at_import
    causes = [_missed(reference) for reference in mattered]
    causes += [f"likely cause: {_missed(reference)}" for reference in fixed]
    causes += [
        f"likely cause: the original {target} was used at import, before any late monkey patch"
        for target in used_at_import
    ]
    targets = {reference.target for reference in (*mattered, *fixed)}.union(used_at_import)
    # A new base does not redo what the old one did as the subclass was defined, such as adding fields.
    rebased = any(reference.kind == "subclass" for reference in mattered)
    return DifferenceCauses(causes, targets, is_whole=bool(fixed or used_at_import or rebased))


def _missed(reference: MissedReference) -> str:
    return (
        f"a late monkey patch misses the {reference.kind} {reference.place}, "
        f"which still {_VERBS.get(reference.kind, 'holds')} the original {reference.target}"
    )
