"""`torchkiln reproduce RUN`."""

import argparse
from pathlib import Path

from ..files import show
from ..runner.reproduction import reproduce
from ..runner.saved_runs import SavedSweep, open_saved
from ..wording import count
from .console import Console
from .progress import ConsoleListener, show_sweep


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.epilog = (
        "Run it in the project's root. The run is read as plain data, but the model code that it names runs."
    )
    parser.add_argument("run", metavar="RUN", help="a run or a sweep: its path, its id or `latest`")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="the new folder; default: a dated one in outputs/"
    )
    parser.add_argument("--python", metavar="EXE", help="the interpreter that holds the model")
    parser.add_argument(
        "--force", action="store_true", help="go on although an input has changed or is missing"
    )


def run(arguments: argparse.Namespace, console: Console) -> int:
    """Build a run again, and print how its files compare."""
    saved = open_saved(arguments.run)
    listener = ConsoleListener(console, sweep=isinstance(saved, SavedSweep))
    result = reproduce(
        saved, Path.cwd(), listener, out=arguments.out, python=arguments.python, force=arguments.force
    )
    if result.sweep is not None:
        show_sweep(result.sweep, result.folder, console)
    for difference in result.differences:
        console.error(difference)
    if result.cause is not None:
        console.warn(result.cause)
    same, original = count(len(result.same), "file"), show(saved.folder)
    if result.differences:
        console.say(
            ("not reproduced", "bold red"),
            f": {count(len(result.differences), 'difference')} from {original}; {same} the same",
        )
        return 1
    text = f": {same}, identical byte for byte to {original}"
    if saved.record.status == "failed":
        console.say(("reproduced", "green"), f"{text}, and it fails as it did")
        return 1
    console.say(("reproduced", "green"), text)
    return 0
