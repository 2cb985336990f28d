"""SHA-256 of files, spared where the file system proves that nothing has changed."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import time
from pathlib import Path
from typing import Any

from ...files import write_bytes

# Within one tick of the file system's clock, a second write leaves the change time as it was.
_SETTLED_NS = 2_000_000_000


def digest(data: Any) -> str:
    return hashlib.sha256(data if isinstance(data, bytes) else json.dumps(data).encode()).hexdigest()


def hash_file(path: str | os.PathLike[str]) -> str | None:
    """`None` if the file cannot be read."""
    hasher = hashlib.sha256()
    try:
        with open(path, "rb", buffering=0) as stream:
            while chunk := stream.read(2**18):
                hasher.update(chunk)
    except OSError:
        return None
    return hasher.hexdigest()


def hash_tree(folder: Path) -> dict[str, str]:
    """Every file below a folder, by relative path, sorted."""
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return {name: hash_file(folder / name) or "" for name in names}


def read_sealed(path: Path) -> Any:
    """JSON written by `write_sealed`, or `None` if it is absent or damaged in any way."""
    try:
        seal, _, body = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    return json.loads(body) if digest(body).encode() == seal else None


def write_sealed(path: Path, data: Any) -> None:
    body = json.dumps(data).encode()
    write_bytes(path, digest(body).encode() + b"\n" + body)


class FileHashes:
    """Remembers each hash with the file's size, times and inode. Any edit moves the change time."""

    def __init__(self, store: Path) -> None:
        self._store = store
        self._known: dict[str, list[Any]] = read_sealed(store) or {}
        self._changed = False

    def of(self, path: str) -> str | None:
        try:
            status = os.stat(path)
        except OSError:
            return None
        identity = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
        known = self._known.get(path)
        if known is not None and known[0] == identity:
            return str(known[1])
        settled = time.time_ns() - status.st_ctime_ns > _SETTLED_NS
        value = hash_file(path)
        if settled and value is not None:
            self._known[path], self._changed = [identity, value], True
        return value

    def save(self) -> None:
        if self._changed:
            # Losing this file only costs a rehash.
            with contextlib.suppress(OSError):
                write_sealed(self._store, self._known)
            self._changed = False
