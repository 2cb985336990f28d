"""Write a run's baked source into the source trees."""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path

from .. import files
from ..formats.patches import ENVIRONMENT
from ..patches.deployment import journal
from ..patches.deployment.transaction import apply
from ..wording import count
from . import baked_runs
from .console import Console


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    baked_runs.add_run_arguments(parser)
    baked_runs.add_permission_arguments(parser)


def run(arguments: argparse.Namespace, console: Console) -> int:
    """Apply the named run, and return the exit status."""
    saved, overlay = baked_runs.open_baked(arguments.run, arguments.force)
    name = files.show(saved.folder)
    variant = saved.variant.name
    if not overlay.files and not journal.read(Path.cwd()).files:
        console.say(f"Nothing to apply: {name} changed no source file.")
        return 0
    if not arguments.python and any(file.root == ENVIRONMENT for file in overlay.files):
        baked_runs.refuse_unknown_python(saved)
    changes = apply(overlay, baked_runs.permissions(arguments, variant), run=name, variant=variant)
    baked_runs.show_changes(changes, console)
    if changes.written or changes.restored:
        undo = _revert_command(arguments)
        console.say(f"Applied {name}: {count(len(overlay.files), 'file')}. To undo it: {undo}")
    else:
        console.say(f"{name} is already applied: nothing changed.")
    return 0


def _revert_command(arguments: argparse.Namespace) -> str:
    words = ["torchkiln", "revert"]
    if arguments.installed:
        words.append("--installed")
    if arguments.python:
        words += ["--python", arguments.python]
    for folder in arguments.allow:
        words += ["--allow", folder]
    return shlex.join(words)
