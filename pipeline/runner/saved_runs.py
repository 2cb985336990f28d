"""Runs and sweeps on disk. They are read as plain, untrusted data, and never given to Hydra."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from .. import files
from ..errors import InputError, Problem, suggest
from ..formats.run import RunRecord, SweepRecord
from ..formats.storage import load_document
from ..schema import from_data
from ..stages import Variant
from ..wording import listing
from . import folders

Record = TypeVar("Record", RunRecord, SweepRecord)


@dataclass
class SavedRun:
    """A run's folder, with its record."""

    folder: Path
    record: RunRecord

    @property
    def status(self) -> str:
        """The recorded status, or `killed` for one that says `running` with no process left."""
        return _status(self.folder, self.record.status)

    @functools.cached_property
    def config(self) -> dict[str, Any]:
        """The contents of `run.yaml`."""
        path = self.folder / "run.yaml"
        if not path.exists():
            raise InputError(
                f"{files.show(self.folder)} has no configuration: {self.record.cause or self.status}"
            )
        data = files.read_yaml(path)
        if not isinstance(data, dict):
            raise InputError(Problem("holds no configuration", files.show(path)))
        return data

    @functools.cached_property
    def variant(self) -> Variant:
        """The variant that was built."""
        name = files.show(self.folder / "run.yaml")
        return from_data(Variant, self.config.get("variant"), file=name, key="variant")

    @property
    def packages(self) -> dict[str, str]:
        """The version of each package that was installed, if the run lists them."""
        listed = self.folder / "inputs/requirements.txt"
        lines = files.read_text(listed).split() if listed.is_file() else []
        return dict(line.partition("==")[::2] for line in lines)

    @property
    def project(self) -> files.Project:
        """The project in the working directory, with the run's import roots."""
        return files.Project(Path.cwd(), self.variant.sources)


@dataclass
class SavedSweep:
    """A sweep's folder, with its record."""

    folder: Path
    record: SweepRecord

    @property
    def status(self) -> str:
        """The recorded status, or `killed` for one that says `running` with no process left."""
        return _status(self.folder, self.record.status)

    def runs(self) -> dict[str, SavedRun]:
        """Read the jobs that were started, by name."""
        places = {job.name: files.inside(self.folder, job.name) for job in self.record.jobs}
        return {name: read_run(place) for name, place in places.items() if (place / "run.json").exists()}


def open_run(reference: str) -> SavedRun:
    """Open a run as `open_saved` does, and refuse a sweep."""
    saved = open_saved(reference)
    if isinstance(saved, SavedSweep):
        names = listing(f"{reference.rstrip('/')}/{job.name}" for job in saved.record.jobs)
        raise InputError(Problem(f"'{reference}' is a sweep", fix=f"Name one of its runs: {names}."))
    return saved


def open_saved(reference: str) -> SavedRun | SavedSweep:
    """Open a run or a sweep by path, by id or as `latest`. A job is also `ID/NAME` or `latest/NAME`."""
    path = Path(reference).expanduser()
    if path.name in ("run.json", "run.yaml", "sweep.json", "report.html"):
        path = path.parent
    if not _holds_record(path):
        path = _by_name(reference)
    return read_saved(path.resolve())


def read_saved(folder: Path) -> SavedRun | SavedSweep:
    """Read the run or the sweep in a folder."""
    if (folder / "sweep.json").exists():
        return SavedSweep(folder, read_record(SweepRecord, folder / "sweep.json"))
    return read_run(folder)


def read_run(folder: Path) -> SavedRun:
    """Read the run in a folder."""
    return SavedRun(folder, read_record(RunRecord, folder / "run.json"))


def known_folders(root: Path) -> dict[Path, str]:
    """Find every run and sweep of a project, with its id."""
    outputs = root / folders.OUTPUTS
    dated = {path: folders.DEFAULT_NAME.fullmatch(path.name) for path in sorted(outputs.glob("????-??-??/*"))}
    found = {path: match[1] for path, match in dated.items() if match and not path.is_symlink()}
    links = sorted((outputs / folders.ELSEWHERE).glob("[!.]*"), key=lambda link: link.lstat().st_mtime)
    found.update({link.resolve(): link.name for link in links})
    return {path: run_id for path, run_id in found.items() if _holds_record(path)}


def _by_name(reference: str) -> Path:
    name, _, job = reference.partition("/")
    latest, known = Path(folders.OUTPUTS, "latest"), known_folders(Path.cwd())
    if name == "latest" and not _holds_record(latest):
        raise InputError(
            Problem("there is no finished run in this project", fix="Build one with `torchkiln`.")
        )
    if name == "latest":
        matches = [latest]
    else:
        matches = [path for path, run_id in known.items() if name in (run_id, path.name)]
    if len(matches) > 1:
        raise InputError(
            Problem(f"'{name}' names several runs", fix=f"Use a path: {listing(map(files.show, matches))}.")
        )
    if matches and _holds_record(matches[0] / job):
        return matches[0] / job
    if matches:
        jobs = [path.parent.name for path in matches[0].glob("*/run.json")]
        raise InputError(Problem(f"'{name}' has no job '{job}'", fix=suggest(job, jobs)))
    fix = suggest(name, ["latest", *known.values()], most=0) or "`torchkiln runs` lists them."
    raise InputError(Problem(f"there is no run '{reference}'", fix=fix))


def _holds_record(folder: Path) -> bool:
    return (folder / "run.json").is_file() or (folder / "sweep.json").is_file()


def _status(folder: Path, recorded: str) -> str:
    if recorded == "running" and not folders.is_alive(folder):
        return "killed"
    return recorded


def read_record(kind: type[Record], path: Path) -> Record:
    """Read the record of a run or of a sweep."""
    data = files.read_json(path, lines=False)
    if not isinstance(data, dict) or "format" not in data:
        raise InputError(Problem("was not written by torchkiln: it names no format", files.show(path)))
    return load_document(kind, data, files.show(path))
