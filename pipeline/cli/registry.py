"""Add or update one entry of a graph-break registry, from its call in a source file."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from .. import files
from ..errors import InputError, Problem
from ..files.filesystem import missing_file
from ..pysource.finder import Finder
from ..registry.edit import add_entry, update_entry
from ..registry.scan import FUNCTIONS, Scan, scan_files
from ..registry.sources import find_module
from ..stages.emit_registry.schema import TORCH_HINTS
from .console import Console


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the `add` and `update` actions and their arguments."""
    actions = parser.add_subparsers(dest="action", required=True)
    add = actions.add_parser("add", help="register a new type", description="Register a new type.")
    update = actions.add_parser(
        "update", help="prepend a version to an entry", description="Prepend a version to an entry."
    )
    for action in (add, update):
        action.add_argument("type", metavar="TYPE", help="the gb_type")
        action.add_argument("source", metavar="SOURCE_FILE", type=Path, help="the Python file with its call")
        action.add_argument("--registry", metavar="FILE", type=Path, required=True, help="the file to edit")
        action.add_argument(
            "--additional-info",
            metavar="TEXT",
            action="append",
            default=[],
            help="append this to the entry's Additional_Info; may be repeated",
        )
        action.add_argument(
            "--function",
            metavar="NAME",
            action="append",
            help="a function that declares breaks, in place of torch's; may be repeated",
        )
        action.add_argument(
            "--hint-module", metavar="MODULE", help="the file or module with the shared hint lists"
        )
    add.add_argument(
        "--ids",
        choices=("next", "name"),
        default="next",
        help="take the highest ID plus one (the default), or derive it from the type",
    )
    update.add_argument(
        "--new-name", metavar="TYPE", help="rename the entry; the call must bear the new name"
    )


def run(arguments: argparse.Namespace, console: Console) -> int:
    """Edit the registry, say what became of the entry, and return the exit status."""
    scan = _scan(arguments)
    path, info = arguments.registry, arguments.additional_info
    if arguments.action == "add":
        outcome = "added to" if files.exists(path) else "added to the new registry"
        edit = add_entry(path, arguments.type, scan, info=info, ids=arguments.ids)
    else:
        edit = update_entry(path, arguments.type, scan, new_name=arguments.new_name, info=info)
        outcome = "updated in" if edit.written else "is already up to date in"
    for note in scan.unexpanded_hints:
        if note.line == edit.call.line:
            console.warn(f"{note.file}:{note.line}: the hints in `{note.text}` cannot be found from source")
    console.say(f"{edit.id} '{edit.call.gb_type}' {outcome} {files.show(path)}")
    return 0


def _scan(arguments: argparse.Namespace) -> Scan:
    project = files.Project(Path.cwd())
    source = arguments.source
    if not files.exists(source):
        raise InputError(missing_file(source))
    if files.is_dir(source):
        raise InputError(Problem("is a folder", files.show(source), fix="Name the file with the call."))
    roots = [project.root, *(Path(entry) for entry in sys.path if entry)]
    if arguments.hint_module:
        hints: Path | None = find_module(arguments.hint_module, project, roots, "--hint-module")
    else:
        hints = Finder(roots).file_of(TORCH_HINTS)
    sources = [files.InputFile(project.resolve(str(source)), files.show(source))]
    return scan_files(sources, functions=arguments.function or FUNCTIONS, roots=roots, hint_module=hints)
