"""Run any command on a run's baked source, without changing the installation."""

from __future__ import annotations

import argparse
import os
import signal
import sys

from ..errors import InputError, Problem
from ..patches.deployment.command import prepare_command, project_of_run
from ..runner.folders import hold_for_exec
from . import baked_runs
from .console import Console


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.usage = "%(prog)s [-h] [--force] RUN -- COMMAND..."
    baked_runs.add_run_arguments(parser)
    parser.add_argument("command", metavar="COMMAND", nargs=argparse.REMAINDER, help="what to run")


def run(arguments: argparse.Namespace, console: Console) -> int:
    """Become the command, so that its exit status, signals and terminal need no passing on."""
    words, force = _command_and_force(arguments)
    saved, overlay = baked_runs.open_baked(arguments.run, force)
    command = prepare_command(words, overlay, project_of_run(saved.folder, saved.variant.sources))
    hold_for_exec(overlay.folder.parent)
    for warning in command.warnings:
        console.warn(warning)
    sys.stdout.flush()
    # Python ignores these two, and an ignored signal stays so in the new program.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(command.arguments[0], command.arguments, command.environment)
    except OSError as error:
        raise InputError(Problem(f"cannot be run: {error.strerror}", words[0])) from None


def _command_and_force(arguments: argparse.Namespace) -> tuple[list[str], bool]:
    # argparse leaves everything after RUN alone, which keeps the command's own options and `--` intact.
    words = list(arguments.command)
    force = arguments.force
    if words[:1] == ["--force"]:
        del words[0]
        force = True
    if words[:1] == ["--"]:
        del words[0]
    if not words:
        fix = "Try `torchkiln exec latest -- python train.py`."
        raise InputError(Problem("there is no command", fix=fix))
    return words, force
