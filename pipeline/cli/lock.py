"""Accept the present state of the code that a variant's patches replace."""

from __future__ import annotations

import argparse

from .. import files
from ..errors import KilnError, Problem
from ..patches.drift.acceptance import LockUpdate, update_locks
from ..patches.drift.report import with_diff
from ..runner.standalone import stage_context
from ..stages.patch_set import read_patch_set
from ..wording import count
from .console import Console


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "overrides", metavar="OVERRIDE", nargs="*", help="as for a build, such as variant=llama"
    )


def run(arguments: argparse.Namespace, console: Console) -> int:
    """Write the lock of each of the variant's manifests, and return the exit status."""
    lost: list[Problem] = []
    with stage_context(arguments.overrides, "merge_patches") as (_, context):
        patch_set = read_patch_set(context)
        if not patch_set.manifests:
            console.say("This variant has no patches to lock.")
        for update in update_locks(patch_set):
            _show(update, console)
            lost += update.lost
    if lost:
        raise KilnError(*lost, "These targets were not found, so their entries stay as they were.")
    return 0


def _show(update: LockUpdate, console: Console) -> None:
    for drift in update.accepted:
        console.say(f"accepted: {with_diff(drift)}")
    line = f"{files.show(update.path)}: {count(update.targets, 'target')} locked"
    if not update.changed:
        line += ", as before"
    console.say(line)
