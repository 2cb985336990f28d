"""Choose old runs and cache entries to remove. Only what torchkiln made, where it made it, is ever chosen."""

from __future__ import annotations

import contextlib
import os
import re
import time
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import InputError, Problem
from ..files import show
from . import folders, removal
from .cache.store import read_entry
from .saved_runs import known_folders

_CACHE_FILE = re.compile(r"[0-9a-f]{32}|[0-9a-f]{64}|\..*\.partial")
# A build in progress has blobs that no entry names yet.
_GRACE_SECONDS = 600


@dataclass
class Garbage:
    """What `clean` is to remove."""

    runs: list[Path] = field(default_factory=list)
    cache_files: list[Path] = field(default_factory=list)

    def size(self) -> int:
        """Count its bytes."""
        paths = list(self.cache_files)
        for run in self.runs:
            # `remove` says what is wrong with it.
            with contextlib.suppress(InputError):
                paths += removal.recorded_files(run)
        return sum(_status(path).st_size for path in paths)


def old_runs(root: Path, *, keep: int, days: float, keep_latest: bool) -> list[Path]:
    """List the dated runs beyond the newest `keep` that are older than `days`. A named folder stays."""
    outputs = root / folders.OUTPUTS
    dated = [path for path in known_folders(root) if _is_dated(path, outputs)]
    dated.sort(key=lambda path: (path.parent.name, path.name[:8], _finished(path)), reverse=True)
    cutoff = time.time() - days * 86400
    protected = (outputs / "latest").resolve() if keep_latest else None
    old = [
        path
        for path in dated[keep:]
        if _finished(path) <= cutoff and not folders.is_alive(path) and path.resolve() != protected
    ]
    half_removed = {path.parent for path in outputs.glob(f"????-??-??/*/*.json{removal.REMOVING}")}
    return old + sorted(path for path in half_removed if _is_dated(path, outputs) and path not in dated)


def is_in_use(run: Path) -> bool:
    """Say whether `exec` runs a command on a run, or on a job of a sweep."""
    with folders.kept_from_exec(run) as is_free:
        return not is_free


def _is_dated(path: Path, outputs: Path) -> bool:
    is_plain = not path.is_symlink() and not path.parent.is_symlink()
    return is_plain and path.parent.parent == outputs and bool(folders.DEFAULT_NAME.fullmatch(path.name))


def unused_cache_files(cache: Path, *, days: float) -> list[Path]:
    """List what was not used for `days`, damaged entries, and the blobs that no other entry names."""
    now = time.time()
    cutoff = now - days * 86400
    unused = []
    needed: set[str] = set()
    for path in _cache_files(cache, "entries/*/*"):
        if _status(path).st_mtime > cutoff and (entry := read_entry(path)):
            needed.update(entry.files.values())
        else:
            unused.append(path)
    settled = max(cutoff, now - _GRACE_SECONDS)
    for blob in _cache_files(cache, "blobs/*"):
        if blob.name not in needed and _status(blob).st_mtime <= settled:
            unused.append(blob)
    aged = [*_cache_files(cache, "bytecode/*"), *_cache_files(cache, "latest/*")]
    return unused + [path for path in aged if _status(path).st_mtime <= cutoff]


def remove(garbage: Garbage, root: Path) -> dict[Path, str]:
    """Delete it, with the links and folders that are then left over. Return why some runs are not gone."""
    obstacles = {}
    for run in garbage.runs:
        with folders.kept_from_exec(run) as is_free:
            try:
                if is_free:
                    removal.remove_run(run)
                else:
                    obstacles[run] = f"{show(run)}: `torchkiln exec` has begun to use it"
            except InputError as error:
                obstacles[run] = str(error)
            except OSError as error:
                fix = "Mend that, and run `torchkiln clean` again."
                obstacles[run] = str(
                    Problem(error.strerror or "", show(run / (error.filename or "")), fix=fix)
                )
    for path in garbage.cache_files:
        path.unlink(missing_ok=True)
    for parent in {path.parent for path in (*garbage.runs, *garbage.cache_files)}:
        with contextlib.suppress(OSError):
            parent.rmdir()
    outputs = root / folders.OUTPUTS
    emptied = {run.resolve() for run in garbage.runs if run not in obstacles}
    for link in (outputs / "latest", *(outputs / folders.ELSEWHERE).glob("*")):
        is_ours = link.name == "latest" or re.fullmatch("[0-9a-f]{6}", link.name)
        if is_ours and link.is_symlink() and (not link.exists() or link.resolve() in emptied):
            link.unlink()
    return obstacles


def _cache_files(cache: Path, pattern: str) -> list[Path]:
    real = cache.resolve()
    ours = (path for path in cache.glob(pattern) if _CACHE_FILE.fullmatch(path.name) and path.is_file())
    return [path for path in ours if path.resolve().is_relative_to(real)]


def _finished(folder: Path) -> float:
    return max(_status(folder / name).st_mtime for name in ("run.json", "sweep.json"))


def _status(path: Path) -> os.stat_result:
    try:
        return path.lstat()
    except FileNotFoundError:
        return os.stat_result((0,) * 10)
