"""Replace source files by renaming, so that each is whole at any moment and its hard links are left alone."""

from __future__ import annotations

import contextlib
import glob
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class FileContent:
    """What a file holds, or is to hold."""

    path: Path
    """With every link resolved, so that a symbolic link stays one."""
    data: bytes | None
    """`None`: the file is absent."""
    mode: int | None = None
    """`None`: as it is, or the default for a new file."""


def put(contents: Sequence[FileContent]) -> None:
    """Give files their contents. All are first written beside their places, so a full disk changes none."""
    for content in contents:
        if content.data is not None:
            _stage(content.path, content.data, content.mode)
    for content in contents:
        if content.data is None:
            content.path.unlink(missing_ok=True)
        else:
            os.replace(_staged(content.path), content.path)
    for folder in {content.path.parent for content in contents}:
        if folder.is_dir():
            sync_folder(folder)


def sync_folder(folder: Path) -> None:
    """Make the renames in a folder outlast a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def discard_leftovers(paths: Iterable[Path]) -> None:
    """Remove what an interrupted `put` staged, and bytecode, which Python may trust without a look."""
    for path in paths:
        leftovers = [_staged(path)]
        cache = path.parent / "__pycache__"
        if not cache.is_symlink():
            leftovers += cache.glob(f"{glob.escape(path.stem)}.*.pyc")
        for leftover in leftovers:
            # Another user's bytecode cannot be removed; the new modification time outdates it.
            with contextlib.suppress(FileNotFoundError, PermissionError):
                leftover.unlink()


def missing_folders(path: Path) -> list[Path]:
    """List the folders above a file that do not exist yet, innermost first."""
    return [folder for folder in path.parents if not folder.exists()]


def remove_if_empty(folders: Iterable[Path]) -> None:
    """Remove those of the folders that hold nothing but each other, or an empty `__pycache__`."""
    for folder in sorted(folders, reverse=True):
        for candidate in (folder / "__pycache__", folder):
            # What the user has put there since stays.
            with contextlib.suppress(OSError):
                candidate.rmdir()


def _staged(path: Path) -> Path:
    return path.with_name(f".{path.name}.torchkiln")


def _stage(path: Path, data: bytes, mode: int | None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = _staged(path)
    staged.unlink(missing_ok=True)
    with open(staged, "xb") as stream:
        stream.write(data)
        stream.flush()
        if path.exists():
            _inherit_metadata(stream.fileno(), path.stat())
        if mode is not None:
            os.fchmod(stream.fileno(), mode & 0o7777)
        os.fsync(stream.fileno())


def _inherit_metadata(descriptor: int, old: os.stat_result) -> None:
    with contextlib.suppress(PermissionError):
        os.fchown(descriptor, old.st_uid, old.st_gid)
    os.fchmod(descriptor, old.st_mode & 0o7777)
    # Bytecode is matched to its source by size and whole seconds, and some of it is out of our reach
    # (PYTHONPYCACHEPREFIX). So no two contents of a file share a second.
    moment = max(time.time(), int(old.st_mtime) + 1)
    os.utime(descriptor, (moment, moment))
