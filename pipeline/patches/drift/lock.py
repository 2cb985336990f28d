"""Read and write the lock beside a manifest."""

from __future__ import annotations

from pathlib import Path

from ... import files
from ...errors import InputError, Problem
from ...formats import codec, storage
from ...formats.document import FORMAT
from ...formats.lock import LOCK_SUFFIX, LockDocument, LockedOriginal
from ...schema import from_data

Lock = dict[str, LockedOriginal | None]
"""The originals by target. `None`: the patch creates it."""

_FIX = "Delete it, and run `torchkiln lock`."


def lock_path(manifest: Path) -> Path:
    """Give the place of a manifest's lock."""
    return manifest.with_name(manifest.name + LOCK_SUFFIX)


def read_lock(path: Path) -> Lock | None:
    """Read a lock, or return `None` if there is no such file. A damaged one is an `InputError`."""
    if not files.is_file(path):
        return None
    name = files.show(path)
    data = files.read_json(path)
    if not isinstance(data, dict) or "format" not in data:
        raise InputError(Problem("is not a lock", name, fix=_FIX))
    try:
        return storage.load_document(LockDocument, data, name, fix=_FIX).originals
    except InputError:
        # People merge locks by hand, so each faulty entry is named with its line, as in a manifest.
        if data["format"] == FORMAT:
            from_data(Lock, data.get("originals"), file=name)
        raise


def write_lock(path: Path, lock: Lock) -> None:
    """Write a lock, with its targets in sorted order."""
    files.write_json(path, codec.dump(LockDocument(originals=dict(sorted(lock.items())))))
