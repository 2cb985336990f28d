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
from ...files.filesystem import search

# Within one tick of the file system's clock, a second write leaves the change time as it was.
_SETTLED_NS = 2_000_000_000


def digest(data: Any) -> str:
    """Hash bytes, or any JSON value."""
    if not isinstance(data, bytes):
        data = json.dumps(data).encode()
    return hashlib.sha256(data).hexdigest()


def hash_file(path: str | os.PathLike[str]) -> str | None:
    """Hash a file, or return `None` if it cannot be read."""
    hasher = hashlib.sha256()
    try:
        with open(path, "rb", buffering=0) as stream:
            while chunk := stream.read(2**18):
                hasher.update(chunk)
    except OSError:
        return None
    return hasher.hexdigest()


def hash_tree(folder: Path) -> dict[str, str]:
    """Hash every file below a folder, by relative path, sorted."""
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return {name: hash_file(folder / name) or "" for name in names}


def read_sealed(path: Path) -> Any:
    """Read what `write_sealed` wrote, or return `None` if it is absent or damaged in any way."""
    try:
        seal, _, body = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    if digest(body).encode() != seal:
        return None
    return json.loads(body)


def write_sealed(path: Path, data: Any) -> None:
    """Write JSON below its own hash."""
    body = json.dumps(data).encode()
    write_bytes(path, digest(body).encode() + b"\n" + body)


class FileHashes:
    """Remembers each hash with the file's size, times and inode. Any edit moves the change time."""

    def __init__(self, store: Path) -> None:
        self._store = store
        self._known: dict[str, list[Any]] = read_sealed(store) or {}
        self._changed = False

    def of(self, path: str) -> str | None:
        """Give a file's hash, or `None` if it cannot be read."""
        identity, known = _identity(path), self._known.get(path)
        if identity is None:
            return None
        if known is not None and known[0] == identity:
            return str(known[1])
        settled, value = _is_settled(identity), hash_file(path)
        if settled and value is not None:
            self._known[path], self._changed = [identity, value], True
        return value

    def search(self, folder: str, pattern: str) -> list[str]:
        """Expand a glob. A whole tree is searched again only if a folder has gained or lost a name."""
        if "**" not in pattern or ".." in pattern or "/." in f"/{pattern}":
            return search(folder, pattern)
        key = f"{folder}\0{pattern}"
        known = self._known.get(key)
        if known is not None and all(_identity(path) == identity for path, identity in known[0].items()):
            return list(known[1])
        identities = _folder_identities(folder)
        settled = bool(identities) and all(map(_is_settled, identities.values()))
        names = search(folder, pattern)
        if settled:
            self._known[key], self._changed = [identities, names], True
        return names

    def save(self) -> None:
        """Keep what was learned for the next command."""
        if self._changed:
            # Losing this file only costs a rehash.
            with contextlib.suppress(OSError):
                write_sealed(self._store, self._known)
            self._changed = False


def _identity(path: str) -> list[int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino]


def _is_settled(identity: list[int] | None) -> bool:
    return identity is not None and time.time_ns() - identity[0] > _SETTLED_NS


def _folder_identities(top: str) -> dict[str, list[int] | None]:
    """Empty if the tree has a link or cannot be read: what lies behind those can change unseen."""
    identities, pending = {}, [top]
    try:
        while pending:
            folder = pending.pop()
            identities[folder] = _identity(folder)
            for entry in list(os.scandir(folder)):
                if entry.is_symlink():
                    return {}
                if entry.is_dir() and entry.name != "__pycache__" and not entry.name.startswith("."):
                    pending.append(entry.path)
    except OSError:
        return {}
    return identities
