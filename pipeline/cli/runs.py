"""`torchkiln runs`."""

import argparse
from datetime import datetime
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import show
from ..runner.saved import SavedRun, known_folders, read_saved
from ..wording import listing
from .console import Console


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace, console: Console) -> int:
    rows = []
    for folder in known_folders(Path.cwd()):
        try:
            rows.append(_describe(folder))
        except InputError as error:
            console.warn(str(error))
    rows.sort(key=lambda row: row["started"], reverse=True)
    if arguments.json:
        console.json(rows)
    elif not rows:
        console.say("There are no runs in this project yet.")
    else:
        console.table(
            ["id", "started", "status", "time", "variant", "folder"],
            [
                [
                    row["id"],
                    _local(row["started"]),
                    row["status"],
                    f"{row['seconds']:.1f}s",
                    listing(row["variants"], 3),
                    row["folder"],
                ]
                for row in rows
            ],
        )
    return 0


def _describe(folder: Path) -> dict[str, Any]:
    saved = read_saved(folder)
    is_run = isinstance(saved, SavedRun)
    return {
        "id": saved.record.id,
        "kind": "run" if is_run else "sweep",
        "started": saved.record.started,
        "status": saved.status,
        "seconds": saved.record.seconds,
        "variants": [saved.record.variant]
        if isinstance(saved, SavedRun)
        else [job.name for job in saved.record.jobs],
        "folder": show(folder),
    }


def _local(started: str) -> str:
    try:
        return f"{datetime.fromisoformat(started).astimezone():%Y-%m-%d %H:%M:%S}"
    except ValueError:
        return started
