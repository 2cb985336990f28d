"""The cache folder. Every file in it is written atomically and checked when read, so it needs no lock.

entries/KEY/ID   a result, with its evidence and the hashes of its files
blobs/SHA256     the files
latest/NAME      the entry last used for a variant's stage, to say what has changed since
bytecode/        the probe's compiled modules, by their text
hashes           known file hashes, with the size, times and inode that they were taken at
"""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...files import inside
from .evidence import Evidence
from .hashes import FileHashes, digest, hash_file, read_sealed, write_sealed

Key = dict[str, str]
"""A digest for each thing that is known before the work starts, by the words that name it."""


@dataclass
class CacheEntry:
    """One result, with what it depends on and the hashes of its files."""

    key: Key
    evidence: Evidence
    value: Any
    files: dict[str, str]

    @property
    def place(self) -> str:
        """Its path below the cache folder."""
        return f"entries/{digest(self.key)[:32]}/{digest(vars(self.evidence))[:32]}"


class Store:
    """The files of one cache folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.hashes = FileHashes(folder / "hashes")

    @property
    def parts(self) -> list[Path]:
        """What is the cache's own. Its folder may hold other things too, even the project."""
        return [self.folder / name for name in ("entries", "blobs", "latest", "bytecode", "hashes")]

    def candidates(self, key: Key) -> Iterator[tuple[Path, CacheEntry | None]]:
        """Yield the entries under a key, last used first. A damaged one is `None`."""
        folder = self.folder / "entries" / digest(key)[:32]
        dated = []
        with contextlib.suppress(OSError):
            dated = [(path.stat().st_mtime_ns, path) for path in folder.glob("[!.]*")]
        for _, path in sorted(dated, reverse=True):
            entry = read_entry(path)
            if entry is not None and entry.key != key:
                entry = None
            yield path, entry

    def add(self, entry: CacheEntry, source: Path | None = None) -> Path:
        """Keep an entry, with copies of its files: through a link, editing a run would alter them."""
        for name, expected in entry.files.items():
            blob = self.folder / "blobs" / expected
            if source is not None and hash_file(blob) != expected:
                blob.parent.mkdir(parents=True, exist_ok=True)
                partial = blob.with_name(f".{os.urandom(8).hex()}.partial")
                try:
                    shutil.copyfile(source / name, partial)
                    partial.replace(blob)
                finally:
                    partial.unlink(missing_ok=True)
        path = self.folder / entry.place
        write_sealed(path, {**vars(entry), "evidence": vars(entry.evidence)})
        return path

    def is_whole(self, entry: CacheEntry) -> bool:
        """Say whether all of an entry's files are there and undamaged."""
        return all(self.hashes.of(f"{self.folder}/blobs/{blob}") == blob for blob in entry.files.values())

    def restore(self, entry: CacheEntry, target: Path) -> bool:
        """Copy an entry's files out. `False` if one turns out to be damaged or gone."""
        for name, expected in entry.files.items():
            path = inside(target, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(self.folder / "blobs" / expected, path)
            if hash_file(path) != expected:
                return False
        return True

    def mark_used(self, path: Path, name: Any = None) -> None:
        """Note that an entry was used now, for `clean`, and last used under `name`."""
        # A read-only cache is still of use.
        with contextlib.suppress(OSError):
            os.utime(path)
            place, pointer = path.relative_to(self.folder).as_posix(), self._pointer(name)
            if name is not None and read_sealed(pointer) != place:
                write_sealed(pointer, place)

    def last_used(self, name: Any) -> CacheEntry | None:
        """Read the entry that was last used under a name."""
        place = read_sealed(self._pointer(name))
        return read_entry(self.folder / place) if place else None

    def _pointer(self, name: Any) -> Path:
        return self.folder / "latest" / digest(name)[:32]


def read_entry(path: Path) -> CacheEntry | None:
    """Read an entry, or return `None` if it is damaged."""
    data = read_sealed(path)
    try:
        return CacheEntry(**{**data, "evidence": Evidence(**data["evidence"])})
    except (TypeError, KeyError):
        return None
