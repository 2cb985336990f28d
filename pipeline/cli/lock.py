"""Accept the present state of the code that a variant's patches replace."""

from __future__ import annotations

import argparse

from .. import files
from ..errors import InputError, KilnError, Problem
from ..files.project import PACKAGE_DIR
from ..patches import Patch, SourceIndex
from ..patches.drift import current_lock, find_drift
from ..patches.drift_lock import Lock, lock_path, read_lock, write_lock
from ..runner.standalone import stage_context
from ..stages.merge_patches.drift import with_diff
from ..stages.merge_patches.plan import read_patch_set
from ..wording import count
from .console import Console


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "overrides", metavar="OVERRIDE", nargs="*", help="as for a build, such as variant=llama"
    )


def run(arguments: argparse.Namespace, console: Console) -> int:
    with stage_context(arguments.overrides, "merge_patches") as (_, context):
        patch_set = read_patch_set(context)
        if not patch_set.manifests:
            console.say("This variant has no patches to lock.")
            return 0
        own = {
            file: listed
            for file, listed in patch_set.manifests.items()
            if not file.path.is_relative_to(PACKAGE_DIR)
        }
        if not own:
            fix = "Name a variant of your own, or make a copy with `torchkiln init`."
            raise InputError(Problem("this variant's manifests ship with torchkiln", fix=fix))
        old = {file: read_lock(lock_path(file.path)) for file in own}
        new = {file: current_lock(listed, patch_set.index) for file, listed in own.items()}
        # To lock a target that is gone would lose the only copy of what it was.
        lost = [
            failure.problem
            for failure in patch_set.plan().failures
            if any(failure.patch in own[file] and new[file][failure.patch.target] is None for file in own)
        ]
        if lost:
            raise KilnError(*lost, "No lock was written. Mend or remove these patches first.")
        for file, listed in own.items():
            _accept(file, listed, patch_set.index, old[file], new[file], console)
    return 0


def _accept(
    manifest: files.InputFile,
    listed: list[Patch],
    index: SourceIndex,
    old: Lock | None,
    new: Lock,
    console: Console,
) -> None:
    path = lock_path(manifest.path)
    for drift in find_drift(listed, index, old) if old is not None else ():
        if drift.kind != "unlocked":
            console.say(f"accepted: {with_diff(drift)}")
    if new != old:
        try:
            write_lock(path, new)
        except OSError as error:
            raise KilnError(Problem(f"cannot be written: {error.strerror}", files.show(path))) from None
    console.say(f"{files.show(path)}: {count(len(new), 'target')} locked{', as before' * (new == old)}")
