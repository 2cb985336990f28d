"""Just enough of FlatBuffers to walk a file that may be damaged.

The official Python runtime checks no bounds, and a few bytes can name the same vector without end.
"""

from __future__ import annotations

import mmap
import struct
from collections.abc import Iterator

from ...files import limits

Bytes = bytes | mmap.mmap


class Damaged(Exception):
    """A binary file is not what it claims to be."""


class Buffer:
    def __init__(self, data: Bytes) -> None:
        self.data = data
        self._room = limits.VALUES

    def root(self) -> Table:
        return Table(self, self.follow(0))

    def spend(self, values: int) -> None:
        self._room -= values
        if self._room < 0:
            raise Damaged(f"it holds more than the limit of {limits.VALUES:,} values")

    def read(self, layout: str, at: int) -> tuple[int, ...]:
        try:
            if at >= 0:
                return struct.unpack_from(layout, self.data, at)
        except struct.error:
            pass
        raise Damaged("an offset leads outside the file")

    def follow(self, at: int) -> int:
        return at + self.read("<I", at)[0]


class Table:
    """Fields are given by their position in the schema, where a union takes two: its type, then its value."""

    def __init__(self, buffer: Buffer, at: int) -> None:
        self._buffer, self._at = buffer, at
        self._layout = at - buffer.read("<i", at)[0]
        self._layout_size = buffer.read("<H", self._layout)[0]

    def _field(self, index: int) -> int | None:
        slot = 4 + 2 * index
        offset = self._buffer.read("<H", self._layout + slot)[0] if slot < self._layout_size else 0
        return self._at + offset if offset else None

    def _vector(self, index: int) -> tuple[int, int]:
        """Where its items start, and how many there are."""
        if (field := self._field(index)) is None:
            return 0, 0
        at = self._buffer.follow(field)
        return at + 4, self._buffer.read("<I", at)[0]

    def number(self, index: int, kind: str) -> int:
        """`kind` is a format character of `struct`."""
        field = self._field(index)
        return 0 if field is None else self._buffer.read(f"<{kind}", field)[0]

    def numbers(self, index: int, kind: str) -> tuple[int, ...]:
        start, length = self._vector(index)
        self._buffer.spend(1 + length // 8)
        return self._buffer.read(f"<{length}{kind}", start)

    def text(self, index: int) -> str:
        return bytes(self.numbers(index, "B")).decode("utf-8", "replace")

    def table(self, index: int) -> Table:
        if (field := self._field(index)) is None:
            raise Damaged("a required table is missing")
        return Table(self._buffer, self._buffer.follow(field))

    def item(self, index: int, position: int) -> Table:
        """One table of a vector."""
        start, length = self._vector(index)
        if not 0 <= position < length:
            raise Damaged("an index leads outside its list")
        self._buffer.spend(1)
        return Table(self._buffer, self._buffer.follow(start + 4 * position))

    def tables(self, index: int) -> Iterator[Table]:
        return (self.item(index, position) for position in range(self._vector(index)[1]))
