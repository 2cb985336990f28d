"""Accept the present state of the code that a variant's patches replace."""

from __future__ import annotations

import argparse
import contextlib

from .. import files
from ..errors import InputError, KilnError, Problem
from ..files.project import PACKAGE_DIR
from ..patches import Failure
from ..patches.applying.journal import is_baked
from ..patches.drift.changes import current_lock, find_drift
from ..patches.drift.lock import lock_path, read_lock, write_lock
from ..pysource.source import Unbakeable
from ..runner.standalone import stage_context
from ..stages.merge_patches.drift import with_diff
from ..stages.merge_patches.plan import PatchSet, read_patch_set
from ..wording import count
from .console import Console


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "overrides", metavar="OVERRIDE", nargs="*", help="as for a build, such as variant=llama"
    )


def run(arguments: argparse.Namespace, console: Console) -> int:
    with stage_context(arguments.overrides, "merge_patches") as (_, context):
        patch_set = read_patch_set(context)
        own = [each for each in patch_set.manifests if not each.path.is_relative_to(PACKAGE_DIR)]
        if not patch_set.manifests:
            console.say("This variant has no patches to lock.")
        elif not own:
            fix = "Name a variant of your own, or make a copy with `torchkiln init`."
            raise InputError(Problem("this variant's manifests ship with torchkiln", fix=fix))
        _refuse_baked_source(patch_set)
        failures = patch_set.plan().failures
        lost = [problem for manifest in own for problem in _lock(manifest, patch_set, failures, console)]
    if lost:
        raise KilnError(*lost, "These targets were not found, so their entries stay as they were.")
    return 0


def _refuse_baked_source(patch_set: PatchSet) -> None:
    """Over an overlay that was copied in by hand, the lock would take the patches for the originals."""
    baked: dict[str, Problem] = {}
    for patch in (each for listed in patch_set.manifests.values() for each in listed):
        with contextlib.suppress(Unbakeable):
            source = patch_set.index.resolve(patch.target).source
            if is_baked(source.data):
                fix = "Restore the original file."
                baked[source.label] = Problem("holds baked code, not the originals", source.label, fix=fix)
    if baked:
        raise KilnError(*baked.values())


def _lock(
    manifest: files.InputFile, patch_set: PatchSet, failures: list[Failure], console: Console
) -> list[Problem]:
    """Returns the problems of the targets that are gone, whose last copy the old lock may hold."""
    path, listed = lock_path(manifest.path), patch_set.manifests[manifest]
    old, now = read_lock(path), current_lock(listed, patch_set.index)
    lost = [each for each in failures if each.patch in listed and now[each.patch.target] is None]
    gone = {each.patch.target for each in lost}
    new = {target: original for target, original in now.items() if target not in gone}
    new |= {target: original for target, original in (old or {}).items() if target in gone}
    for drift in find_drift([each for each in listed if each.target not in gone], patch_set.index, old or {}):
        if drift.kind != "unlocked":
            console.say(f"accepted: {with_diff(drift)}")
    try:
        if new != old:
            write_lock(path, new)
    except OSError as error:
        raise KilnError(Problem(f"cannot be written: {error.strerror}", files.show(path))) from None
    console.say(f"{files.show(path)}: {count(len(new), 'target')} locked{', as before' * (new == old)}")
    return [each.problem for each in lost]
