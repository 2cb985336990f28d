"""Hand a sweep's jobs to one of Hydra's launchers, and see them through when a worker dies."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hydra.plugins.launcher import Launcher
from omegaconf import DictConfig

from ..wording import count
from .config.hydra_internals import job_value
from .folders import STOP_FILE
from .listener import Listener


def is_local(config: DictConfig) -> bool:
    """Say whether the jobs run one after another in this process."""
    return bool(config.hydra.launcher._target_.endswith(".BasicLauncher"))


def launch(launcher: Launcher, jobs: Mapping[str, list[str]], folder: Path, listener: Listener) -> list[str]:
    """Run the jobs, given by folder name. Returns notes on what went wrong with the launcher itself."""
    notes, waiting, launched = [], dict(jobs), 0
    while waiting and not (folder / STOP_FILE).exists():
        listener.progress("sweep", f"{count(len(waiting), 'job')} handed to {type(launcher).__name__}")
        try:
            with _outlasting_submitted_jobs(launcher):
                for returned in launcher.launch(list(waiting.values()), initial_job_idx=launched):
                    job_value(returned)
            break
        except Exception as error:  # noqa: BLE001 - each launcher has errors of its own, from any machine
            notes.append(
                f"the launcher reported {type(error).__name__}: {' '.join(str(error).split())[:300]}"
            )
        # joblib drops its whole queue when one worker is killed. Go on for as long as that makes progress.
        launched += len(waiting)
        unstarted = {name: job for name, job in waiting.items() if not (folder / name / "run.json").exists()}
        if len(unstarted) == len(waiting):
            break
        waiting = unstarted
    return notes


@contextlib.contextmanager
def _outlasting_submitted_jobs(launcher: Launcher) -> Iterator[None]:
    """Hydra's submitit launcher leaves at the first dead job, or at Ctrl-C, while the others still run."""
    if "submitit" not in type(launcher).__module__:
        yield
        return
    from submitit import AutoExecutor

    submitted: list[Any] = []
    submit = AutoExecutor.map_array

    def map_array(*arguments: Any) -> list[Any]:
        submitted.extend(submit(*arguments))
        return submitted

    AutoExecutor.map_array = map_array  # type: ignore[method-assign,assignment]
    try:
        try:
            yield
        except Exception:
            for job in submitted:
                job.wait()
            raise
    except KeyboardInterrupt:
        for job in submitted:
            job.cancel(check=False)
        raise
    finally:
        del AutoExecutor.map_array
