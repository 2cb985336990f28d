"""The record of what `apply` wrote, with the originals that `revert` puts back.

The journal is written before any file changes, and lists every content that a file may then have. So after
a kill each file is in a state that the journal knows, and either command can start from there.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
from pathlib import Path
from typing import overload

from ... import files
from ...errors import InputError, KilnError, Problem
from ...formats import codec, storage
from ...formats.journal import AppliedFile, Journal
from ..marks import is_baked
from .atomic_files import sync_folder

FOLDER = ".torchkiln/applied"
"""Below the project root. Not under `outputs/`, which may be deleted at any time."""

_KEEP_CHANGED = "Undo the edit, or run `torchkiln revert --keep-changed` to leave this file as it is."
_OWN_FILE = re.compile(r"[0-9a-f]{64}\.orig|\..*\.partial")
_SHA256 = re.compile("[0-9a-f]{64}")


def empty(run: str = "", variant: str = "") -> Journal:
    """Make a journal that lists no file."""
    return Journal(run=run, variant=variant, finished=True, files=[], folders=[])


def read(project_root: Path) -> Journal:
    """Read the project's journal, which is empty when nothing is applied."""
    path = project_root / FOLDER / Journal.file_name
    if not files.is_file(path):
        return empty()
    name = files.show(path)
    # As bytes, since a run keeps a copy of each file that it reads as text.
    data = files.parse_json(files.decode(files.read_bytes(path), name), name, lines=False)
    if not isinstance(data, dict) or "format" not in data:
        raise InputError(Problem("is not a journal: it has no valid `format`", name))
    journal = storage.load_document(
        Journal, data, name, fix="The journal is damaged: restore it from a copy."
    )
    for entry in journal.files:
        if not _is_sound(entry):
            raise InputError(Problem(f"the entry for {entry.path!r} is damaged", name))
    if any("\0" in spelt for spelt in [*journal.folders, *(entry.path for entry in journal.files)]):
        raise InputError(Problem("a path holds a NUL character", name))
    return journal


def _is_sound(entry: AppliedFile) -> bool:
    hashes = list(entry.written)
    if entry.original is not None:
        hashes.append(entry.original)
    return entry.path.endswith(".py") and all(map(_SHA256.fullmatch, hashes))


def write(project_root: Path, journal: Journal) -> None:
    """Record a state, then drop the originals that it no longer needs. An empty journal leaves no trace."""
    folder = _folder(project_root)
    path = folder / Journal.file_name
    if not journal.files:
        path.unlink(missing_ok=True)
        _drop_originals(folder, set())
        for empty_folder in (folder, folder.parent):
            with contextlib.suppress(OSError):
                empty_folder.rmdir()
        return
    # In ASCII, whose escapes keep a path that is no valid UTF-8.
    text = json.dumps(journal, indent=2, default=codec.encode) + "\n"
    files.write_bytes(path, text.encode("ascii"), durable=True)
    for changed in (folder, folder.parent, project_root):
        sync_folder(changed)
    _drop_originals(folder, {f"{entry.original}.orig" for entry in journal.files})


def _drop_originals(folder: Path, needed: set[str]) -> None:
    for saved in list(folder.glob("*")):
        if _OWN_FILE.fullmatch(saved.name) and saved.name not in needed:
            saved.unlink()


def not_found(project_root: Path, journal: Journal) -> list[AppliedFile]:
    """List the files that `revert` has passed over, and that are still absent."""
    return [
        entry
        for entry in journal.files
        if entry.not_found and not files.exists(locate(project_root, entry.path))
    ]


def originals(project_root: Path) -> dict[Path, Path | None]:
    """Map each file that `apply` has written to its saved original; `None` if it was added.

    A file reached through a symbolic link is listed under its real path too. An edited one is a `KilnError`.
    """
    journal = read(project_root)
    if edited := edited_files(project_root, journal):
        raise KilnError(*(edit_problem(project_root, entry) for entry in edited))
    found: dict[Path, Path | None] = {}
    absent = not_found(project_root, journal)
    for entry in journal.files:
        if entry in absent:
            continue
        path = locate(project_root, entry.path)
        saved = None
        if entry.original:
            read_original(project_root, entry)
            saved = original_path(project_root, entry.original)
        found[path] = found[Path(os.path.realpath(path))] = saved
    return found


def save_original(project_root: Path, data: bytes) -> None:
    """Keep a file's content beside the journal, under its hash."""
    files.write_bytes(_folder(project_root) / f"{digest(data)}.orig", data, durable=True)


def read_original(project_root: Path, entry: AppliedFile) -> bytes | None:
    """Read what a file held before `apply`; `None` if it was added. A lost original is a `KilnError`."""
    if entry.original is None:
        return None
    path = original_path(project_root, entry.original)
    data = content_of(path)
    if digest(data) != entry.original:
        fix = f"Put a copy of the unpatched file there; its SHA-256 is {entry.original}."
        raise KilnError(Problem(f"the saved original of {entry.path} is lost", files.show(path), fix=fix))
    return data


def edited_files(project_root: Path, journal: Journal) -> list[AppliedFile]:
    """List the files that hold neither their original nor what `apply` wrote."""
    edited = []
    absent = not_found(project_root, journal)
    for entry in journal.files:
        present = content_of(locate(project_root, entry.path))
        if digest(present) not in (entry.original, *entry.written) and entry not in absent:
            edited.append(entry)
    return edited


def is_still_baked(project_root: Path, entry: AppliedFile) -> bool:
    """Say whether a changed file still holds baked code.

    Such a file needs the rest of the overlay, and the journal has the only copy of its original.
    """
    present = content_of(locate(project_root, entry.path)) or b""
    return entry.original is not None and is_baked(present)


def edit_problem(project_root: Path, entry: AppliedFile) -> Problem:
    """Describe a file that was edited or deleted after `apply`, with the way out."""
    path = locate(project_root, entry.path)
    fix = _KEEP_CHANGED
    if entry.original:
        original = files.show(original_path(project_root, entry.original))
        fix += f" Its original is {original}."
        if is_still_baked(project_root, entry):
            fix = (
                f"It still holds baked code. Undo the edit, or copy its original, {original}, over it, "
                "make the edit there, and run `torchkiln revert --keep-changed`."
            )
    if path.exists():
        return Problem("has changed since `torchkiln apply` wrote it", files.show(path), fix=fix)
    fix = "Bring it back, or run `torchkiln revert --keep-changed`, which keeps its original until you do."
    return Problem("is not found where `torchkiln apply` wrote it", files.show(path), fix=fix)


def locate(project_root: Path, spelt: str) -> Path:
    """Give the absolute path for one as the journal spells it."""
    return Path(os.path.abspath(project_root / spelt))


def content_of(path: Path) -> bytes | None:
    """Read a file, or return `None` if it is absent."""
    if not files.exists(path):
        return None
    return files.read_bytes(path)


@overload
def digest(data: bytes) -> str: ...
@overload
def digest(data: None) -> None: ...
def digest(data: bytes | None) -> str | None:
    """Give the SHA-256 of a file's content, or `None` for an absent file."""
    if data is None:
        return None
    return hashlib.sha256(data).hexdigest()


def original_path(project_root: Path, sha256: str) -> Path:
    """Give the place of a saved original."""
    return project_root / FOLDER / f"{sha256}.orig"


def _folder(project_root: Path) -> Path:
    folder = project_root / FOLDER
    # Its contents get deleted, so it must not stand for some other folder.
    if folder.resolve() != project_root.resolve() / FOLDER:
        raise InputError(Problem("must be a plain folder, not a symbolic link", files.show(folder)))
    return folder
