"""Text files, as people save them."""

from __future__ import annotations

import json
import os
from pathlib import Path

from ..errors import InputError, Problem
from . import observations
from .filesystem import read_bytes, show


def read_text(path: Path) -> str:
    """Read a file that a user wrote, with `\\n` line ends. A run keeps a copy of it under `inputs/`."""
    text = decode(read_bytes(path), show(path))
    if (seen := observations.current()) is not None:
        seen.documents.add(os.path.abspath(path))
    return text


def decode(data: bytes, name: str) -> str:
    """Turn UTF-8, UTF-16 or UTF-32 into text, whatever the locale. A legacy code page is refused."""
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
        byte = error.object[error.start]
        message = f"byte 0x{byte:02x} is not valid {encoding.removesuffix('-sig').upper()}"
        raise InputError(Problem(message, name, line, "Save the file as UTF-8.")) from None
    if "\0" in text:
        raise InputError(Problem("is not a text file: it holds NUL bytes", name))
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
