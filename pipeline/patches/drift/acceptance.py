"""Accept the present state of the originals, by writing it into the locks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ... import files
from ...errors import InputError, KilnError, Problem
from ...files.project import PACKAGE_DIR
from ...pysource.source import SourceError
from ..marks import is_baked
from ..patch_set import PatchSet
from ..planner.plan import Failure
from ..planner.targets import resolve_target
from .changes import Drift, current_lock, find_drift
from .lock import lock_path, read_lock, write_lock


@dataclass(kw_only=True)
class LockUpdate:
    """What was done to one manifest's lock."""

    path: Path
    targets: int
    changed: bool
    accepted: list[Drift]
    """How the originals differed from the old lock."""
    lost: list[Problem]
    """The targets that are gone. Their entries stay, since each may be the last copy of its original."""


def update_locks(patch_set: PatchSet) -> Iterator[LockUpdate]:
    """Write the lock of each manifest that does not ship with torchkiln, and yield what was done to it."""
    own = [manifest for manifest in patch_set.manifests if not manifest.path.is_relative_to(PACKAGE_DIR)]
    if patch_set.manifests and not own:
        fix = "Name a variant of your own, or make a copy with `torchkiln init`."
        raise InputError(Problem("this variant's manifests ship with torchkiln", fix=fix))
    _refuse_baked_source(patch_set)
    failures = patch_set.plan().failures
    for manifest in own:
        yield _update_lock(manifest, patch_set, failures)


def _refuse_baked_source(patch_set: PatchSet) -> None:
    """Over an overlay that was copied in by hand, the lock would take the patches for the originals."""
    labels = []
    for patch in patch_set.patches:
        try:
            source = resolve_target(patch_set.index, patch).source
            if source.label not in labels and is_baked(source.data):
                labels.append(source.label)
        except SourceError:
            continue  # Planning names this target.
    if labels:
        fix = "Restore the original file."
        raise KilnError(*(Problem("holds baked code, not the originals", label, fix=fix) for label in labels))


def _update_lock(manifest: files.InputFile, patch_set: PatchSet, failures: list[Failure]) -> LockUpdate:
    path = lock_path(manifest.path)
    listed = patch_set.manifests[manifest]
    stored = read_lock(path)
    old = stored or {}
    now = current_lock(listed, patch_set.index)
    lost = [failure for failure in failures if failure.patch in listed and now[failure.patch.target] is None]
    gone = {failure.patch.target for failure in lost}
    new = {target: original for target, original in now.items() if target not in gone}
    new |= {target: original for target, original in old.items() if target in gone}
    drifts = find_drift([patch for patch in listed if patch.target not in gone], patch_set.index, old)
    if new != stored:
        try:
            write_lock(path, new)
        except OSError as error:
            raise KilnError(Problem(f"cannot be written: {error.strerror}", files.show(path))) from None
    return LockUpdate(
        path=path,
        targets=len(new),
        changed=new != stored,
        accepted=[drift for drift in drifts if drift.kind != "unlocked"],
        lost=[failure.problem for failure in lost],
    )
