"""One run: from a resolved configuration to a finished folder."""

from __future__ import annotations

import dataclasses
import os
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from .. import files
from ..errors import KilnError
from . import folders, provenance, steps
from .config.schema import Config, check_config
from .context import Workplace
from .extensions import load_steps
from .listener import Listener
from .record import RunRecord, StageRecord, save_failure
from .secrets import Secrets
from .session import Session

INTERRUPTED = 130


@dataclass(kw_only=True)
class Job:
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
    """Failures are recorded and returned. Only a folder that cannot be had, and Ctrl-C, are raised."""
    with folders.claimed(job.folder):
        run = _Run(job, session, listener)
        try:
            run.start()
            run.perform_stages()
        except KilnError as error:
            run.record.fail(str(error), error.exit_code)
        except OSError as error:
            run.record.fail(steps.describe_os_error(error), 1)
        except KeyboardInterrupt:
            run.record.fail("interrupted", INTERRUPTED)
            raise
        finally:
            run.finish()
    return run.record


def dry_run(job: Job, session: Session, listener: Listener) -> None:
    config = check_config(job.config)
    place = Workplace.open(config, job.root, job.folder, session, lambda _: None)
    listener.run_started(job.name)
    with load_steps(config, place.project) as loaded:
        steps.foresee(loaded, place, listener)


def write_yaml(path: Path, data: Any) -> None:
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    files.write_text(path, yaml.dump(data, Dumper=dumper, sort_keys=False, allow_unicode=True))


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
        )

    def start(self) -> None:
        job = self.job
        self.listener.run_started(job.name)
        self._save()
        for name, data in job.hydra_files.items():
            write_yaml(job.folder / ".hydra" / name, data)
        if job.error is not None:
            raise job.error
        write_yaml(job.folder / "run.yaml", job.secrets.hide(job.config))

    def perform_stages(self) -> None:
        config = self._config()
        place = Workplace.open(config, self.job.root, self.job.folder, self.session, self._log)
        self.record.versions = provenance.versions(place.python)
        self.record.stages = {
            name: StageRecord(status="skipped", reason="not reached") for name in config.stages
        }
        files.write_text(self.job.folder / "inputs/requirements.txt", provenance.requirements(place.python))
        inputs = provenance.InputLog(self.record, self.job.folder, self.job.config, self.session)
        if config.variant.sources and not self.job.replay:
            from ..patches.applying.places import remember_sources

            remember_sources(place.project)
        failed = None
        with load_steps(config, place.project) as loaded:
            for step in loaded:
                if failed is None:
                    result = steps.perform(step, place, self.listener)
                    result.record.installed_files = inputs.add(result.evidence)
                    result.record.warnings += steps.order_warnings(step, loaded)
                    self.record.exit_code, stage = result.exit_code, result.record
                    failed = step.name if stage.status == "failed" else None
                else:
                    stage = StageRecord(status="skipped", reason=f"{failed} failed")
                self.record.stages[step.name] = StageRecord(**self.job.secrets.hide(vars(stage)))
                self.listener.stage_finished(step.name, self.record.stages[step.name])
                if stage.status == "built" and step is not loaded[-1]:
                    self._save()
        place.cache.store.hashes.save()
        self.record.status = "failed" if failed else "ok"

    def finish(self) -> None:
        """The report comes first: once `run.json` says `ok`, the folder is whole."""
        from ..report import write_run_report

        self.record.seconds = round(time.monotonic() - self.started, 3)
        if self.record.status == "running":
            self.record.fail("stopped by an internal error", 1)
        self.record.error = self.record.error and self.job.secrets.scrub(self.record.error)
        try:
            write_run_report(self.job.folder, dataclasses.asdict(self.record))
            self._save()
        except OSError as error:
            self.record.fail(self.record.error or steps.describe_os_error(error), 1)
            save_failure(self.job.folder / "run.json", self.record)
        self.listener.run_finished(self.record, self.job.folder)

    def _config(self) -> Config:
        config = check_config(self.job.config)
        if self.job.replay:
            config.cache, config.cache_dir = False, str(self.job.folder / folders.WORK / ".cache")
        if config.python and os.sep in config.python:
            config.python = str(files.Project(self.job.root).resolve(config.python))
        return config

    def _save(self) -> None:
        files.write_json(self.job.folder / "run.json", self.record)

    def _log(self, text: str) -> None:
        with open(self.job.folder / "probe.log", "a", encoding="utf-8") as stream:
            stream.write(self.job.secrets.scrub(text))
