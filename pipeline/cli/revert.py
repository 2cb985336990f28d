"""Undo `apply`."""

from __future__ import annotations

import argparse
from pathlib import Path

from .. import files
from ..errors import InputError, Problem
from ..formats.journal import Journal
from ..patches.deployment import journal
from ..patches.deployment.overlay import read_overlay
from ..patches.deployment.transaction import is_applied, revert
from ..runner.saved_runs import open_run
from ..wording import count
from . import baked_runs
from .console import Console


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "run", metavar="RUN", nargs="?", help="the applied run; default: whichever is applied"
    )
    parser.add_argument(
        "--keep-changed",
        action="store_true",
        help="leave the files that were edited since as they are, and forget their originals; "
        "pass over those that are not found",
    )
    baked_runs.add_permission_arguments(parser)


def run(arguments: argparse.Namespace, console: Console) -> int:
    """Restore the files that `apply` has written, and return the exit status."""
    applied = journal.read(Path.cwd())
    if arguments.run:
        _check_named_run(arguments.run, applied)
    changes = revert(baked_runs.permissions(arguments, applied.variant), keep_changed=arguments.keep_changed)
    baked_runs.show_changes(changes, console)
    if applied.files:
        console.say(f"Reverted {applied.run}: {count(len(changes.restored), 'file')} as before.")
    else:
        console.say("Nothing is applied in this project.")
    return 0


def _check_named_run(reference: str, applied: Journal) -> None:
    """Refuse another run than the applied one, which may be gone. A build of the same source is as good."""
    if applied.files and (reference.rstrip("/") == applied.run or applied.run.endswith(f"-{reference}")):
        return
    saved = open_run(reference)
    name = files.show(saved.folder)
    if not applied.files or not applied.finished or name == applied.run:
        return
    overlay = read_overlay(saved.folder / baked_runs.STAGE)
    if overlay is None or not is_applied(overlay, applied):
        fix = "`torchkiln revert` without a run undoes that one."
        raise InputError(Problem(f"{name} is not applied, but {applied.run} is", fix=fix))
