"""Build a saved run or sweep again from its folder alone, and compare the bytes."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from .. import files
from ..errors import InputError, Problem
from ..formats.run import JobRecord, RunRecord, SweepRecord
from ..probe.interpreter import Interpreter
from ..probe.watcher import python_path
from . import folders, secrets, sweep_folder
from .build import Job, build
from .cache.hashes import hash_tree
from .config.pipeline import check_config, with_builtin_stages
from .listener import Listener
from .replay_checks import changed_variables, changed_versions, check_inputs, other_release
from .saved_runs import SavedRun, SavedSweep
from .session import Session

_CHANGES = ("is no longer written", "is new", "differs")
_DAMAGE = (
    "is missing from the saved run",
    "is in the saved run, which did not write it",
    "differs: the saved file was edited after its run",
)


@dataclass
class Reproduction:
    """The new folder, and how its files compare with the saved ones."""

    folder: Path
    same: list[str] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)
    sweep: SweepRecord | None = None
    has_other_results: bool = False
    """Whether the new build differs from the record, and not only the saved files."""
    cause: str | None = None
    """Why it may, if another release made the saved run."""


def reproduce(
    saved: SavedRun | SavedSweep,
    root: Path,
    listener: Listener,
    *,
    out: Path | None,
    python: str | None,
    force: bool,
) -> Reproduction:
    """Build a saved run or sweep again, without the cache, and compare every stage file."""
    if saved.record.status == "running":
        raise InputError(f"{files.show(saved.folder)} did not finish, so there is nothing to compare with")
    folder = folders.named(str(out), "--out") if out else _new_folder(root)
    if folder.resolve().is_relative_to(saved.folder):
        raise InputError("--out must lie outside the run that is reproduced")
    runs = _replayable(saved, listener)
    jobs = {name: _job(run, name, root, folder, python) for name, run in runs.items()}
    other_changes = check_inputs(runs.values(), root, listener, force)
    session = Session()
    with _recorded_python_path(runs.values(), root):
        warnings = []
        for name, run in runs.items():
            warnings += changed_versions(run, _interpreter(jobs[name], session)) + changed_variables(run)
        for warning in dict.fromkeys(warnings):
            listener.warn(warning)
        reproduction = _replay_all(saved, runs, jobs, root, folder, session, listener)
    other_changes |= any(not warning.startswith("torchkiln was") for warning in warnings)
    if reproduction.has_other_results and (release := other_release(next(iter(runs.values())))):
        verdict = (
            "which may be the cause" if other_changes else "and that is the cause: nothing else has changed"
        )
        reproduction.cause = f"{release}, {verdict}"
    return reproduction


def _replay_all(
    saved: SavedRun | SavedSweep,
    runs: dict[str, SavedRun],
    jobs: dict[str, Job],
    root: Path,
    folder: Path,
    session: Session,
    listener: Listener,
) -> Reproduction:
    reproduction = Reproduction(folder)
    if isinstance(saved, SavedRun):
        record = _replay(saved, jobs[""], session, listener, reproduction, "")
        folders.publish(root, folder, record.id, listener.warn)
        return reproduction
    planned = [
        JobRecord(name=job.name, variant=job.variant, overrides=job.overrides) for job in saved.record.jobs
    ]
    with sweep_folder.open_sweep(
        root, folder, [job for job in planned if job.name in runs]
    ) as reproduction.sweep:
        for name, run in runs.items():
            _replay(run, jobs[name], session, listener, reproduction, f"{name}/")
    if saved.record.status == "ok":
        union = saved.record.union_folder
        _compare(
            saved.record.outputs,
            reproduction.sweep.outputs,
            files.inside(saved.folder, union),
            f"{union}/",
            reproduction,
        )
    for stage, summary in (saved.record.summaries or {}).items():
        again = (reproduction.sweep.summaries or {}).get(stage)
        outputs = again.outputs if again else {}
        _compare(summary.outputs, outputs, files.inside(saved.folder, stage), f"{stage}/", reproduction)
    return reproduction


def _interpreter(job: Job, session: Session) -> Interpreter:
    try:
        return session.interpreter(job.config.get("python"))
    except InputError as error:
        raise InputError(Problem(error.problems[0].message, fix="Name another with --python.")) from None


def _new_folder(root: Path) -> Path:
    return root / folders.OUTPUTS / f"{datetime.now():%Y-%m-%d/%H-%M-%S}-{os.urandom(3).hex()}"


def _replayable(saved: SavedRun | SavedSweep, listener: Listener) -> dict[str, SavedRun]:
    if isinstance(saved, SavedRun):
        return {"": saved}
    runs = {name: run for name, run in saved.runs().items() if (run.folder / "run.yaml").exists()}
    for job in saved.record.jobs:
        if job.name in runs:
            continue
        if job.status == "ok":
            raise InputError(
                Problem("this job's files are missing from the sweep", files.show(saved.folder / job.name))
            )
        listener.warn(f"{job.name} is left out, as it never had a configuration: {job.cause}")
    if not runs:
        raise InputError(f"no job of {files.show(saved.folder)} can be reproduced")
    return runs


def _moved(value: Any, run: SavedRun, root: Path) -> Any:
    """An absolute path into the project follows it."""
    old = run.record.root
    if isinstance(value, str) and old and os.path.join(value, "").startswith(os.path.join(old, "")):
        return str(root) + value[len(old) :]
    return value


def _job(run: SavedRun, name: str, root: Path, folder: Path, python: str | None) -> Job:
    values = _read_secrets(run, root)
    config = secrets.reveal(secrets.map_leaves(run.config, lambda _, value: _moved(value, run, root)), values)
    config = with_builtin_stages(config)
    config.update(cache=False, dry_run=False)
    if python:
        config["python"] = python
    check_config(config, files.show(run.folder / "run.yaml"))
    hidden = secrets.Secrets(config)
    hidden.variables.update(run.record.secrets)
    place = files.inside(folder, name) if name else folder
    return Job(
        name=name or run.record.variant, root=root, folder=place, config=config, secrets=hidden, replay=True
    )


def _read_secrets(run: SavedRun, root: Path) -> dict[str, Any]:
    """From the environment, or else from the variant's file if the project still has it."""
    values = {key: os.environ[name] for key, name in run.record.secrets.items() if name in os.environ}
    if len(values) < len(run.record.secrets):
        from .config.variants import written_values

        written = dict(secrets.leaves(written_values(root / "conf", run.record.variant), "variant"))
        found = {key: written[key] for key in run.record.secrets if "${" not in str(written.get(key, "${"))}
        values = {**found, **values}
    if missing := [key for key in run.record.secrets if key not in values]:
        fixes = {key: f"Set the environment variable {run.record.secrets[key]}." for key in missing}
        raise InputError(
            *(Problem(f"{key} is a secret, and was not saved", fix=fix) for key, fix in fixes.items())
        )
    return values


