"""Build a saved run or sweep again from its folder alone, and compare the bytes."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from .. import files
from ..errors import InputError, KilnError, Problem
from ..files.reading import search
from ..wording import listing
from . import folders, provenance, secrets, sweep_folder
from .build import Job, build
from .cache.hashes import hash_file, hash_tree
from .config.schema import check_config
from .listener import Listener
from .record import InputRecord, JobRecord, RunRecord, SweepRecord
from .saved import SavedRun, SavedSweep
from .session import Session


@dataclass
class Comparison:
    folder: Path
    same: list[str] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)
    sweep: SweepRecord | None = None


def reproduce(
    saved: SavedRun | SavedSweep,
    root: Path,
    listener: Listener,
    *,
    out: Path | None,
    python: str | None,
    force: bool,
) -> Comparison:
    if saved.record.status == "running":
        raise InputError(f"{files.show(saved.folder)} did not finish, so there is nothing to compare with")
    folder = Path(os.path.abspath(out)) if out else _new_folder(root)
    if folder.resolve().is_relative_to(saved.folder):
        raise InputError("--out must lie outside the run that is reproduced")
    session = Session()
    runs = _replayable(saved, listener)
    jobs = {name: _job(run, name, root, folder, python) for name, run in runs.items()}
    _check_inputs(runs, root, listener, force)
    for warning in dict.fromkeys(
        each for name, run in runs.items() for each in _drift(run, jobs[name], session)
    ):
        listener.warn(warning)
    comparison = Comparison(folder)
    if isinstance(saved, SavedRun):
        record = _replay(saved, jobs[""], session, listener, comparison, "")
        folders.publish(root, folder, record.id)
        return comparison
    planned = [
        JobRecord(name=job.name, variant=job.variant, overrides=job.overrides) for job in saved.record.jobs
    ]
    with sweep_folder.sweeping(
        root, folder, [job for job in planned if job.name in runs]
    ) as comparison.sweep:
        for name, run in runs.items():
            _replay(run, jobs[name], session, listener, comparison, f"{name}/")
    if saved.record.status == "ok":
        union = sweep_folder.UNION
        _compare(
            saved.record.outputs, comparison.sweep.outputs, saved.folder / union, f"{union}/", comparison
        )
    return comparison


def _new_folder(root: Path) -> Path:
    return root / folders.OUTPUTS / f"{datetime.now():%Y-%m-%d/%H-%M-%S}-{os.urandom(3).hex()}"


def _replayable(saved: SavedRun | SavedSweep, listener: Listener) -> dict[str, SavedRun]:
    if isinstance(saved, SavedRun):
        return {"": saved}
    runs = {name: run for name, run in saved.runs().items() if (run.folder / "run.yaml").exists()}
    for job in (each for each in saved.record.jobs if each.name not in runs):
        if job.status == "ok":
            raise InputError(
                Problem("this job's files are missing from the sweep", files.show(saved.folder / job.name))
            )
        listener.warn(f"{job.name} is left out, as it never had a configuration: {job.cause}")
    if not runs:
        raise InputError(f"no job of {files.show(saved.folder)} can be reproduced")
    return runs


def _job(run: SavedRun, name: str, root: Path, folder: Path, python: str | None) -> Job:
    old_root = os.path.join(run.record.root, "")

    def moved(_: str, value: Any) -> Any:
        is_inside = (
            isinstance(value, str) and run.record.root and os.path.join(value, "").startswith(old_root)
        )
        return str(root) + value[len(run.record.root) :] if is_inside else value

    values = _read_secrets(run, root)
    config = secrets.reveal(secrets.map_leaves(run.config, moved), values)
    config.update(cache=False, dry_run=False, **({"python": python} if python else {}))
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


def _check_inputs(runs: dict[str, SavedRun], root: Path, listener: Listener, force: bool) -> None:
    project = files.Project(root)
    problems: dict[str, Problem] = {}
    for run in runs.values():
        for name, recorded in run.record.inputs.items():
            path = project.resolve(name)
            now = hash_file(path) if path.is_file() else None
            if now != recorded.sha256:
                message = "has changed since the run" if now else "is missing"
                problems.setdefault(name, Problem(message, name, fix=_way_back(name, recorded, run)))
        for each in run.record.searches:
            for match in sorted(
                set(search(str(project.resolve(each.folder)), each.pattern)) - set(each.matches)
            ):
                name = os.path.normpath(os.path.join(each.folder, match))
                problems.setdefault(
                    name, Problem(f"is new, and matches '{each.pattern}'", name, fix="Move it away.")
                )
    if problems and not force:
        raise KilnError(*problems.values(), "nothing was built. Restore the inputs, or pass --force.")
    for problem in problems.values():
        listener.warn(str(problem))


def _way_back(name: str, recorded: InputRecord, run: SavedRun) -> str:
    ways = []
    if recorded.copy:
        ways.append(f"A copy is at {files.show(run.folder / recorded.copy)}.")
    if recorded.commit:
        ways.append(f"Its repository was at commit {recorded.commit}.")
    if name.startswith(files.BUILTIN):
        ways.append(f"It came with torchkiln {run.record.versions.get('torchkiln')}.")
    return " ".join(ways) or "The run has no copy of it, and it was in no git repository."


def _drift(run: SavedRun, job: Job, session: Session) -> list[str]:
    python = session.interpreter(job.config.get("python"))
    before, now = dict(run.record.versions), {**python.packages, **provenance.versions(python)}
    main = list(before)
    if (listed := run.folder / "inputs/requirements.txt").is_file():
        before = {**dict(line.partition("==")[::2] for line in files.read_text(listed).split()), **before}
    changed = {
        name: f"{name} was {old}, and is {now.get(name, 'absent')}"
        for name, old in before.items()
        if now.get(name) != old
    }
    others = [text for name, text in changed.items() if name not in main]
    return [changed[name] for name in main if name in changed] + (
        [f"other packages differ: {listing(others)}"] if others else []
    )


def _replay(
    run: SavedRun, job: Job, session: Session, listener: Listener, comparison: Comparison, prefix: str
) -> RunRecord:
    record = build(job, session, listener)
    if record.status != run.record.status:
        comparison.differences.append(f"{job.name} was {run.record.status}, and is now {record.status}")
    for name in dict.fromkeys([*run.record.stages, *record.stages]):
        before, now = run.record.stages.get(name), record.stages.get(name)
        saved_files = files.inside(run.folder, name)
        _compare(
            before.outputs if before else {},
            now.outputs if now else {},
            saved_files,
            f"{prefix}{name}/",
            comparison,
        )
    return record


def _compare(
    before: dict[str, str], now: dict[str, str], saved: Path, prefix: str, comparison: Comparison
) -> None:
    """Against the recorded hashes, and against the saved files too, which may have been edited since."""
    on_disk = hash_tree(saved)
    for name in sorted({*before, *now}):
        if name not in now or name not in before:
            comparison.differences.append(
                f"{prefix}{name} is {'new' if name in now else 'no longer written'}"
            )
        elif before[name] != now[name]:
            comparison.differences.append(f"{prefix}{name} differs")
        elif on_disk.get(name, now[name]) != now[name]:
            comparison.differences.append(f"{prefix}{name} differs: the saved file was edited after its run")
        else:
            comparison.same.append(prefix + name)
