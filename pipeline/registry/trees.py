"""Which import roots the imports of a scanned file are looked up in."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

from .. import files
from ..pysource.finder import likely_roots, roots_above
from ..pysource.index import SourceIndex
from ..pysource.source import Source


class SourceTrees:
    """An index for each tree of scanned files. That tree leads `roots`, as a checkout of torch must."""

    def __init__(self, roots: Sequence[Path]) -> None:
        self._roots = roots
        self._by_own_roots: dict[tuple[Path, ...], SourceIndex] = {}
        self._indexes: dict[Source, SourceIndex] = {}
        self._modules: dict[Path, Source] = {}

    def module(self, file: Path) -> Source:
        """Give the module in a file. Raises `UnreadableSource` if it is no Python."""
        if file not in self._modules:
            index = self._index_for(file)
            # The longest name that leads to the file lets its relative imports climb furthest.
            for root in roots_above(file, index.finder.roots):
                source = index.finder.at(file, root)
                if index.find(source.name) is source:
                    break
            source.check()
            self._modules[file] = source
            self._indexes[source] = index
        return self._modules[file]

    def index(self, source: Source) -> SourceIndex:
        """Give the index that follows the imports of a module that `module` gave."""
        return self._indexes[source]

    def _index_for(self, file: Path) -> SourceIndex:
        own_roots = tuple(likely_roots(file))
        if own_roots not in self._by_own_roots:
            self._by_own_roots[own_roots] = SourceIndex([*own_roots, *self._roots], read=read_scanned)
        return self._by_own_roots[own_roots]


def read_scanned(file: Path) -> bytes:
    """Read a file for Python's parser. The scan also takes UTF-16 and UTF-32, which that parser does not."""
    data = files.read_bytes(file)
    if json.detect_encoding(data).startswith("utf-8"):
        return data
    return files.decode(data, file.name).encode()
