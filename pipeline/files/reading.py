"""Bytes, text and folder contents, as people save them."""

from __future__ import annotations

import codecs
import glob
import hashlib
import os
import re
import stat
from pathlib import Path

from ..errors import InputError, Problem, nearest
from . import limits, observed

# UTF-32 first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
# A run holds copies of its inputs, which a glob from above would take for further inputs.
_NEVER_INPUT = re.compile(r"__pycache__|(^|/)outputs/(latest|\d{4}-\d\d-\d\d/\d\d-\d\d-\d\d-[0-9a-f]{6})/")


def show(path: str | os.PathLike[str]) -> str:
    """A path for a message: relative to the working directory if it lies below it."""
    return os.path.abspath(path).removeprefix(os.getcwd().rstrip(os.sep) + os.sep)


def read_bytes(path: Path, *, limit: int = limits.TEXT_BYTES) -> bytes:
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
    if (seen := observed.current()) is not None:
        seen.hashes[os.path.abspath(path)] = hashlib.sha256(data).hexdigest()
    return data


def missing_file(path: Path) -> Problem:
    try:
        match = nearest(path.name, os.listdir(path.parent))
    except OSError:
        match = None
    fix = f"Did you mean '{show(path.with_name(match))}'?" if match and match != path.name else None
    return Problem("no such file or folder", show(path), fix=fix)


def read_text(path: Path) -> str:
    """A file that a user wrote, with `\\n` line ends. A run keeps a copy of it under `inputs/`."""
    text = decode(read_bytes(path), show(path))
    if (seen := observed.current()) is not None:
        seen.documents.add(os.path.abspath(path))
    return text


def decode(data: bytes, name: str) -> str:
    """UTF-8, UTF-16 or UTF-32, whatever the locale. A legacy code page cannot be told, so it is refused."""
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        message = f"byte 0x{data[error.start]:02x} is not valid {encoding.removesuffix('-sig').upper()}"
        raise InputError(Problem(message, name, line, "Save the file as UTF-8.")) from None
    if "\0" in text:
        raise InputError(Problem("is not a text file: it holds NUL bytes", name))
    text = text.lstrip("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of a first, ASCII character.
    if len(data) >= 2 and data[:2].count(0) == 1:
        return "utf-16-le" if data[0] else "utf-16-be"
    return "utf-8"


def track(path: Path) -> None:
    """Make a file an input although it is read some other way: mapped, unzipped or by another process."""
    if (seen := observed.current()) is not None:
        seen.hashes.setdefault(os.path.abspath(path), None)


def kind_of(path: str | os.PathLike[str]) -> str:
    try:
        kind = "dir" if stat.S_ISDIR(os.stat(path).st_mode) else "file"
    except (OSError, ValueError):
        kind = "absent"
    if (seen := observed.current()) is not None:
        seen.kinds[os.path.abspath(path)] = kind
    return kind


def is_file(path: Path) -> bool:
    return kind_of(path) == "file"


def is_dir(path: Path) -> bool:
    return kind_of(path) == "dir"


def exists(path: Path) -> bool:
    return kind_of(path) != "absent"


def list_dir(folder: Path) -> list[str]:
    """The sorted names in a folder, or none if it is absent. Prefer `is_file`: it depends on less."""
    try:
        names = sorted(name for name in os.listdir(folder) if name != "__pycache__")
    except OSError:
        names = []
    if (seen := observed.current()) is not None:
        seen.listings[os.path.abspath(folder)] = names
    return names


def find_files(folder: Path, pattern: str) -> list[Path]:
    """The files below `folder` that match a glob, sorted, without hidden files, bytecode and earlier runs."""
    return [Path(folder, name) for name in search(os.path.abspath(folder), pattern)]


def search(folder: str, pattern: str) -> list[str]:
    names = sorted(
        name
        for name in set(glob.iglob(pattern, root_dir=folder, recursive=True))
        if not _NEVER_INPUT.search(name) and not os.path.isdir(os.path.join(folder, name))
    )
    if (seen := observed.current()) is not None:
        seen.searches[folder, pattern] = names
    return names
