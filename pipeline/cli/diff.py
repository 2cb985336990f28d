"""`torchkiln diff`."""

import argparse

from ..report import compare_runs
from ..report.comparison_text import comparison_lines
from ..runner.saved_runs import open_run
from .console import Console

_MOST_LINES = 40


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("a", metavar="A", help="the earlier run: a path, an id or `latest`")
    parser.add_argument("b", metavar="B", help="the later run")
    parser.add_argument("--all", action="store_true", help="do not cut long lists short")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace, console: Console) -> int:
    """Print what changed between two runs."""
    comparison = compare_runs(open_run(arguments.a).folder, open_run(arguments.b).folder)
    if arguments.json:
        console.json(comparison.to_json())
    else:
        for line in comparison_lines(comparison, None if arguments.all else _MOST_LINES):
            console.say(line)
    return 0
