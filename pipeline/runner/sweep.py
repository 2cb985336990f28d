"""A sweep: many jobs under one folder, none of which can stop the others unless asked to."""

from __future__ import annotations

import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from hydra.core.utils import JobReturn
from omegaconf import DictConfig

from ..errors import InputError, KilnError, Problem
from ..files import inside
from ..formats.run import JobRecord
from . import folders, launchers, sweep_folder
from .build import Job, build, dry_run
from .config.composer import Composer
from .config.hydra_internals import job_value
from .config.overrides import quoted
from .config.values import as_current, literal, raw_data
from .folders import STOP_FILE
from .listener import Listener
from .saved_runs import SavedSweep
from .secrets import hide_override
from .session import Session
from .task import Task, preview, variant_name
from .union import sweep_stages

_DEFAULT_SUBDIR = "${variant.name}"
_ARCHITECTURE = "variant.model.args.config"


@dataclass
class _PlannedJob:
    record: JobRecord
    overrides: list[str]


def run_sweep(composer: Composer, config: DictConfig, root: Path, listener: Listener) -> SavedSweep | None:
    """Run every job of a sweep, and return the finished sweep; `None` for a dry run."""
    jobs = composer.expand(config)
    if not jobs:
        raise InputError(Problem("the sweep has no job", fix="A glob or a range in it matches nothing."))
    plan = _plan(jobs, variant_name(config), _surveyed_architectures(composer, config, jobs))
    if config.dry_run:
        _dry_run(composer, config, plan, root, listener)
        return None
    with as_current(config):
        folder = folders.named(config.hydra.sweep.dir, "hydra.sweep.dir")
    config.hydra.sweep.dir = literal(str(folder))
    context = composer.context(config)
    task = Task(root, listener, sweep_folder=folder)
    launcher = None
    if not launchers.is_local(config):
        launcher = composer.launcher(config, context, Task(root, sweep_folder=folder))
    with sweep_folder.open_sweep(root, folder, [job.record for job in plan]) as record:
        context.callbacks.on_multirun_start(config=config, config_name=composer.name)
        composed = _composed(composer, config, plan, task)
        if launcher is None:
            for job, job_config in composed:
                _run_here(job, functools.partial(task.run_here, job_config, context))
        else:
            batch = {job.record.name: job.overrides for job, _ in composed}
            record.notes += launchers.launch(launcher, batch, folder, listener)
        context.callbacks.on_multirun_end(config=config, config_name=composer.name)
    return SavedSweep(folder, record)


def _surveyed_architectures(composer: Composer, sweep: DictConfig, jobs: list[list[str]]) -> list[str]:
    """Give each job's architecture in a survey: a sweep over the `config` of a model that has a `size`."""
    architectures = [_chosen(_ARCHITECTURE, job) or "" for job in jobs]
    if len(set(architectures)) == 1 or not all(architectures):
        return []
    try:
        first = composer.compose_job(sweep, jobs[0], 0)
    except KilnError:
        # The job will say why.
        return []
    if not raw_data(first.variant.model.args).get("size"):
        return []
    return architectures


def _plan(jobs: list[list[str]], default_variant: str, architectures: list[str]) -> list[_PlannedJob]:
    """Each job's folder is named after its architecture or variant, and numbered if that comes again."""
    variants = [_chosen("variant", job) or default_variant for job in jobs]
    stems = [re.sub(r"^[. ]|[^\w .+-]+|^$", "_", name) for name in architectures or variants]
    totals = Counter([*stems, *sweep_stages(), "sweep.json", "report.html"])
    taken, common = set(stems), set(jobs[0]).intersection(*jobs)
    plan = []
    for overrides, variant, stem in zip(jobs, variants, stems, strict=True):
        name = stem
        if totals[stem] > 1:
            numbered = (f"{stem}-{number}" for number in itertools.count(1))
            name = next(candidate for candidate in numbered if candidate not in taken)
            taken.add(name)
        varying = [hide_override(text).removeprefix("++") for text in overrides if text not in common]
        plan.append(_PlannedJob(JobRecord(name=name, variant=variant, overrides=varying), overrides))
    return plan


def _chosen(key: str, overrides: list[str]) -> str | None:
    for text in reversed(overrides):
        name, _, value = text.partition("=")
        if name.lstrip("+") == key:
            return value.strip("'\"")
    return None


def _composed(
    composer: Composer, sweep: DictConfig, plan: list[_PlannedJob], task: Task
) -> Iterator[tuple[_PlannedJob, DictConfig]]:
    """Each job that composes. One that does not gets a failed run of its own."""
    folder = task.sweep_folder
    assert folder is not None
    own_subdir = raw_data(sweep.hydra.sweep)["subdir"] != _DEFAULT_SUBDIR
    for number, job in enumerate(plan):
        if (folder / STOP_FILE).exists():
            return
        job.overrides.append(f"hydra.sweep.dir={quoted(literal(str(folder)))}")
        if not own_subdir:
            job.overrides.append(f"hydra.sweep.subdir={quoted(job.record.name)}")
        try:
            config = composer.compose_job(sweep, job.overrides, number)
            if own_subdir:
                job.record.name = _own_name(
                    config, folder, {earlier.record.name for earlier in plan[:number]}
                )
        except KilnError as error:
            failed = Job(name=job.record.name, root=task.root, folder=folder / job.record.name, error=error)
            build(failed, task.session, task.listener)
            if sweep.fail_fast:
                (folder / STOP_FILE).touch()
        else:
            yield job, config


def _own_name(config: DictConfig, folder: Path, taken: set[str]) -> str:
    with as_current(config):
        name = str(config.hydra.sweep.subdir)
    inside(folder, name)
    if name in taken:
        raise InputError(f"hydra.sweep.subdir: two jobs would share the folder '{name}'")
    return name


def _run_here(job: _PlannedJob, run: Callable[[], JobReturn]) -> None:
    """What a job returns is known here even if it could not be written to its folder."""
    try:
        record = job_value(run())
    except (KilnError, OSError) as error:
        job.record.status, job.record.cause = "failed", str(error)
    else:
        if record is not None:
            job.record.take(record)


def _dry_run(
    composer: Composer, sweep: DictConfig, plan: list[_PlannedJob], root: Path, listener: Listener
) -> None:
    session = Session()
    problems: list[Problem] = []
    for number, job in enumerate(plan):
        try:
            config = composer.compose_job(sweep, job.overrides, number)
            dry_run(preview(config, root, job.record.name), session, listener)
        except KilnError as error:
            problems += error.problems
    if problems:
        raise InputError(*dict.fromkeys(problems))
