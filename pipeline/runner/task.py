"""The function that Hydra calls for each job, here or on another machine."""

from __future__ import annotations

import functools
import os
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import JobReturn, run_job
from hydra.types import HydraContext
from omegaconf import DictConfig

from ..errors import KilnError
from ..formats.run import RunRecord
from . import folders
from .build import Job, build, dry_run
from .config.composer import Composer
from .config.hydra_internals import job_value
from .config.pipeline import check_config
from .config.values import as_current, literal, raw_data, resolved_data
from .folders import STOP_FILE
from .listener import Listener
from .secrets import Secrets, hide_override
from .session import Session


@dataclass
class Task:
    """Builds one composed config. Launchers pickle it, and call it in their workers."""

    root: Path
    listener: Listener = field(default_factory=Listener)
    session: Session = field(default_factory=Session)
    sweep_folder: Path | None = None
    launched_by: int = field(default_factory=os.getpid)

    def __call__(self, config: DictConfig) -> RunRecord | None:
        if os.getppid() == self.launched_by:
            _end_with_parent(self.launched_by)
        if self.sweep_folder is not None and (self.sweep_folder / STOP_FILE).exists():
            return None
        hydra = raw_data(HydraConfig.get())
        job = Job(
            name=variant_name(config),
            root=self.root,
            folder=Path(hydra["runtime"]["output_dir"]),
        )
        if self.sweep_folder is not None:
            job.name = os.path.relpath(job.folder, self.sweep_folder)
        try:
            self._configure(job, config, hydra)
        except KilnError as error:
            job.error = error
        record = build(job, self.session, self.listener)
        if self.sweep_folder is not None and record.status != "ok" and job.config.get("fail_fast"):
            (self.sweep_folder / STOP_FILE).touch()
        return record

    def run_here(self, config: DictConfig, context: HydraContext) -> JobReturn:
        """Build in this process, through Hydra's `run_job`, for its callbacks and `hydra.job.env_set`."""
        if self.sweep_folder is None:
            return run_job(self, config, "hydra.run.dir", None, context, configure_logging=False)
        return run_job(
            self, config, "hydra.sweep.dir", "hydra.sweep.subdir", context, configure_logging=False
        )

    def _configure(self, job: Job, config: DictConfig, record: dict[str, Any]) -> None:
        job.config, written = resolved_data(config), raw_data(config)
        job.secrets = Secrets(job.config, written)
        record["overrides"] = {
            kind: list(map(hide_override, texts)) for kind, texts in record["overrides"].items()
        }
        record["job"]["override_dirname"] = ",".join(sorted(record["overrides"]["task"]))
        record = job.secrets.hide(Secrets({"hydra": record}).hide({"hydra": record}))
        job.hydra_files = {
            "config.yaml": job.secrets.hide(written),
            "hydra.yaml": record,
            "overrides.yaml": record["hydra"]["overrides"]["task"],
        }


@functools.cache
def _end_with_parent(parent: int) -> None:
    """A joblib worker would go on building after its sweep was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def variant_name(config: DictConfig) -> str:
    """Name a config's variant without resolving anything: by its file, or as a saved config has it."""
    hydra = config.hydra if "hydra" in config else HydraConfig.get()
    return str(hydra.runtime.choices.get("variant") or raw_data(config.variant)["name"])


def preview(config: DictConfig, root: Path, name: str | None = None) -> Job:
    """Make and check the job that a composed config stands for, with nothing written."""
    with as_current(config):
        data = resolved_data(config)
    variant = check_config(data).variant.name
    return Job(name=name or variant, root=root, folder=root / folders.OUTPUTS / folders.WORK, config=data)


def run_one(composer: Composer, config: DictConfig, root: Path, listener: Listener) -> int:
    """Build one variant, and return the exit status."""
    with as_current(config):
        folder = folders.named(config.hydra.run.dir, "hydra.run.dir")
    config.hydra.run.dir = config.hydra.runtime.output_dir = literal(str(folder))
    job = preview(config, root)
    if job.config["dry_run"]:
        dry_run(job, Session(), listener)
        return 0
    context = composer.context(config)
    context.callbacks.on_run_start(config=config, config_name=composer.name)
    returned = Task(root, listener).run_here(config, context)
    context.callbacks.on_run_end(config=config, config_name=composer.name, job_return=returned)
    record = job_value(returned)
    folders.publish(root, folder, record.id, listener.warn)
    return int(record.exit_code)
