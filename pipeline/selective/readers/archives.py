"""Zip archives: `.pt2` programs and `.ptl` models."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from ...errors import InputError, Problem
from ...files import decode, limits, parse_json
from ..inputs import InputForm
from ..names import from_dotted
from .flatbuffer import DamagedModel
from .ptl import bytecode_operators

_BYTECODE = re.compile(r"[^/]+/bytecode\.pkl")
_GRAPH = re.compile(r"(?:[^/]+/)?(?:models/[^/]+|serialized_exported_program)\.json")
_OPERATOR = re.compile(r"(?:torch\.ops|executorch\.exir\.dialects\.(?:edge|backend)\.ops)\.(.+)")
_NO_OPERATOR = re.compile(
    r"torch\.ops\.higher_order\.|_?operator\.|math\.|builtins\.|torch\.sym_|torch\._sym_"
    r"|(?:executorch\.exir\.)?memory\.|executorch_call_delegate"
)
_DIRECTORY_BYTES = 160 * limits.ARCHIVE_MEMBERS


class _BoundedFile(io.BufferedReader):
    """A file that refuses a huge read.

    `zipfile` reads the directory in one call, and builds every member before they can be counted.
    """

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > _DIRECTORY_BYTES:
            raise _too_many_members()
        return super().read(size)


def archive_operators(path: Path, name: str) -> tuple[InputForm, list[str]] | None:
    """Return the form of a model archive and its operators, or `None` if it holds no graph or bytecode."""
    try:
        with _BoundedFile(io.FileIO(path)) as stream, zipfile.ZipFile(stream) as archive:
            members = archive.infolist()
            if len(members) > limits.ARCHIVE_MEMBERS:
                raise _too_many_members()
            if bytecode := [member for member in members if _BYTECODE.fullmatch(member.filename)]:
                return "ptl", bytecode_operators(_unpack(archive, bytecode[:1])[0])
            if graphs := [member for member in members if _GRAPH.fullmatch(member.filename)]:
                return "pt2", [target for data in _unpack(archive, graphs) for target in _targets(data, name)]
    # zipfile reports a damaged or unsupported archive in all of these ways.
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        ValueError,
        RuntimeError,
        OverflowError,
    ) as error:
        raise DamagedModel(f"it is not a whole zip archive ({error})") from None
    return None


def _too_many_members() -> DamagedModel:
    return DamagedModel(f"it has more than the limit of {limits.ARCHIVE_MEMBERS:,} members")


def _unpack(archive: zipfile.ZipFile, members: list[zipfile.ZipInfo]) -> list[bytes]:
    if sum(member.file_size for member in members) > limits.TEXT_BYTES:
        raise DamagedModel(f"its code unpacks to more than the limit of {limits.TEXT_BYTES // 2**20} MiB")
    # zipfile cannot bound what the other methods unpack, and torch uses neither.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise DamagedModel("it is compressed in a way that torch cannot read")
    unpacked = []
    for member in members:
        with archive.open(member) as stream:
            # Small reads, since a member may unpack to far more than it declares.
            unpacked.append(b"".join(iter(lambda: stream.read(2**20), b"")))
    return unpacked


def _targets(data: bytes, name: str) -> Iterator[str]:
    """Find the operators of a serialised program.

    Higher-order operators, Python's arithmetic on sizes and ExecuTorch's planning of memory are
    no operators of any runtime.
    """
    program = parse_json(decode(data, name), name, lines=False)
    if not isinstance(program, dict) or "graph_module" not in program:
        raise DamagedModel("its model has no graph")
    pending: list[object] = [program["graph_module"]]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            pending += value.values()
            # A higher-order operator holds its graphs, and the operator that it wraps, as arguments.
            target = value.get("target") or value.get("as_operator")
            if not isinstance(target, str) or _NO_OPERATOR.match(target):
                continue
            if (operator := _OPERATOR.fullmatch(target)) is None:
                raise InputError(Problem(f"calls '{target[:200]}', which is no operator that is known", name))
            yield from_dotted(operator[1])
