"""Hold each manifest of a patch set against its lock."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...errors import Problem
from ...files import BUILTIN
from ...wording import count
from ..patch_set import PatchSet
from ..planner.plan import Plan
from .changes import Drift, find_drift
from .lock import lock_path, read_lock

_SHOWN_LINES = 40


@dataclass
class DriftReport:
    """How the originals of a patch set differ from its locks."""

    drifts: list[Drift] = field(default_factory=list)
    carried: list[Drift] = field(default_factory=list)
    """The targets that have changed, and whose patches are all edits that still match."""
    without_lock: list[str] = field(default_factory=list)
    """The labels of the manifests that have none."""
    shipped: list[str] = field(default_factory=list)
    """Those that ship with torchkiln, for which a user cannot write one."""

    def headline(self) -> str:
        """Say how many targets have drifted."""
        return f"{count(len(self.drifts), 'target')} not as locked"

    def messages(self) -> list[str]:
        """Describe each drift, with upstream's diff, cut short if it is long."""
        return [with_diff(drift, _SHOWN_LINES) for drift in self.drifts]

    def advice(self) -> list[str]:
        """Give the messages and then what to do about them, or nothing if nothing has drifted."""
        if not self.drifts:
            return []
        accept = "Review the patches, then accept this state with `torchkiln lock`."
        return [*self.messages(), f"{self.headline()}. {accept}"]

    def diff(self) -> str:
        """Give all of upstream's changes as one unified diff."""
        return "".join(f"{line}\n" for drift in (*self.drifts, *self.carried) for line in drift.diff())


def check_drift(patch_set: PatchSet, plan: Plan | None = None) -> DriftReport:
    """Compare the originals as they are now with the lock of each manifest."""
    report = DriftReport()
    for manifest, patches in patch_set.manifests.items():
        lock = read_lock(lock_path(manifest.path))
        if lock is None and manifest.label.startswith(BUILTIN):
            report.shipped.append(manifest.label)
        elif lock is None:
            report.without_lock.append(manifest.label)
        else:
            for drift in find_drift(patches, patch_set.index, lock):
                is_carried = plan is not None and _is_carried(drift, plan)
                (report.carried if is_carried else report.drifts).append(drift)
    return report


def _is_carried(drift: Drift, plan: Plan) -> bool:
    fitting = {edit.number for edit in plan.edits if edit.holds is not False}
    numbers = {number for number, patch in enumerate(plan.patches) if patch.target == drift.patch.target}
    return drift.kind in ("changed", "moved") and numbers <= fitting


def drift_problems(patch_set: PatchSet) -> list[Problem]:
    """Describe any drift, to go with an error of which it is the likely cause."""
    return [Problem(message) for message in check_drift(patch_set).messages()]


def with_diff(drift: Drift, most: int | None = None) -> str:
    """Describe a drift, with at most `most` lines of upstream's diff below it."""
    lines = drift.diff()
    if most is not None and len(lines) > most:
        lines[most:] = [f"... and {len(lines) - most} more lines"]
    return "\n".join([str(drift.problem()), *(f"  {line}" for line in lines)])
