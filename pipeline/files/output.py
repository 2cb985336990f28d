"""Output that is whole or absent, the same in any locale, and never outside its folder."""

from __future__ import annotations

import json
import os
from pathlib import Path

from ..errors import InputError


def write_bytes(path: Path, data: bytes, *, durable: bool = False) -> None:
    """Replace a file atomically, keeping its mode.

    A symbolic link is written through, and stays one. Other hard links to the file keep the old content.
    """
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name[:100]}.{os.urandom(4).hex()}.partial")
    try:
        with open(partial, "xb") as stream:
            stream.write(data)
            if path.exists():
                os.fchmod(stream.fileno(), path.stat().st_mode & 0o7777)
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        os.replace(partial, path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def write_text(path: Path, text: str) -> None:
    """Replace a file atomically with text, in UTF-8."""
    write_bytes(path, text.encode("utf-8", "backslashreplace"))


def write_json(path: Path, data: object) -> None:
    """Write indented JSON. Keys stay in the order given, and a dataclass is written as its fields."""
    write_text(path, json.dumps(data, indent=2, ensure_ascii=False, default=vars) + "\n")


def inside(folder: Path, relative: str | os.PathLike[str]) -> Path:
    """Return `folder / relative`, or raise if `..`, an absolute path or a link leads out of the folder."""
    path = folder / relative
    prefix = os.path.join(os.path.realpath(folder), "")
    if "\0" in str(path) or not os.path.realpath(path).startswith(prefix):
        raise InputError(f"the path {os.fspath(relative)!r} leads outside {folder}")
    return path
