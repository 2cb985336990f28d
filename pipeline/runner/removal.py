"""Remove the files that a run or a sweep has recorded, and no other."""

from __future__ import annotations

import contextlib
import glob
import itertools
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


def recorded_files(folder: Path) -> list[Path]:
    """List what a run or a sweep wrote and nobody has changed since.

    A record that cannot be read is an `InputError`.
    """
    return [path for record in _records(folder) for path in (*_files_of(record), record)]


def remove_run(folder: Path) -> None:
    """Remove a run's or a sweep's own files, and the folders that they leave empty."""
    for record in reversed(_records(folder)):
        if record.name in _RECORDS:
            record.rename(record.with_name(record.name + REMOVING))
    for record in _records(folder):
        _remove(_files_of(record), record.parent)
        _remove_own_folders(record)
        _remove([record], folder.parent)


def clear_attempt(folder: Path) -> None:
    """Make room for another attempt at a run. What it did not record in a stage's folder is moved aside."""
    shutil.rmtree(folder / folders.WORK, ignore_errors=True)
    for name, stage in read_record(RunRecord, folder / RunRecord.file_name).stages.items():
        _remove(list(_unchanged(folder / name, stage.outputs)), folder)
        _remove_if_empty(folder, [f"{name}/overlay", name])
        if _lies_plainly_in(folder, folder / name) and (folder / name).exists():
            (folder / name).rename(folder / f"{name}.before-{os.urandom(3).hex()}")


def _records(folder: Path) -> list[Path]:
    """Find a folder's record, also if its removal has begun. Those of a sweep's jobs come before it."""
    paths = (folder / (name + suffix) for name in _RECORDS for suffix in ("", REMOVING))
    record = next((path for path in paths if path.is_file() and not path.is_symlink()), None)
    if record is None:
        return []
    if not _is_sweep(record):
        read_record(RunRecord, record)
        return [record]
    jobs = [folder / job.name for job in read_record(SweepRecord, record).jobs]
    return [*(path for job in jobs if _lies_plainly_in(folder, job) for path in _records(job)), record]


def _is_sweep(record: Path) -> bool:
    return record.name.startswith(SweepRecord.file_name)


def _files_of(record: Path) -> list[Path]:
    folder = record.parent
    found = [folder / folders.LOCK, *folder.glob(".*.partial")]
    if _is_sweep(record):
        sweep = read_record(SweepRecord, record)
        found += _unchanged(folder / sweep.union_folder, sweep.outputs)
        for name, summary in (sweep.summaries or {}).items():
            found += _unchanged(folder / name, summary.outputs)
        found += [folder / "report.html", folder / folders.STOP_FILE]
        found += [path for pattern in _OF_SUBMITIT for path in folder.glob(f".submitit/**/{pattern}")]
    else:
        run = read_record(RunRecord, record)
        for name, stage in run.stages.items():
            found += _unchanged(folder / name, stage.outputs)
        found += _unchanged(folder, {entry.copy: entry.sha256 for entry in run.inputs.values() if entry.copy})
        found += [folder / name for name in _OF_EVERY_RUN]
    return [path for path in dict.fromkeys(found) if _lies_plainly_in(folder, path) and path.is_file()]


def _remove_own_folders(record: Path) -> None:
    folder = record.parent
    for name in _WORKING_FOLDERS:
        if (folder / name).is_dir() and not (folder / name).is_symlink():
            shutil.rmtree(folder / name)
    # These may have been made and given no file.
    if _is_sweep(record):
        _remove_if_empty(folder, [".submitit/%j", ".submitit"])
        return
    for stage in read_record(RunRecord, record).stages:
        _remove_if_empty(folder, [f"{stage}/overlay", stage])


def _remove_if_empty(folder: Path, names: list[str]) -> None:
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


def _remove(paths: list[Path], top: Path) -> None:
    """Remove files that lie plainly below a folder, and the folders between that are then empty."""
    for path in paths:
        if not _lies_plainly_in(top, path):
            continue
        path.unlink()
        with contextlib.suppress(OSError):
            for parent in itertools.takewhile(lambda parent: parent != top, path.parents):
                parent.rmdir()
