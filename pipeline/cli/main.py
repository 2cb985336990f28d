"""Dispatch on the first argument. This is the one place where errors become exit statuses."""

from __future__ import annotations

import argparse
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from ..errors import InputError, KilnError, Problem, nearest
from .console import Console, silence

VERBS = {
    "init": "start a project, from a sample or from your own command",
    "reproduce": "build a saved run or sweep again, and compare the bytes",
    "diff": "compare two runs",
    "why": "say who needs an operator",
    "runs": "list the project's runs",
    "clean": "remove old runs and cache entries",
    "exec": "run a command on a run's baked source",
    "apply": "write a run's baked source into the source trees",
    "revert": "undo apply",
    "wheel": "write a run's baked packages as wheels",
    "capture": "turn existing monkey patches into a manifest",
    "lock": "record the originals that a variant's patches replace",
    "registry": "add or update one entry of a graph-break registry",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command. 0: done; 1: a stage or a check failed; 2: bad input or usage; 130: interrupted."""
    console = Console()
    try:
        return _dispatch(list(sys.argv[1:] if argv is None else argv), console)
    except KilnError as error:
        for problem in error.problems:
            console.error(str(problem))
        return error.exit_code
    except SystemExit as stop:  # argparse has printed the help or the mistake.
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except KeyboardInterrupt:
        console.error("interrupted")
        return 130
    except BrokenPipeError:
        silence(sys.stdout)
        return 128 + signal.SIGPIPE
    except OSError as error:
        console.error(str(Problem(error.strerror or str(error), error.filename)))
        return 1
    finally:
        console.busy(None)


def console_main() -> NoReturn:
    """Run the command as a process of its own, and exit with its status."""
    if sys.getfilesystemencoding() != "utf-8":
        # File names reach configs and outputs, which are UTF-8 in every locale.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    for name in ("stdin", "stdout", "stderr"):
        # If one was closed, as by `>&-`, the next file opened would take its number.
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "r+", encoding="utf-8"))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # A scheduler's or a terminal's goodbye is recorded like Ctrl-C.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    # Imports and configs make many objects and little garbage.
    gc.set_threshold(100_000)
    status = main()
    # The interpreter's last collection would spend half a second on freeing syntax trees and configs.
    gc.freeze()
    sys.exit(status)


def _dispatch(argv: list[str], console: Console) -> int:
    first = argv[0] if argv else ""
    if first == "help":
        return _dispatch([*argv[1:2], "--help"], console)
    if first in VERBS:
        verb = importlib.import_module(f".{first}", __package__)
        parser = argparse.ArgumentParser(
            prog=f"torchkiln {first}", description=f"{VERBS[first].capitalize()}."
        )
        verb.configure(parser)
        return int(verb.run(parser.parse_args(argv[1:]), console))
    if first.isidentifier():
        match = nearest(first, VERBS)
        fix = f"Did you mean '{match}'?" if match else f"To build a variant, write variant={first}."
        if first in ("build", "run", "sweep"):
            fix = "`torchkiln variant=NAME` builds, and `torchkiln -m variant=A,B` sweeps."
        raise InputError(Problem(f"there is no command '{first}'", fix=fix))
    from . import build

    return build.run(build.parser(VERBS).parse_intermixed_args(argv), console, VERBS)
