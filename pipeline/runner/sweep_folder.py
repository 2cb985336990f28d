"""A sweep's own files: `sweep.json`, the union of its selections and the report."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .. import files
from ..errors import KilnError
from . import folders
from .cache.hashes import hash_tree
from .record import JobRecord, SweepRecord, save_failure
from .saved import read_run
from .steps import describe_os_error
from .task import STOP_FILE

UNION = "merge_selective"


@contextmanager
def sweeping(root: Path, folder: Path, jobs: list[JobRecord]) -> Iterator[SweepRecord]:
    """Own the folder while the jobs run. However they end, what they left on disk is the truth."""
    started = time.monotonic()
    with folders.claimed(folder):
        record = SweepRecord(id=folders.new_id(folder), jobs=jobs)
        files.write_json(folder / "sweep.json", record)
        try:
            yield record
        except KeyboardInterrupt:
            record.notes.append("the sweep was interrupted")
            raise
        finally:
            _conclude(record, folder, started)
    folders.publish(root, folder, record.id, record.notes.append)


def _conclude(record: SweepRecord, folder: Path, started: float) -> None:
    from ..report import write_sweep_report

    stopped = (folder / STOP_FILE).exists()
    (folder / STOP_FILE).unlink(missing_ok=True)
    for job in record.jobs:
        if job.status == "pending":
            _read_job(job, folder / job.name, stopped)
    record.status = "ok" if all(job.status == "ok" for job in record.jobs) else "failed"
    try:
        if record.status == "ok":
            _unite(record, folder)
        record.seconds = round(time.monotonic() - started, 3)
        write_sweep_report(folder, dataclasses.asdict(record))
        files.write_json(folder / "sweep.json", record)
    except OSError as error:
        record.status = "failed"
        record.notes.append(f"the sweep's own files could not be written: {describe_os_error(error)}")
        save_failure(folder / "sweep.json", record)


def _read_job(job: JobRecord, folder: Path, stopped: bool) -> None:
    if not (folder / "run.json").exists():
        job.status = "skipped"
        job.cause = "not started: another job failed, and fail_fast is set" if stopped else "not started"
        return
    job.take(read_run(folder).record)


def _unite(record: SweepRecord, folder: Path) -> None:
    stages = {job.name: folder / job.name / UNION for job in record.jobs}
    selections = {name: path for name, path in stages.items() if (path / "selected_operators.yaml").exists()}
    if not selections:
        return
    from ..stages.merge_selective.union import merge_sweep

    work = folder / folders.WORK / UNION
    work.mkdir(parents=True)
    try:
        record.union = merge_sweep(selections, work)
    except KilnError as error:
        record.notes.append(f"there is no union of the selections: {error}")
        return
    record.outputs = hash_tree(work)
    work.rename(folder / UNION)
