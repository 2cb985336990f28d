"""Add or update one entry of a registry file, taking its text from a call."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .. import files
from ..errors import InputError, Problem, suggest
from .entries import (
    EntryContent,
    Registry,
    additional_info,
    current_ids,
    dump_registry,
    make_version,
    read_registry,
)
from .ids import IdScheme, insert_entry
from .scan import BreakCall, Scan


@dataclass(frozen=True)
class EntryEdit:
    """The entry that was added or updated, and the call that gave its text."""

    id: str
    call: BreakCall
    written: bool
    """`False`: the entry was current, and the file is untouched."""


def add_entry(
    path: Path, gb_type: str, scan: Scan, *, info: Sequence[str] = (), ids: IdScheme = "next"
) -> EntryEdit:
    """Register the call of this type. A registry that does not exist yet is created."""
    call = _the_call(gb_type, scan)
    with _locked(path):
        registry = read_registry(path) if files.exists(path) else {}
        if taken := current_ids(registry).get(gb_type):
            fix = "Use `registry update` to change its text."
            raise InputError(Problem(f"'{gb_type}' is already {taken}", files.show(path), fix=fix))
        gb_id = insert_entry(registry, make_version(gb_type, call.content, list(info)), ids)
        _write(path, registry)
    return EntryEdit(gb_id, call, written=True)


def update_entry(
    path: Path, gb_type: str, scan: Scan, *, new_name: str | None = None, info: Sequence[str] = ()
) -> EntryEdit:
    """Prepend a version to this type's entry. With `new_name`, the call must already bear that name."""
    name = gb_type if new_name is None else new_name
    with _locked(path):
        registry = read_registry(path)
        gb_id = _entry_to_update(current_ids(registry), gb_type, name, files.show(path))
        scanned_types = {call.gb_type for call in scan.calls}
        if gb_type in scanned_types and name not in scanned_types:
            fix = f"Rename the call of '{gb_type}' first: the entry takes its text from there."
            raise InputError(Problem(f"the source has no call with gb_type='{name}'", fix=fix))
        call = _the_call(name, scan)
        newest = registry[gb_id][0]
        known = additional_info(newest)
        added = [text for text in dict.fromkeys(info) if text not in known]
        if name == gb_type and not added and call.matches(EntryContent.of(newest)):
            return EntryEdit(gb_id, call, written=False)
        registry[gb_id].insert(0, make_version(name, call.content, known + added))
        _write(path, registry)
    return EntryEdit(gb_id, call, written=True)


def _entry_to_update(ids: dict[str, str], gb_type: str, name: str, file: str) -> str:
    if gb_type not in ids:
        types_by_id = {gb_id: known for known, gb_id in ids.items()}
        if gb_type in types_by_id:
            fix = f"Name {gb_type} by its type, '{types_by_id[gb_type]}'."
        else:
            fix = suggest(gb_type, ids, most=0) or "Use `registry add` for a new type."
        raise InputError(Problem(f"no entry has the type '{gb_type}'", file, fix=fix))
    if name != gb_type and name in ids:
        raise InputError(Problem(f"'{name}' is already {ids[name]}", file, fix="Choose another name."))
    return ids[gb_type]


def _the_call(gb_type: str, scan: Scan) -> BreakCall:
    if scan.unparsed_files:
        raise InputError(
            *(Problem(f"does not parse: {note.text}", note.file, note.line) for note in scan.unparsed_files)
        )
    calls = [call for call in scan.calls if call.gb_type == gb_type]
    if not calls:
        fix = suggest(gb_type, (call.gb_type for call in scan.calls), most=5)
        if fix is None and scan.computed_types:
            line = scan.computed_types[0].line
            fix = f"The type on line {line} is computed: only a literal can have an ID."
        raise InputError(Problem(f"the source has no call with gb_type='{gb_type}'", fix=fix))
    for call in calls:
        if call.content.differences(calls[0].content):
            message = f"'{gb_type}' has another text on line {calls[0].line}"
            raise InputError(Problem(message, call.file, call.line, "Give each call a type of its own."))
    return calls[0]


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Keep two edits from losing one. The folder is locked, as the file is replaced by each edit."""
    try:
        folder = os.open(path.resolve().parent, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        problem = Problem(f"its folder cannot be opened: {error.strerror}", files.show(path))
        raise InputError(problem) from None
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def _write(path: Path, registry: Registry) -> None:
    data = dump_registry(registry).encode("utf-8", "backslashreplace")
    try:
        # Resolved, so that a link to the registry stays a link.
        files.write_bytes(path, data, durable=True)
    except OSError as error:
        raise InputError(Problem(f"cannot be written: {error.strerror}", files.show(path))) from None
