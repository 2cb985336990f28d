"""Questions to the file system. Each answer is noted for the cache."""

from __future__ import annotations

import glob
import hashlib
import os
import re
import stat
from pathlib import Path

from ..errors import InputError, Problem, nearest
from . import limits, observations

# A run holds copies of its inputs, which a glob from above would take for further inputs.
_NEVER_INPUT = re.compile(r"__pycache__|(^|/)outputs/(latest|\d{4}-\d\d-\d\d/\d\d-\d\d-\d\d-[0-9a-f]{6})/")


def show(path: str | os.PathLike[str]) -> str:
    """Spell a path for a message: relative to the working directory if it lies below it."""
    return os.path.abspath(path).removeprefix(os.getcwd().rstrip(os.sep) + os.sep)


def read_bytes(path: Path, *, limit: int = limits.TEXT_BYTES) -> bytes:
    """Read a regular file of at most `limit` bytes, or raise `InputError`."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise InputError(Problem("is not a regular file", show(path)))
        if status.st_size > limit:
            raise InputError(Problem(f"is larger than the limit of {limit // 2**20} MiB", show(path)))
        data = Path(path).read_bytes()
    except FileNotFoundError:
        raise InputError(missing_file(Path(path))) from None
    except OSError as error:
        raise InputError(Problem(f"cannot be read: {error.strerror}", show(path))) from None
    except ValueError as error:
        raise InputError(f"{os.fspath(path)!r} is no valid path: {error}") from None
    if (seen := observations.current()) is not None:
        seen.hashes[os.path.abspath(path)] = hashlib.sha256(data).hexdigest()
    return data


def missing_file(path: Path) -> Problem:
    """Describe a path that does not exist, and suggest a similar name in its folder."""
    try:
        similar = nearest(path.name, os.listdir(path.parent))
    except OSError:
        similar = None
    fix = None
    if similar and similar != path.name:
        fix = f"Did you mean '{show(path.with_name(similar))}'?"
    return Problem("no such file or folder", show(path), fix=fix)


def track(path: Path) -> None:
    """Make a file an input although it is read some other way: mapped, unzipped or by another process."""
    if (seen := observations.current()) is not None:
        seen.hashes.setdefault(os.path.abspath(path), None)


def kind_of(path: str | os.PathLike[str]) -> str:
    """Say whether a path is a `file`, a `dir` or `absent`. Links are followed."""
    try:
        kind = "dir" if stat.S_ISDIR(os.stat(path).st_mode) else "file"
    except (OSError, ValueError):
        kind = "absent"
    if (seen := observations.current()) is not None:
        seen.kinds[os.path.abspath(path)] = kind
    return kind


def is_file(path: Path) -> bool:
    """Say whether a path exists and is no folder."""
    return kind_of(path) == "file"


def is_dir(path: Path) -> bool:
    """Say whether a path is a folder."""
    return kind_of(path) == "dir"


def exists(path: Path) -> bool:
    """Say whether a path is a file or a folder."""
    return kind_of(path) != "absent"


def list_dir(folder: Path) -> list[str]:
    """List the names in a folder, sorted, or none if it is absent. Prefer `is_file`: it depends on less."""
    try:
        names = sorted(name for name in os.listdir(folder) if name != "__pycache__")
    except OSError:
        names = []
    if (seen := observations.current()) is not None:
        seen.listings[os.path.abspath(folder)] = names
    return names


def find_files(folder: Path, pattern: str) -> list[Path]:
    """Find the files below `folder` that match a glob, sorted.

    Hidden files, bytecode and the files of earlier runs are left out.
    """
    return [Path(folder, name) for name in search(os.path.abspath(folder), pattern)]


def search(folder: str, pattern: str) -> list[str]:
    """Find the same files as `find_files`, as names relative to an absolute `folder`."""
    names = sorted(
        name
        for name in set(glob.iglob(pattern, root_dir=folder, recursive=True))
        if not _NEVER_INPUT.search(name) and not os.path.isdir(os.path.join(folder, name))
    )
    if (seen := observations.current()) is not None:
        seen.searches[folder, pattern] = names
    return names
