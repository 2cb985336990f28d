"""Hold each manifest against its lock."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...files import InputFile
from ...formats.patches import DriftEntry
from ...patches import Patch, SourceIndex
from ...patches.drift.changes import Drift, find_drift
from ...patches.drift.lock import lock_path, read_lock

ACCEPT = "Review the patches, then accept this state with `torchkiln lock`."
_SHOWN_LINES = 40

Manifests = Mapping[InputFile, list[Patch]]


@dataclass
class DriftReport:
    drifts: list[Drift] = field(default_factory=list)
    without_lock: list[str] = field(default_factory=list)
    """The labels of the manifests that have none."""

    def messages(self) -> list[str]:
        """Each with upstream's diff, cut short if it is long."""
        return [with_diff(each, _SHOWN_LINES) for each in self.drifts]

    def diff(self) -> str:
        return "".join(f"{line}\n" for each in self.drifts for line in each.diff())

    def entries(self) -> list[DriftEntry]:
        return [
            DriftEntry(
                target=each.patch.target,
                manifest=each.patch.manifest,
                kind=each.kind,
                was=each.old.place if each.old else None,
                now=each.new.place if each.new else None,
                diff=each.diff(),
            )
            for each in self.drifts
        ]


def check_drift(manifests: Manifests, index: SourceIndex) -> DriftReport:
    report = DriftReport()
    for manifest, patches in manifests.items():
        if (lock := read_lock(lock_path(manifest.path))) is None:
            report.without_lock.append(manifest.label)
        else:
            report.drifts += find_drift(patches, index, lock)
    return report


def with_diff(drift: Drift, most: int | None = None) -> str:
    lines = drift.diff()
    if most is not None and len(lines) > most:
        lines[most:] = [f"... and {len(lines) - most} more lines"]
    return "\n".join([str(drift.problem()), *(f"  {line}" for line in lines)])
