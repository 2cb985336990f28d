"""`torchkiln why`."""

import argparse

from ..report import explain_operator
from ..report.explanation_text import explanation_lines
from ..runner.saved_runs import open_saved
from .console import Console

_MOST_ORIGINS = 20


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("operator", metavar="OP", help="in any spelling: aten::add.Tensor, aten.mm, 'gelu*'")
    parser.add_argument(
        "saved", metavar="RUN", nargs="?", default="latest", help="a run or a sweep (default: latest)"
    )
    parser.add_argument("--all", action="store_true", help="do not cut long lists short")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.epilog = "The exit status is 1 if the run does not have the operator."


def run(arguments: argparse.Namespace, console: Console) -> int:
    """Print who needs an operator."""
    explanation = explain_operator(arguments.operator, open_saved(arguments.saved).folder)
    if arguments.json:
        console.json(explanation.to_json())
    else:
        for line in explanation_lines(explanation, None if arguments.all else _MOST_ORIGINS):
            console.say(line)
    return 0 if explanation.found else 1
