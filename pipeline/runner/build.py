"""One run: from a resolved configuration to a finished folder."""

from __future__ import annotations

import os
import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import files
from ..errors import KilnError
from ..formats import codec
from ..formats.run import RunRecord, StageRecord
from ..formats.storage import write_document
from . import folders, provenance, removal, scheduler
from .cache.keys import product_digest
from .cache.store import Store
from .config.pipeline import Pipeline, check_config
from .execution import describe_os_error, dry_run_stages, execute, order_warnings
from .listener import Listener
from .secrets import Secrets
from .session import Session
from .state import RunState, open_state

INTERRUPTED = 130


@dataclass(kw_only=True)
class Job:
    """One run to be made: its configuration, and where it goes."""

    name: str
    root: Path
    folder: Path
    config: dict[str, Any] = field(default_factory=dict)
    """Resolved, as plain data."""
    secrets: Secrets = field(default_factory=lambda: Secrets({}))
    hydra_files: dict[str, Any] = field(default_factory=dict)
    error: KilnError | None = None
    """Why it has no configuration, for a job of a sweep that is recorded as failed."""
    replay: bool = False
    """A saved run's config is not trusted to name a cache, so the run gets an empty one of its own."""


def build(job: Job, session: Session, listener: Listener) -> RunRecord:
    """Run the job's stages in order, and return its record.

    Failures are recorded and returned. Only a folder that cannot be had, Ctrl-C and a pre-emption
    are raised.
    """
    earlier = scheduler.earlier_attempt(job.folder)
    if earlier is not None and earlier.status != "running" and earlier.exit_code != INTERRUPTED:
        return earlier
    with folders.claimed(job.folder, is_resumed=earlier is not None):
        run = _Run(job, session, listener)
        try:
            if earlier is not None:
                removal.clear_attempt(job.folder)
            run.start()
            run.run_stages()
        except KilnError as error:
            run.record.fail(str(error), error.exit_code)
        except OSError as error:
            run.record.fail(describe_os_error(error), 1)
        except KeyboardInterrupt:
            run.record.fail("interrupted", INTERRUPTED)
            raise
        except SystemExit as error:
            if scheduler.is_preemption(error):
                run.record.fail("pre-empted", INTERRUPTED)
            raise
        finally:
            run.finish()
    return run.record


def dry_run(job: Job, session: Session, listener: Listener) -> None:
    """Tell the listener which of the job's stages would run, and why. Nothing is built."""
    with open_state(check_config(job.config), job.root, job.folder, session) as state:
        listener.run_started(job.name)
        dry_run_stages(state, listener)


class _Run:
    def __init__(self, job: Job, session: Session, listener: Listener) -> None:
        self.job, self.session, self.listener = job, session, listener
        self.started = time.monotonic()
        self.record = RunRecord(
            id=folders.new_id(job.folder),
            variant=str(job.config.get("variant", {}).get("name", job.name)),
            root=str(job.root),
            commit=session.commit(job.root),
            secrets=job.secrets.variables,
            python_path=provenance.spelt_python_path(),
            code_digest=product_digest(),
            scheduler_job=scheduler.job_id(),
        )

    def start(self) -> None:
        job = self.job
        self.listener.run_started(job.name)
        self._save()
        for name, data in job.hydra_files.items():
            files.write_yaml(job.folder / ".hydra" / name, data)
        if job.error is not None:
            raise job.error
        files.write_yaml(job.folder / "run.yaml", job.secrets.hide(job.config))

    def run_stages(self) -> None:
        job = self.job
        with open_state(self._config(), job.root, job.folder, self.session, self._log) as state:
            self.record.versions = provenance.versions(state.python)
            if self.record.scheduler_job is not None:
                state.finished = Store(job.folder / folders.FINISHED)
            if note := self.session.note_on_torch(state.python):
                self.listener.warn(note)
            for name in state.config.stages:
                self.record.stages[name] = StageRecord(status="skipped", reason="not reached")
            self._save()
            files.write_text(job.folder / "inputs/requirements.txt", provenance.requirements(state.python))
            if state.config.variant.sources and not job.replay:
                from ..patches.deployment.known_sources import remember_sources

                remember_sources(state.project)
            succeeded = self._run_in_order(state)
        state.cache.store.hashes.save()
        self.record.status = "ok" if succeeded else "failed"

    def finish(self) -> None:
        """The report comes first: once `run.json` says `ok`, the folder is whole."""
        from ..report import write_run_report

        self.record.seconds = round(time.monotonic() - self.started, 3)
        if self.record.status == "running":
            self.record.fail("stopped by an internal error", 1)
        if self.record.exit_code != INTERRUPTED:
            shutil.rmtree(self.job.folder / folders.FINISHED, ignore_errors=True)
        if self.record.error:
            self.record.error = self.job.secrets.scrub(self.record.error)
        try:
            write_run_report(self.job.folder, self.record)
            self._save()
        except OSError as error:
            self.record.fail(self.record.error or describe_os_error(error), 1)
            folders.save_failure(self.job.folder, self.record)
        self.listener.run_finished(self.record, self.job.folder)

    def _run_in_order(self, state: RunState) -> bool:
        """A failed stage skips the rest."""
        inputs = provenance.InputLog(self.record, self.job.folder, self.job.config, self.session)
        stages = state.stages.listed()
        failed = None
        for stage in stages:
            if failed is not None:
                self._add_stage(stage.name, StageRecord(status="skipped", reason=f"{failed} failed"))
                continue
            execution = execute(stage, state, self.listener)
            record = execution.record
            record.installed_files = inputs.add(execution.evidence)
            record.warnings += order_warnings(stage, state.config.stages)
            self.record.exit_code = execution.exit_code
            self._add_stage(stage.name, record)
            if record.status == "failed":
                failed = stage.name
            elif stage is not stages[-1]:
                # If the run is killed, `clean` removes what is recorded by then.
                self._save()
        return failed is None

    def _add_stage(self, name: str, record: StageRecord) -> None:
        self.record.stages[name] = codec.restore(StageRecord, self.job.secrets.hide(codec.dump(record)))
        self.listener.stage_finished(name, self.record.stages[name])

    def _config(self) -> Pipeline:
        config = check_config(self.job.config)
        if self.job.replay:
            config.cache = False
            config.cache_dir = str(self.job.folder / folders.WORK / ".cache")
        if config.python and os.sep in config.python:
            config.python = str(files.Project(self.job.root).resolve(config.python))
        return config

    def _save(self) -> None:
        write_document(self.job.folder, self.record)

    def _log(self, text: str) -> None:
        with open(self.job.folder / "probe.log", "a", encoding="utf-8") as stream:
            stream.write(self.job.secrets.scrub(text))
