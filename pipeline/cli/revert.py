"""Undo `apply`."""

from __future__ import annotations

import argparse
from pathlib import Path

from .. import files
from ..errors import InputError, Problem
from ..patches.applying import journal
from ..patches.applying.apply import revert
from ..patches.applying.overlay import list_overlay
from ..runner.saved import open_run
from ..wording import count
from .apply import STAGE, add_permissions, places, show_changes
from .console import Console


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run", metavar="RUN", nargs="?", help="the applied run; default: whichever is applied"
    )
    parser.add_argument(
        "--keep-changed",
        action="store_true",
        help="leave the files that were edited since as they are, and forget their originals",
    )
    add_permissions(parser)


def run(arguments: argparse.Namespace, console: Console) -> int:
    applied = journal.read(Path.cwd())
    if arguments.run:
        _check_named_run(arguments.run, applied)
    changes = revert(places(arguments, applied.variant), keep_changed=arguments.keep_changed)
    show_changes(changes, console)
    if applied.files:
        console.say(f"Reverted {applied.run}: {count(len(changes.restored), 'file')} as before.")
    else:
        console.say("Nothing is applied in this project.")
    return 0


def _check_named_run(reference: str, applied: journal.Journal) -> None:
    """The applied run may have been deleted, and a later build of the same source is as good."""
    if applied.files and (reference.rstrip("/") == applied.run or applied.run.endswith(f"-{reference}")):
        return
    saved = open_run(reference)
    name = files.show(saved.folder)
    if not applied.files or not applied.finished or name == applied.run:
        return
    document = saved.read_json(f"{STAGE}/patches.json")
    baked = {each.after for each in list_overlay(document, name)} if document else set()
    if baked != {content for entry in applied.files for content in entry.written}:
        fix = "`torchkiln revert` without a run undoes that one."
        raise InputError(Problem(f"{name} is not applied, but {applied.run} is", fix=fix))