@contextlib.contextmanager
def _recorded_python_path(runs: Iterable[SavedRun], root: Path) -> Iterator[None]:
    """Put back the entries of `PYTHONPATH` that inputs came from. The others belong to the environment."""
    project, before = files.Project(root), os.environ.get("PYTHONPATH")
    needed = [
        str(folder)
        for run in runs
        for folder in (project.resolve(_moved(entry, run, root)) for entry in run.record.python_path)
        if any(project.resolve(name).is_relative_to(folder) for name in run.record.inputs)
    ]
    if needed:
        os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([*needed, *python_path()]))
    try:
        yield
    finally:
        os.environ.pop("PYTHONPATH", None)
        if before is not None:
            os.environ["PYTHONPATH"] = before


def _replay(
    run: SavedRun, job: Job, session: Session, listener: Listener, reproduction: Reproduction, prefix: str
) -> RunRecord:
    record = build(job, session, listener)
    if record.status != run.record.status:
        reproduction.differences.append(f"{job.name} was {run.record.status}, and is now {record.status}")
        reproduction.has_other_results = True
    for name in dict.fromkeys([*run.record.stages, *record.stages]):
        saved_files = files.inside(run.folder, name)
        _compare(
            _outputs(run.record, name), _outputs(record, name), saved_files, f"{prefix}{name}/", reproduction
        )
    return record


def _outputs(record: RunRecord, stage: str) -> dict[str, str]:
    if stage not in record.stages:
        return {}
    return record.stages[stage].outputs


def _compare(
    before: dict[str, str], now: dict[str, str], saved: Path, prefix: str, reproduction: Reproduction
) -> None:
    """Hold the new files to the recorded hashes, and the saved files too: those may have changed since."""
    on_disk = {name: sha256 for name, sha256 in hash_tree(saved).items() if "__pycache__/" not in name}
    for name in sorted({*before, *now, *on_disk}):
        damage = _how_they_differ(before.get(name), on_disk.get(name), _DAMAGE)
        change = _how_they_differ(before.get(name), now.get(name), _CHANGES)
        if damage is not None:
            reproduction.differences.append(f"{prefix}{name} {damage}")
        if change is not None:
            reproduction.differences.append(f"{prefix}{name} {change}")
            reproduction.has_other_results = True
        if damage is None and change is None:
            reproduction.same.append(prefix + name)


def _how_they_differ(recorded: str | None, found: str | None, words: tuple[str, str, str]) -> str | None:
    gone, added, changed = words
    if found == recorded:
        return None
    if found is None:
        return gone
    return added if recorded is None else changed
