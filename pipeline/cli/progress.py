"""How runs and sweeps look on the console."""

from __future__ import annotations

from pathlib import Path

from ..files import show
from ..formats.run import RunRecord, StageRecord, SweepRecord
from ..runner.listener import Listener
from ..wording import count, listing
from .console import Console, status_span
from .warning_groups import grouped

_NAME_WIDTH = 17


class ConsoleListener(Listener):
    """Prints a line for each stage as it ends."""

    def __init__(self, console: Console, *, sweep: bool = False) -> None:
        self.console, self.sweep = console, sweep

    def run_started(self, name: str) -> None:
        self.console.say((name, "bold"))

    def progress(self, stage: str, text: str) -> None:
        self.console.busy(f"{stage.ljust(_NAME_WIDTH - 1)} {text}")

    def stage_finished(self, stage: str, record: StageRecord) -> None:
        seconds = "" if record.status == "skipped" else f"{record.seconds:.1f}s"
        why = f"  ({record.reason})" if record.status in ("built", "skipped") else ""
        self.console.say(
            f"  {stage.ljust(_NAME_WIDTH - 1)} ",
            status_span(record.status, 7),
            (seconds.rjust(6), "dim"),
            f"  {record.summary}" if record.summary else "",
            (why, "dim"),
        )
        for warning in grouped(record.warnings):
            self.console.warn(warning, "    ")
        for error in record.errors:
            self.console.error(error, "    ")

    def stage_predicted(self, stage: str, prediction: str, reason: str) -> None:
        self.console.say(
            f"  {stage.ljust(_NAME_WIDTH - 1)} ", status_span(prediction, 10), (f"({reason})", "dim")
        )

    def run_finished(self, record: RunRecord, folder: Path) -> None:
        if record.error and record.error != "interrupted":
            self.console.error(record.error, "  ")
        if not self.sweep:
            _say_where(record.status, folder, self.console)

    def warn(self, text: str) -> None:
        self.console.warn(text)


def show_sweep(record: SweepRecord, folder: Path, console: Console) -> None:
    """Print a sweep's closing table."""
    shares = {}
    if record.union:
        shares = {share.name: share for share in record.union.variants}
    rows = []
    for job in record.jobs:
        built = sum(status == "built" for status in job.stages.values())
        findings = job.cause or f"{built} built, {len(job.stages) - built} cached"
        if share := shares.get(job.name):
            adds = f"adds {listing(share.adds, 3)}" if share.adds else "adds none"
            findings += f"; {count(share.operators, 'operator')}, {adds}"
        rows.append([job.name, " ".join(job.overrides), job.status, f"{job.seconds:.1f}s", findings])
    headers = ["job", "overrides", "status", "time", "findings"]
    if all(row[1] in ("", f"variant={row[0]}") for row in rows):
        headers, *rows = ([row[0], *row[2:]] for row in (headers, *rows))
    console.say()
    console.table(headers, rows)
    for note in record.notes:
        console.warn(note)
    if record.union:
        console.say(
            f"{record.union_folder}/ holds one selection for all: {count(record.union.operators, 'operator')}"
        )
    for summary in (record.summaries or {}).values():
        for line in summary.lines:
            console.say(line)
    _say_where(record.status, folder, console)


def _say_where(status: str, folder: Path, console: Console) -> None:
    what = "the files and report.html" if (folder / "report.html").exists() else "the files"
    console.say(status_span(status), f": {what} are in {show(folder)}")
