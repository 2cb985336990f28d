"""Zip archives: `.pt2` programs and `.ptl` models."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...files import decode, limits, parse_json
from ..names import from_dotted
from .flatbuffer import Damaged
from .ptl import bytecode_operators

_BYTECODE = re.compile(r"[^/]+/bytecode\.pkl")
_GRAPH = re.compile(r"(?:[^/]+/)?(?:models/[^/]+|serialized_exported_program)\.json")
_DIRECTORY_BYTES = 160 * limits.ARCHIVE_MEMBERS


class _ModestFile(io.BufferedReader):
    """`zipfile` reads the directory in one call, and builds every member before they can be counted."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > _DIRECTORY_BYTES:
            raise _too_many_members()
        return super().read(size)


def archive_operators(path: Path, name: str) -> tuple[str, list[str]] | None:
    """The form of a model archive and its operators; `None` if the archive holds no graph or bytecode."""
    try:
        with _ModestFile(io.FileIO(path)) as stream, zipfile.ZipFile(stream) as archive:
            members = archive.infolist()
            if len(members) > limits.ARCHIVE_MEMBERS:
                raise _too_many_members()
            if bytecode := [each for each in members if _BYTECODE.fullmatch(each.filename)]:
                return "ptl", bytecode_operators(_unpack(archive, bytecode[:1])[0])
            if graphs := [each for each in members if _GRAPH.fullmatch(each.filename)]:
                return "pt2", [each for data in _unpack(archive, graphs) for each in _targets(data, name)]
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
        raise Damaged(f"it is not a whole zip archive ({error})") from None
    return None


def _too_many_members() -> Damaged:
    return Damaged(f"it has more than the limit of {limits.ARCHIVE_MEMBERS:,} members")


def _unpack(archive: zipfile.ZipFile, members: list[zipfile.ZipInfo]) -> list[bytes]:
    if sum(each.file_size for each in members) > limits.TEXT_BYTES:
        raise Damaged(f"its code unpacks to more than the limit of {limits.TEXT_BYTES // 2**20} MiB")
    # zipfile cannot bound what the other methods unpack, and torch uses neither.
    if any(each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in members):
        raise Damaged("it is compressed in a way that torch cannot read")
    unpacked = []
    for member in members:
        with archive.open(member) as stream:
            unpacked.append(b"".join(iter(lambda: stream.read(2**20), b"")))
    return unpacked


def _targets(data: bytes, name: str) -> Iterator[str]:
    """Higher-order operators and Python's arithmetic on sizes are no operators of any runtime."""
    program = parse_json(decode(data, name), name, lines=False)
    if not isinstance(program, dict) or "graph_module" not in program:
        raise Damaged("its model has no graph")
    pending: list[Any] = [program["graph_module"]]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            pending += value.values()
            # A higher-order operator holds its graphs, and the operator that it wraps, as arguments.
            target = value.get("target") or value.get("as_operator")
            if isinstance(target, str) and re.match(r"torch\.ops\.(?!higher_order\.)", target):
                yield from_dotted(target.removeprefix("torch.ops."))
