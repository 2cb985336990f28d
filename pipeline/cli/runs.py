"""`torchkiln runs`."""

import argparse
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from ..errors import InputError
from ..files import show
from ..runner.saved_runs import SavedRun, known_folders, read_saved
from ..wording import listing
from .console import Console


@dataclass
class _ListedRun:
    """One row, as `--json` prints it."""

    id: str
    kind: str
    started: str
    status: str
    seconds: float
    variants: list[str]
    folder: str


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace, console: Console) -> int:
    """List the project's runs, newest first."""
    rows = []
    for folder in known_folders(Path.cwd()):
        try:
            rows.append(_describe(folder))
        except InputError as error:
            console.warn(str(error))
    rows.sort(key=lambda row: row.started, reverse=True)
    if arguments.json:
        console.json(rows)
    elif rows:
        console.table(["id", "started", "status", "time", "variant", "folder"], map(_cells, rows))
    else:
        console.say("There are no runs in this project yet.")
    return 0


def _describe(folder: Path) -> _ListedRun:
    saved = read_saved(folder)
    if isinstance(saved, SavedRun):
        kind, variants = "run", [saved.record.variant]
    else:
        kind, variants = "sweep", [job.name for job in saved.record.jobs]
    record = saved.record
    return _ListedRun(record.id, kind, record.started, saved.status, record.seconds, variants, show(folder))


def _cells(row: _ListedRun) -> list[str]:
    time = f"{row.seconds:.1f}s"
    return [row.id, _local(row.started), row.status, time, listing(row.variants, 3), row.folder]


def _local(started: str) -> str:
    try:
        return f"{datetime.fromisoformat(started).astimezone():%Y-%m-%d %H:%M:%S}"
    except ValueError:
        return started
