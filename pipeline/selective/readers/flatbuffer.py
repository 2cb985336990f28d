"""Just enough of FlatBuffers to walk a file that may be damaged.

The official Python runtime checks no bounds, and a few bytes can name the same vector without end.
"""

from __future__ import annotations

import mmap
import struct
from collections.abc import Iterator

from ...files import limits

Bytes = bytes | mmap.mmap


class DamagedModel(Exception):
    """A binary file is not what it claims to be."""


class FlatBuffer:
    """The bytes of a file, with a limit on how many values may be taken from them."""

    def __init__(self, data: Bytes) -> None:
        self.data = data
        self._room = limits.VALUES

    def root(self) -> FlatTable:
        """Return the outermost table."""
        return FlatTable(self, self.follow(0))

    def spend(self, values: int) -> None:
        """Count values against the limit."""
        self._room -= values
        if self._room < 0:
            raise DamagedModel(f"it holds more than the limit of {limits.VALUES:,} values")

    def read(self, layout: str, at: int) -> tuple[int, ...]:
        """Unpack the numbers at an offset, by a format of `struct`."""
        try:
            if at >= 0:
                return struct.unpack_from(layout, self.data, at)
        except struct.error:
            pass
        raise DamagedModel("an offset leads outside the file")

    def follow(self, at: int) -> int:
        """Return the offset that the one stored at `at` leads to."""
        return at + self.read("<I", at)[0]


class FlatTable:
    """One table of a FlatBuffer.

    Fields are given by their position in the schema, where a union takes two: its type, then its value.
    """

    def __init__(self, buffer: FlatBuffer, at: int) -> None:
        self._buffer, self._at = buffer, at
        self._layout = at - buffer.read("<i", at)[0]
        self._layout_size = buffer.read("<H", self._layout)[0]

    def _field(self, index: int) -> int | None:
        slot = 4 + 2 * index
        if slot >= self._layout_size:
            return None
        offset = self._buffer.read("<H", self._layout + slot)[0]
        return self._at + offset if offset else None

    def _vector(self, index: int) -> tuple[int, int]:
        """Return where its items start, and how many there are."""
        if (field := self._field(index)) is None:
            return 0, 0
        at = self._buffer.follow(field)
        return at + 4, self._buffer.read("<I", at)[0]

    def number(self, index: int, kind: str) -> int:
        """Read a number, which is 0 if it is absent. `kind` is a format character of `struct`."""
        if (field := self._field(index)) is None:
            return 0
        return self._buffer.read(f"<{kind}", field)[0]

    def numbers(self, index: int, kind: str) -> tuple[int, ...]:
        """Read a vector of numbers."""
        start, length = self._vector(index)
        self._buffer.spend(1 + length // 8)
        return self._buffer.read(f"<{length}{kind}", start)

    def text(self, index: int) -> str:
        """Read a string."""
        return bytes(self.numbers(index, "B")).decode("utf-8", "replace")

    def table(self, index: int) -> FlatTable:
        """Read a table that must be present."""
        if (field := self._field(index)) is None:
            raise DamagedModel("a required table is missing")
        return FlatTable(self._buffer, self._buffer.follow(field))

    def item(self, index: int, position: int) -> FlatTable:
        """Read one table of a vector."""
        start, length = self._vector(index)
        if not 0 <= position < length:
            raise DamagedModel("an index leads outside its list")
        self._buffer.spend(1)
        return FlatTable(self._buffer, self._buffer.follow(start + 4 * position))

    def tables(self, index: int) -> Iterator[FlatTable]:
        """Read each table of a vector."""
        return (self.item(index, position) for position in range(self._vector(index)[1]))
