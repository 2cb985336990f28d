"""Choose old runs and cache entries to remove. Only what torchkiln made, where it made it, is ever chosen."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path

from . import folders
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
        paths = [
            Path(parent, name) for run in self.runs for parent, _, names in os.walk(run) for name in names
        ]
        return sum(_status(path).st_size for path in (*paths, *self.cache_files))


def old_runs(root: Path, *, keep: int, days: float, keep_latest: bool) -> list[Path]:
    """List the dated runs beyond the newest `keep` that are older than `days`. A named folder stays."""
    outputs = root / folders.OUTPUTS
    dated = [
        path
        for path in known_folders(root)
        if path.parent.parent == outputs
        and folders.DEFAULT_NAME.fullmatch(path.name)
        and not path.parent.is_symlink()
    ]
    dated.sort(key=lambda path: (path.parent.name, path.name[:8], _finished(path)), reverse=True)
    cutoff = time.time() - days * 86400
    protected = (outputs / "latest").resolve() if keep_latest else None
    return [
        path
        for path in dated[keep:]
        if _finished(path) <= cutoff and not folders.is_alive(path) and path.resolve() != protected
    ]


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


def remove(garbage: Garbage, root: Path) -> None:
    """Delete it, with the links and the folders that are then left over."""
    for run in garbage.runs:
        # The record goes first, so that a half-removed run cannot pass for whole.
        for name in ("run.json", "sweep.json"):
            (run / name).unlink(missing_ok=True)
        shutil.rmtree(run)
    for path in garbage.cache_files:
        path.unlink(missing_ok=True)
    for parent in {path.parent for path in (*garbage.runs, *garbage.cache_files)}:
        with contextlib.suppress(OSError):
            parent.rmdir()
    outputs = root / folders.OUTPUTS
    for link in (outputs / "latest", *(outputs / folders.ELSEWHERE).glob("*")):
        if link.is_symlink() and not link.exists():
            link.unlink()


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
