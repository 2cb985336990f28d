"""Model files as selections: `.pte`, `.pt2` and `.ptl`."""

from __future__ import annotations

import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ... import files
from ...errors import InputError, Problem
from ...wording import listing
from ..inputs import InputForm, SelectionInput
from .archives import archive_operators
from .flatbuffer import Bytes, DamagedModel
from .input_reader import InputReader
from .pte import read_program
from .ptl import flatbuffer_operators

EXPORT_AGAIN = "Is the file cut short? Export the model again."
_MAGIC = re.compile(
    rb"PK\x03\x04|PK\x05\x06|\x80[\x02-\x05]|...\0(?:ET\d\d|PTMF)|....(?:ET12|PTMF)", re.DOTALL
)


def is_model(head: bytes) -> bool:
    """Say whether eight bytes are the start of a model file. Text has no control character among them."""
    return bool(_MAGIC.match(head)) and not head.decode("latin-1").isprintable()


def read_model(path: Path, head: bytes, reader: InputReader) -> SelectionInput:
    """Read the operators of a model file that starts with `head`, or raise `InputError`."""
    files.track(path)
    try:
        if head[4:6] == b"ET":
            with _mapped(path) as data:
                return _program_input(data, reader)
        if head[4:8] == b"PTMF":
            with _mapped(path) as data:
                return _roots_input("ptl", flatbuffer_operators(data), reader)
        if head.startswith(b"PK") and (found := archive_operators(path, reader.file)):
            form, names = found
            return _roots_input(form, names, reader)
    except OSError as error:
        raise InputError(Problem(f"cannot be read: {error.strerror}", reader.file)) from None
    except DamagedModel as error:
        problem = Problem(f"cannot be read as a model: {error}", reader.file, fix=EXPORT_AGAIN)
        raise InputError(problem) from None
    fix = "Give a .pte, a .pt2 from torch.export.save, a .ptl, or the list from torch.jit.export_opnames."
    raise InputError(Problem("holds no list of operators, and is not unpickled", reader.file, fix=fix))


@contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap]:
    """Map a file into memory, so that its weights are never read."""
    with open(path, "rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data


def _roots_input(form: InputForm, names: list[str], reader: InputReader) -> SelectionInput:
    accepted = [name for name in sorted(set(names)) if reader.accept_name(name)]
    return reader.finish(form, reader.select_roots(accepted))


def _program_input(data: Bytes, reader: InputReader) -> SelectionInput:
    program = read_program(data)
    kernel_keys = {
        name: frozenset(keys) for name, keys in program.kernel_keys.items() if reader.accept_name(name)
    }
    notes = []
    if program.delegates and not kernel_keys:
        backends = listing(sorted(program.delegates))
        notes.append(f"is fully delegated, so it selects no kernel; it needs {backends} linked")
    selection = replace(reader.select_kernels(kernel_keys), delegates=frozenset(program.delegates))
    return reader.finish("pte", selection, notes)
