"""Find out whether a baked model differs because late monkey patches missed a reference."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .bisection import smallest_set
from .recordings import Recorder, Recording, Reference, Tolerance


@dataclass
class Explanation:
    causes: list[str] = field(default_factory=list)
    targets: set[str] = field(default_factory=set)
    """The definitions whose originals they concern."""
    is_whole: bool = False
    """Whether the causes account for all of the difference."""


def explain(
    recorder: Recorder,
    plan: Mapping[str, Any],
    baked: Recording,
    late: Recording,
    tolerance: Tolerance,
    *,
    narrow: bool = True,
) -> Explanation:
    """Run the monkey-patched model again with its leftover references mended, and see what that changes."""

    def suffices(subset: list[Reference]) -> bool:
        tried = recorder.record(late.name, plan=plan, mend=[each.place for each in subset])
        return not recorder.compare(baked, tried, tolerance)

    if baked.error:
        return Explanation()
    mended = recorder.record(late.name, plan=plan, mend=True)
    references = [each for each in mended.references if each.mended]
    if references and not recorder.compare(baked, mended, tolerance):
        needed = smallest_set(references, suffices) if narrow else references
        return Explanation(
            [_missed(each) for each in needed], {each.target for each in needed}, is_whole=True
        )
    # What was computed at import, and what Python will not let be changed, cannot be put to that test.
    likely = [_missed(each) for each in mended.references if not each.mended]
    likely += [
        f"the original {each} was used at import, before any late monkey patch"
        for each in mended.used_at_import
    ]
    mattered = references and not mended.error and recorder.compare(mended, late, tolerance)
    # A new base does not redo what the old one did as the subclass was defined, such as adding fields.
    rebased = bool(mattered) and any(each.kind == "subclass" for each in references)
    causes = [*map(_missed, references if mattered else ()), *(f"likely cause: {each}" for each in likely)]
    targets = {each.target for each in mended.references if mattered or not each.mended}
    return Explanation(causes, targets | set(mended.used_at_import), is_whole=bool(likely) or rebased)


def _missed(reference: Reference) -> str:
    verb = {"subclass": "extends", "instance": "is of"}.get(reference.kind, "holds")
    return (
        f"a late monkey patch misses the {reference.kind} {reference.place}, "
        f"which still {verb} the original {reference.target}"
    )
