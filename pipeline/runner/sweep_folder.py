"""A sweep's own files: `sweep.json`, the union of its selections and the report."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..formats.run import JobRecord, RunRecord, SweepRecord
from ..formats.storage import write_document
from . import folders
from .execution import describe_os_error
from .folders import STOP_FILE
from .saved_runs import read_run
from .union import write_summaries, write_union


@contextmanager
def open_sweep(root: Path, folder: Path, jobs: list[JobRecord]) -> Iterator[SweepRecord]:
    """Own the folder while the jobs run. However they end, what they left on disk is the truth."""
    started = time.monotonic()
    with folders.claimed(folder):
        record = SweepRecord(id=folders.new_id(folder), jobs=jobs)
        write_document(folder, record)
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
    record.status = "failed"
    try:
        if all(job.status == "ok" for job in record.jobs):
            record.status = "ok"
            write_union(record, folder)
        write_summaries(record, folder)
        record.seconds = round(time.monotonic() - started, 3)
        write_sweep_report(folder, record)
        write_document(folder, record)
    except OSError as error:
        record.status = "failed"
        record.notes.append(f"the sweep's own files could not be written: {describe_os_error(error)}")
        folders.save_failure(folder, record)


def _read_job(job: JobRecord, folder: Path, stopped: bool) -> None:
    if not (folder / RunRecord.file_name).exists():
        job.status = "skipped"
        job.cause = "not started"
        if stopped:
            job.cause += ": another job failed, and fail_fast is set"
        return
    job.take(read_run(folder).record)
