"""What a run needs to know of Slurm, which may stop a job and later start it again."""

from __future__ import annotations

import os
import traceback
from pathlib import Path

from ..errors import InputError
from ..formats.run import RunRecord
from .saved_runs import read_run


def job_id() -> str | None:
    """Name the scheduler's job that this process belongs to. A requeued job keeps its name."""
    return os.environ.get("SUBMITIT_LOCAL_JOB_ID") or os.environ.get("SLURM_JOB_ID")


def earlier_attempt(folder: Path) -> RunRecord | None:
    """Read the record that this very job left in a folder before it was requeued, if there is one."""
    # submitit gives each job one run. A batch script may well name one folder twice by mistake.
    is_restart = "SUBMITIT_EXECUTOR" in os.environ or os.environ.get("SLURM_RESTART_COUNT", "0") != "0"
    if job_id() is None or not is_restart or not (folder / RunRecord.file_name).is_file():
        return None
    try:
        record = read_run(folder).record
    except InputError:
        return None
    return record if record.scheduler_job == job_id() else None


def is_preemption(error: BaseException) -> bool:
    """Say whether submitit has raised an exit from its signal handler, having requeued the job."""
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_tb(error.__traceback__))
    return isinstance(error, SystemExit) and any(name.startswith("submitit.") for name in modules)
