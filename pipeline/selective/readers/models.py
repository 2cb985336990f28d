"""Model files as selections: `.pte`, `.pt2` and `.ptl`."""

from __future__ import annotations

import mmap
import re
from pathlib import Path

from ... import files
from ...errors import InputError, Problem
from ...wording import listing
from .flatbuffer import Bytes, Damaged
from .pte import read_program
from .reading import Input, Reading

FOR_EXECUTORCH = (
    "names ExecuTorch's kernels, which are not the operators that libtorch calls for the same model. "
    "For an ExecuTorch build, set `runtime: executorch`"
)
EXPORT_AGAIN = "Is the file cut short? Export the model again."
_ROOTS_ONLY = (
    "names only the operators that its model calls itself. libtorch also needs those that they call: "
    "add a traced selection, or build the model as a variant"
)
_MAGIC = re.compile(
    rb"PK\x03\x04|PK\x05\x06|\x80[\x02-\x05]|...\0(?:ET\d\d|PTMF)|....(?:ET12|PTMF)", re.DOTALL
)


def is_model(head: bytes) -> bool:
    """Whether the first eight bytes are those of a model file. Text has no control character among them."""
    return bool(_MAGIC.match(head)) and not head.decode("latin-1").isprintable()


def read_model(path: Path, head: bytes, reading: Reading) -> Input:
    # Imported late: `zipfile` and `pickletools` cost as much as reading twenty text files.
    from .archives import archive_operators
    from .ptl import flatbuffer_operators

    files.track(path)
    try:
        if head[4:6] == b"ET" or head[4:8] == b"PTMF":
            with open(path, "rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
                if head[4:8] == b"PTMF":
                    return _called("ptl", flatbuffer_operators(data), reading)
                return _program(data, reading)
        if head.startswith(b"PK") and (found := archive_operators(path, reading.file)):
            return _called(*found, reading)
    except OSError as error:
        raise InputError(Problem(f"cannot be read: {error.strerror}", reading.file)) from None
    except Damaged as error:
        raise InputError(
            Problem(f"cannot be read as a model: {error}", reading.file, fix=EXPORT_AGAIN)
        ) from None
    fix = "Give a .pte, a .pt2 from torch.export.save, a .ptl, or the list from torch.jit.export_opnames."
    raise InputError(Problem("holds no list of operators, and is not unpickled", reading.file, fix=fix))


def _called(form: str, names: list[str], reading: Reading) -> Input:
    if reading.runtime == "libtorch":
        reading.notes.append(_ROOTS_ONLY)
    return reading.finish(form, reading.roots(filter(reading.is_name, sorted(set(names)))))


def _program(data: Bytes, reading: Reading) -> Input:
    if data[4:8] != b"ET12":
        raise Damaged(f"its format is {data[4:8].decode('latin-1')}, and only ET12 is known")
    program = read_program(data)
    if not all(re.fullmatch(r"[ -~]{1,200}", each) for each in program.delegates):
        raise Damaged("a delegate has no readable name")
    keys = {name: frozenset(keys) for name, keys in program.kernel_keys.items() if reading.is_name(name)}
    if reading.runtime == "libtorch":
        reading.notes.append(FOR_EXECUTORCH)
    if program.delegates and not keys:
        backends = listing(sorted(program.delegates))
        reading.notes.append(f"is fully delegated, so it selects no kernel; it needs {backends} linked")
    selection = reading.roots(keys, et_kernel_metadata=keys, delegates=frozenset(program.delegates))
    return reading.finish("pte", selection)
