"""Read and write stored documents."""

import json
from pathlib import Path
from typing import Any, TypeVar

from .. import files
from ..errors import InputError, Problem
from . import codec
from .document import FORMAT, Document

T = TypeVar("T")


def write_document(folder: Path, document: Document) -> None:
    """Write a document into a folder, under its own file name."""
    text = json.dumps(document, indent=2, ensure_ascii=False, default=codec.encode)
    files.write_text(folder / document.file_name, text + "\n")


def read_document(kind: type[T], path: Path) -> T:
    """Read a stored JSON file as its dataclass. A damaged file, or a newer format, is an `InputError`."""
    return load_document(kind, files.read_json(path, lines=False), files.show(path))


def load_document(
    kind: type[T], data: Any, name: str, *, fix: str = "The file is damaged: build the run again."
) -> T:
    """Build the dataclass of a file that is already parsed. `name` and `fix` are for the error."""
    files.refuse_other_format(data, name, FORMAT)
    try:
        return codec.load(kind, data)
    except codec.Mismatch as mismatch:
        raise InputError(Problem(str(mismatch), name, fix=fix)) from None
