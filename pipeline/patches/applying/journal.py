"""The record of what `apply` wrote, with the originals that `revert` puts back.

The journal is written before any file changes, and lists every content that a file may then have. So after
a kill each file is in a state that the journal knows, and either command can start from there.
"""

from __future__ import annotations

import dataclasses
import hashlib
import json
import os
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from ... import files
from ...errors import InputError, KilnError, Problem
from ...schema import from_data

FORMAT = 1
FOLDER = ".torchkiln/applied"
"""Below the project root. Not under `outputs/`, which may be deleted at any time."""

KEEP_CHANGED = "Undo the edit, or run `torchkiln revert --keep-changed` to leave this file as it is."
_BAKED = re.compile(rb"(?:^|[\r\n])(?:\xef\xbb\xbf)?[ \t]*# torchkiln: ")


@dataclass(kw_only=True)
class Entry:
    path: str
    """From the project root, or absolute if its import root was."""
    original: str | None = None
    """SHA-256 of the file before `apply`; `None` for an added file."""
    mode: int | None = None
    written: list[str] = field(default_factory=list)
    """SHA-256 of what `apply` wrote: one, or two while one run replaces another."""


@dataclass(kw_only=True)
class Journal:
    run: str = ""
    variant: str = ""
    finished: bool = True
    files: list[Entry] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    """The folders that `apply` made, spelt like `Entry.path`."""


def originals(project_root: Path) -> dict[Path, Path | None]:
    """Each file that `apply` has written, with its saved original; `None` if it was added.

    A file reached through a symbolic link is listed under its real path too.
    """
    entries = read(project_root).files
    if changed := [entry for entry in entries if has_changed(project_root, entry)]:
        raise KilnError(*(changed_problem(project_root, entry) for entry in changed))
    found: dict[Path, Path | None] = {}
    for entry in entries:
        path = locate(project_root, entry.path)
        saved = None
        if entry.original:
            read_original(project_root, entry)
            saved = original_path(project_root, entry.original)
        found[path] = found[Path(os.path.realpath(path))] = saved
    return found


def locate(project_root: Path, spelt: str) -> Path:
    return Path(os.path.abspath(project_root / spelt))


def digest(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()


def content_of(path: Path) -> bytes | None:
    return files.read_bytes(path) if files.exists(path) else None


def has_changed(project_root: Path, entry: Entry) -> bool:
    """Whether the file is neither the original nor what `apply` wrote."""
    return digest(content_of(locate(project_root, entry.path))) not in (entry.original, *entry.written)


def is_baked(data: bytes) -> bool:
    """Whether source has one of the comments that mark every change made by baking."""
    return _BAKED.search(data) is not None


def is_still_baked(project_root: Path, entry: Entry) -> bool:
    """Such a file needs the rest of the overlay, and the journal has the only copy of its original."""
    present = content_of(locate(project_root, entry.path)) or b""
    return entry.original is not None and is_baked(present)


def changed_problem(project_root: Path, entry: Entry) -> Problem:
    path = locate(project_root, entry.path)
    fix = KEEP_CHANGED
    if entry.original:
        original = files.show(original_path(project_root, entry.original))
        fix += f" Its original is {original}."
        if is_still_baked(project_root, entry):
            fix = (
                f"It still holds baked code. Undo the edit, or copy its original, {original}, over it, "
                "make the edit there, and run `torchkiln revert --keep-changed`."
            )
    verb = "has changed" if path.exists() else "was deleted"
    return Problem(f"{verb} since `torchkiln apply` wrote it", files.show(path), fix=fix)


def original_path(project_root: Path, sha256: str) -> Path:
    return project_root / FOLDER / f"{sha256}.orig"


def read_original(project_root: Path, entry: Entry) -> bytes | None:
    if entry.original is None:
        return None
    path = original_path(project_root, entry.original)
    data = content_of(path)
    if digest(data) != entry.original:
        fix = f"Put a copy of the unpatched file there; its SHA-256 is {entry.original}."
        raise KilnError(Problem(f"the saved original of {entry.path} is lost", files.show(path), fix=fix))
    return data


def read(project_root: Path) -> Journal:
    """The project's journal, which is empty when nothing is applied."""
    path = project_root / FOLDER / "journal.json"
    if not files.is_file(path):
        return Journal()
    name = files.show(path)
    data = files.parse_json(files.decode(files.read_bytes(path), name), name)
    files.refuse_other_format(data, name, FORMAT)
    version = data.pop("format", None) if isinstance(data, dict) else None
    if version != FORMAT:
        raise InputError(Problem("is not a journal: it has no valid `format`", name))
    journal = from_data(Journal, data, file=name)
    for entry in journal.files:
        hashes = [*entry.written, entry.original or "0" * 64]
        if not entry.path.endswith(".py") or not all(re.fullmatch("[0-9a-f]{64}", each) for each in hashes):
            raise InputError(Problem(f"the entry for {entry.path!r} is damaged", name))
    if any("\0" in spelt for spelt in [*journal.folders, *(entry.path for entry in journal.files)]):
        raise InputError(Problem("a path holds a NUL character", name))
    return journal


def save_original(project_root: Path, data: bytes) -> None:
    name = original_path(project_root, hashlib.sha256(data).hexdigest()).name
    files.write_bytes(_folder(project_root) / name, data, durable=True)


def write(project_root: Path, journal: Journal) -> None:
    """Record a state, then drop the originals that it no longer needs. An empty journal leaves no trace."""
    folder = _folder(project_root)
    path = folder / "journal.json"
    if not journal.files:
        path.unlink(missing_ok=True)
        if folder.exists():
            shutil.rmtree(folder)
        if folder.parent.is_dir() and not any(folder.parent.iterdir()):
            folder.parent.rmdir()
        return
    text = json.dumps({"format": FORMAT, **dataclasses.asdict(journal)}, indent=2) + "\n"
    files.write_bytes(path, text.encode("ascii"), durable=True)
    for each in (folder, folder.parent, project_root):
        sync_folder(each)
    needed = {path.name, *(f"{entry.original}.orig" for entry in journal.files)}
    for unused in [each for each in folder.iterdir() if each.name not in needed]:
        unused.unlink()


def sync_folder(folder: Path) -> None:
    """Make the renames in a folder outlast a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _folder(project_root: Path) -> Path:
    folder = project_root / FOLDER
    # Its contents get deleted, so it must not stand for some other folder.
    if folder.resolve() != project_root.resolve() / FOLDER:
        raise InputError(Problem("must be a plain folder, not a symbolic link", files.show(folder)))
    return folder
