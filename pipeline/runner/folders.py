"""Run folders: who owns one, whether its run is alive, and `outputs/latest`."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from ..errors import InputError, Problem
from ..files import show
from ..formats.patches import PatchesDocument
from ..formats.run import RunRecord, SweepRecord
from ..formats.storage import write_document

OUTPUTS = "outputs"
ELSEWHERE = ".elsewhere"
"""Below `outputs/`: a link, named by its id, to each run that was given a folder of its own."""
LOCK = ".lock"
WORK = ".work"
FINISHED = ".finished"
"""A cache of the stages that a run under a scheduler has finished, in case it is pre-empted."""
STOP_FILE = ".stop"
"""In a sweep's folder: tells the jobs that have not started, wherever they are, not to."""
DEFAULT_NAME = re.compile(r"\d\d-\d\d-\d\d-([0-9a-f]{6})")


def new_id(folder: Path) -> str:
    """Give a new run the id in its folder's name, or else a random one."""
    if match := DEFAULT_NAME.fullmatch(folder.name):
        return match[1]
    return os.urandom(3).hex()


def named(text: str, key: str) -> Path:
    """Give the folder that a setting names for a new run."""
    folder = Path(os.path.abspath(os.path.expanduser(text)))
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{key}: {show(nearest)} is not a folder")
    return folder


@contextlib.contextmanager
def claimed(folder: Path, *, is_resumed: bool = False) -> Iterator[None]:
    """Own an empty or new folder. The lock lasts as long as the process, so a killed run is known as such.

    With `is_resumed`, it holds what an earlier attempt at the same job has left.
    """
    fix = "Runs are never overwritten: choose another folder, or remove this one."
    taken = InputError(Problem("is not empty", show(folder), fix=fix))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder / LOCK, os.O_CREAT | os.O_RDWR | (0 if is_resumed else os.O_EXCL), 0o666)
    except FileExistsError:
        raise taken from None
    try:
        with contextlib.suppress(OSError):  # Some cluster file systems have no locks.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        if os.listdir(folder) != [LOCK] and not is_resumed:
            raise taken
        try:
            yield
        finally:
            shutil.rmtree(folder / WORK, ignore_errors=True)
    finally:
        (folder / LOCK).unlink(missing_ok=True)
        os.close(descriptor)


def hold_for_exec(stage_folder: Path) -> None:
    """Keep `clean` from a run until the program that this process becomes has ended, with its children."""
    descriptor = os.open(stage_folder / PatchesDocument.file_name, os.O_RDONLY)
    os.set_inheritable(descriptor, True)
    with contextlib.suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_SH)


@contextlib.contextmanager
def kept_from_exec(folder: Path) -> Iterator[bool]:
    """Say whether no `exec` uses a run or a sweep, and let none begin to within the block."""
    name = PatchesDocument.file_name
    with contextlib.ExitStack() as stack:
        is_free = True
        for path in (*folder.glob(f"*/{name}"), *folder.glob(f"*/*/{name}")):
            try:
                # NFS gives an exclusive lock only on a file that is open for writing.
                stream = stack.enter_context(open(path, "r+b" if os.access(path, os.W_OK) else "rb"))
                fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                is_free = False
            except OSError:
                continue
        yield is_free


def is_alive(folder: Path) -> bool:
    """Say whether a process still owns a run's folder."""
    try:
        with open(folder / LOCK, "rb") as stream:
            fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except OSError:
        return True
    return False


def publish(root: Path, folder: Path, run_id: str, warn: Callable[[str], None]) -> None:
    """Make a finished run or sweep the latest, and findable by its id. It is whole without that."""
    outputs = root / OUTPUTS
    try:
        if folder.parent.parent != outputs or not DEFAULT_NAME.fullmatch(folder.name):
            _link(outputs / ELSEWHERE / run_id, folder, root)
        _link(outputs / "latest", folder, root)
    except OSError as error:
        warn(f"{OUTPUTS}/latest cannot be made to lead to this run: {error.strerror}")


def save_failure(folder: Path, record: RunRecord | SweepRecord) -> None:
    """Write a failed record. With no room for it, the old one is made to say `failed`, in the same bytes."""
    try:
        write_document(folder, record)
    except OSError:
        with contextlib.suppress(OSError, ValueError), open(folder / record.file_name, "r+b") as stream:
            stream.seek(stream.read().index(b'"status": "running"'))
            stream.write(b'"status":  "failed"')


def _link(link: Path, target: Path, root: Path) -> None:
    if link.exists() and not link.is_symlink():
        raise FileExistsError(errno.EEXIST, "it is not a link")
    link.parent.mkdir(parents=True, exist_ok=True)
    # Relative inside the project, so that it survives a move.
    text = str(target)
    if target.is_relative_to(root):
        text = os.path.relpath(target.resolve(), link.parent.resolve())
    partial = link.with_name(f".{link.name}.{os.urandom(4).hex()}")
    partial.symlink_to(text)
    partial.replace(link)
