"""Capture a port's patching by running it, and keep the records that can be baked."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ... import files
from ...errors import Problem
from ...formats.capture import Patcher
from ...pysource.index import SourceIndex
from ...wording import listing
from ..baker import bake
from ..capture.observation import PatcherFindings, observe_patcher
from ..planner.plan import Plan
from ..planner.resolution import plan_patches
from ..results import Baked
from .recordings import ProbeAccess


@dataclass
class BakedCapture:
    """What a patcher amounts to, with the bake of those records."""

    found: PatcherFindings
    plan: Plan
    baked: Baked

    def patched_twice(self) -> str | None:
        """Warn of targets that the port would patch again when baked source imports it, if there are any."""
        # Baking retires plain assignments and registration calls, but no other way of patching.
        live = {record.patch.target for record in self.baked.records if not record.retired}
        targets = [target for target in self.found.on_import if target in live]
        if not targets:
            return None
        return (
            f"importing the port patches {listing(targets)}, and baked source may import it. "
            "Remove the code that patches on import, now that the manifest holds its patches"
        )


def capture_and_bake(
    probe: ProbeAccess,
    patcher: Patcher,
    new_index: Callable[[], SourceIndex],
    glue: Path,
    *,
    allow_packages: Sequence[str] = (),
) -> BakedCapture:
    """Run a patcher and bake what it did. A target that cannot be baked is left out, with the reason.

    The module `glue` is written if some record needs it. `new_index` must read the source trees afresh.
    """
    found = observe_patcher(probe.ask, patcher, new_index(), glue=glue.stem)
    capture = _bake_what_works(found, new_index, glue, allow_packages)
    if warning := capture.patched_twice():
        found.notes.append(Problem(warning))
    return capture


def _bake_what_works(
    found: PatcherFindings, new_index: Callable[[], SourceIndex], glue: Path, allowed: Sequence[str]
) -> BakedCapture:
    index = new_index()
    written = None
    while True:
        if found.glue != written:
            written = found.glue
            if written:
                files.write_text(glue, written)
            else:
                glue.unlink()
            index = new_index()
        plan = plan_patches(found.patches, index, allow_packages=allowed, has_patcher=True)
        baked = bake(plan)
        if not baked.failures:
            return BakedCapture(found, plan, baked)
        first_problems = {failure.patch.target: failure.problem for failure in reversed(baked.failures)}
        for target, problem in first_problems.items():
            found.leave_out(target, str(problem).removeprefix(f"{target}: "))
