"""The modules of a port as capture sees them: which of them register patches, and which cannot be read."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ... import files
from ...errors import Problem
from ...pysource.finder import roots_above
from ...pysource.index import SourceIndex
from ...pysource.source import Source, UnreadableSource
from .calls import registration_calls
from .libraries import Library


class Port:
    """The code below some import roots, in which `spellings` are the names of registration calls."""

    def __init__(self, roots: Sequence[Path], spellings: Sequence[str], environment: Sequence[Path]) -> None:
        """Targets are also looked up in the roots of `environment`, whose code is not walked."""
        self.index = SourceIndex(roots)
        self.libraries = Library(SourceIndex([*roots, *environment]) if environment else self.index)
        self.spellings = spellings
        self.sites: dict[Source, list[ast.Call]] = {}
        """The registration calls of each module that has been opened."""
        self.adaptors: set[Source] = set()
        """The modules that are there to patch, so that their assignments to imported things are patches."""
        self.problems: dict[Path, Problem] = {}
        """The files that may hold registration calls, but cannot be parsed."""
        self._opened: dict[Path, Source | None] = {}
        self._words = [re.split(rb"\[.*\]|[*?.]", spelling.encode()) for spelling in spellings]

    def open(self, file: Path) -> Source | None:
        """Parse a file as a module of the innermost root that holds it; `None` if it cannot be parsed."""
        if file not in self._opened:
            self._opened[file] = None
            source = self._module_in(file)
            with self.skipping_unparsable():
                tree = source.tree
                self.sites[source] = []
                if self.may_register(source.data):
                    self.sites[source] = registration_calls(tree, self.spellings)
                if self.sites[source]:
                    self.adaptors.add(source)
                self._opened[file] = source
        return self._opened[file]

    def if_open(self, name: str) -> Source | None:
        """Give the module with a dotted name, if it has been opened."""
        with self.skipping_unparsable():
            if file := self.index.finder.file_of(name):
                return self._opened.get(file)
        return None

    def has_module(self, name: str) -> bool:
        """Say whether a module is on the roots, with or without source."""
        with self.skipping_unparsable():
            return self.index.find(name) is not None
        return False

    def has_source(self, name: str) -> bool:
        """Say whether the source of a module or package is on the roots."""
        with self.skipping_unparsable():
            source = self.index.find(name)
            return source is not None and not source.compiled
        return False

    def may_register(self, text: bytes) -> bool:
        """Say whether a file has all the words of some spelling, which costs far less than parsing it."""
        if b"\0" in text:
            # A file in UTF-16 hides its words, but it is no Python either, which has to be said.
            return True
        return any(all(word in text for word in words) for words in self._words)

    @contextmanager
    def skipping_unparsable(self) -> Iterator[None]:
        """End the block at a module that cannot be parsed, and list that if it may hold a registration."""
        try:
            yield
        except UnreadableSource as error:
            file = error.source.file
            # A file that cannot even be read ends the capture here, with its `InputError`.
            if file and self.may_register(files.read_bytes(file)):
                label = self._module_in(file).label
                self.problems.setdefault(file, Problem(f"cannot be parsed: {error.cause}", label, error.line))

    def _module_in(self, file: Path) -> Source:
        """Where roots lie inside each other, a file has several names. It is walked under one of them."""
        finder = self.index.finder
        return finder.at(file, roots_above(file, finder.roots)[-1])
