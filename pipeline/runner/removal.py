"""Remove the files that a run or a sweep has recorded, and no other."""

from __future__ import annotations

import contextlib
import glob
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..formats.run import RunRecord, SweepRecord
from . import folders
from .cache.hashes import hash_file
from .saved_runs import read_record

REMOVING = ".removing"
"""Added to a record's name before the first file goes: the run is no longer whole, and still known."""

_RECORDS = (SweepRecord.file_name, RunRecord.file_name)
_OF_EVERY_RUN = (
    *("run.yaml", "report.html", "probe.log", "inputs/requirements.txt"),
    *(".hydra/config.yaml", ".hydra/hydra.yaml", ".hydra/overrides.yaml"),
)
_OF_SUBMITIT = (
    "*_submitted.pkl",
    "*_result.pkl",
    "*_submission.sh",
    "*_log.out",
    "*_log.err",
    ".submission_file_*",
)
_WORKING_FOLDERS = (folders.WORK, folders.FINISHED)


def record_in(folder: Path) -> Path | None:
    """Find a folder's record, also if its removal has begun."""
    paths = (folder / (name + suffix) for name in _RECORDS for suffix in ("", REMOVING))
    return next((path for path in paths if path.is_file() and not path.is_symlink()), None)


def recorded_files(folder: Path) -> list[Path]:
    """List what a run or a sweep wrote and nobody has changed since, each record after its files.

    A record that cannot be read is an `InputError`.
    """
    record_path = record_in(folder)
    if record_path is None:
        return []
    found = [folder / folders.LOCK, *folder.glob(".*.partial")]
    if record_path.name.startswith(SweepRecord.file_name):
        sweep = read_record(SweepRecord, record_path)
        for job in sweep.jobs:
            if _lies_plainly_in(folder, folder / job.name):
                found += recorded_files(folder / job.name)
        found += _unchanged(folder / sweep.union_folder, sweep.outputs)
        found += [folder / "report.html", folder / folders.STOP_FILE]
        found += [path for pattern in _OF_SUBMITIT for path in folder.glob(f".submitit/**/{pattern}")]
    else:
        run = read_record(RunRecord, record_path)
        for name, stage in run.stages.items():
            found += _unchanged(folder / name, stage.outputs)
        found += _unchanged(folder, {entry.copy: entry.sha256 for entry in run.inputs.values() if entry.copy})
        found += [folder / name for name in _OF_EVERY_RUN]
    return [path for path in (*found, record_path) if _lies_plainly_in(folder, path) and path.is_file()]


def remove_run(folder: Path) -> None:
    """Remove a run's or a sweep's own files, and the folders that they leave empty."""
    records = [
        path for path in recorded_files(folder) if path.name in _RECORDS and path == record_in(path.parent)
    ]
    for path in reversed(records):
        path.rename(path.with_name(path.name + REMOVING))
    for path in recorded_files(folder):
        if path == record_in(path.parent):
            _remove_own_folders(path)
        path.unlink()
        _remove_empty_parents(path, folder)
    with contextlib.suppress(OSError):
        folder.rmdir()


def clear_attempt(folder: Path) -> None:
    """Make room for another attempt at a run. Its lock, its record and its finished stages stay."""
    stages = read_record(RunRecord, folder / RunRecord.file_name).stages
    for name in (folders.WORK, *stages):
        if _lies_plainly_in(folder, folder / name):
            shutil.rmtree(folder / name, ignore_errors=True)


def _remove_own_folders(record_path: Path) -> None:
    folder = record_path.parent
    for name in _WORKING_FOLDERS:
        if (folder / name).is_dir() and not (folder / name).is_symlink():
            shutil.rmtree(folder / name)
    # These may have been made and given no file.
    names = [".submitit/%j", ".submitit"]
    if record_path.name.startswith(RunRecord.file_name):
        stages = read_record(RunRecord, record_path).stages
        names = [name for stage in stages for name in (f"{stage}/overlay", stage)]
    for name in names:
        if _lies_plainly_in(folder, folder / name):
            with contextlib.suppress(OSError):
                (folder / name).rmdir()


def _unchanged(folder: Path, hashes: Mapping[str, str | None]) -> Iterator[Path]:
    for name, sha256 in hashes.items():
        path = folder / name
        if _lies_plainly_in(folder, path) and path.is_file() and hash_file(path) == sha256:
            yield from path.parent.glob(f"__pycache__/{glob.escape(path.stem)}.*.pyc")
            yield path


def _lies_plainly_in(folder: Path, path: Path) -> bool:
    """Say whether a path leads below a folder with no `..` and no link. A record is not trusted for that."""
    if "\0" in str(path) or ".." in path.parts[len(folder.parts) :] or folder not in path.parents:
        return False
    return Path(os.path.realpath(path)) == Path(os.path.realpath(folder)) / path.relative_to(folder)


def _remove_empty_parents(path: Path, top: Path) -> None:
    with contextlib.suppress(OSError):
        for parent in path.parents:
            if parent == top:
                return
            parent.rmdir()
