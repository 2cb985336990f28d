"""Time the baked model's step against the unpatched one, and name the patches that make it slower."""

from __future__ import annotations

import dataclasses
import functools
from pathlib import Path

from ... import patches
from ...errors import ProbeError
from ...formats.comparison import TimingRequest
from ..patch import Patch
from ..patch_set import PatchSet
from ..results import Baked
from .bisection import smallest_set
from .findings import VerificationFindings, caused_by
from .recordings import ModelRecorder, temporary_overlay

_SLOWER = 1.15
_NOTICEABLE_SECONDS = 0.0002
"""Equal runs in two processes differ by up to about these two."""


def time_patches(
    recorder: ModelRecorder, patch_set: PatchSet, baked: Baked, overlay: Path, *, bisect: bool
) -> VerificationFindings:
    """Give the times as measurements, and a warning for each mode that the patches make slower."""
    try:
        return _time_patches(recorder, patch_set, baked, overlay, bisect)
    except ProbeError as error:
        return VerificationFindings(failures=[f"the steps could not be timed: {error}"])


def _time_patches(
    recorder: ModelRecorder, patch_set: PatchSet, baked: Baked, overlay: Path, bisect: bool
) -> VerificationFindings:
    found = VerificationFindings()
    unpatched, patched = _times(recorder, None), _times(recorder, overlay)
    if any(_is_slower(patched[mode], unpatched[mode]) for mode in patched):
        # Another program may have taken the machine for a moment.
        unpatched = _fastest(unpatched, _times(recorder, None))
        patched = _fastest(patched, _times(recorder, overlay))
    live = [record.patch for record in baked.records if record.status not in ("inactive", "failed")]
    for mode, seconds in patched.items():
        found.measurements[f"seconds for an unpatched step of {mode}"] = unpatched[mode]
        found.measurements[f"seconds for a patched step of {mode}"] = seconds
        if not _is_slower(seconds, unpatched[mode]):
            continue
        lines = [
            f"a step of {mode} takes {seconds / unpatched[mode]:,.1f} times as long with the patches: "
            f"{seconds * 1000:,.2f} ms against {unpatched[mode] * 1000:,.2f} ms"
        ]
        if bisect:
            lines += _causes(recorder, patch_set, live, mode, unpatched[mode], seconds)
        found.warnings.append("\n".join(lines))
    return found


def _causes(
    recorder: ModelRecorder,
    patch_set: PatchSet,
    suspects: list[Patch],
    mode: str,
    base: float,
    seconds: float,
) -> list[str]:
    """Take out the patches that add half of the time, until what is left is no slower."""

    def time_of(subset: list[Patch]) -> float:
        baked = patches.bake(patch_set.plan(subset))
        # A patch may need another that is left out.
        if baked.failures or not baked.files:
            return base
        try:
            return _times(recorder, temporary_overlay(recorder.probe, baked.files))[mode]
        except ProbeError:
            return base

    def takes_longer_than(limit: float, subset: list[Patch]) -> bool:
        return time_of(subset) > limit

    lines = []
    while suspects and _is_slower(seconds, base):
        culprits = smallest_set(suspects, functools.partial(takes_longer_than, (base + seconds) / 2))
        lines.append(caused_by(culprits))
        suspects = [patch for patch in suspects if patch not in culprits]
        seconds = time_of(suspects)
    return lines


def _times(recorder: ModelRecorder, overlay: Path | None) -> dict[str, float]:
    recorder.probe.progress("timing the model")
    model = recorder.model
    if overlay is None:
        model = dataclasses.replace(model, patcher=None)
    return recorder.probe.ask(TimingRequest(model=model), overlay=overlay)


def _fastest(one: dict[str, float], other: dict[str, float]) -> dict[str, float]:
    return {mode: min(one[mode], other[mode]) for mode in one}


def _is_slower(seconds: float, base: float) -> bool:
    return seconds > max(base * _SLOWER, base + _NOTICEABLE_SECONDS)
