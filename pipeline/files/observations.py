"""What a piece of work learned from the file system, so that the cache can ask the same questions again."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class Observations:
    """Questions and their answers, by absolute path."""

    hashes: dict[str, str | None] = field(default_factory=dict)
    """SHA-256 of each file read; `None` until it is hashed, for a file that something else read."""
    kinds: dict[str, str] = field(default_factory=dict)
    """`file`, `dir` or `absent`."""
    searches: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    """The files matching a pattern below a folder."""
    listings: dict[str, list[str]] = field(default_factory=dict)
    """The names in each folder that was listed."""
    modules: dict[str, set[str]] = field(default_factory=dict)
    """The module names that imports looked for in a folder, found or not."""
    variables: set[str] = field(default_factory=set)
    """Environment variables read."""
    documents: set[str] = field(default_factory=set)
    """The files that were read as text, which a run keeps copies of."""
    links: dict[str, str] = field(default_factory=dict)
    """Where each symbolic link led."""
    library_variables: set[str] = field(default_factory=set)
    """Environment variables that only installed packages read. They are hundreds, and mostly unset."""
    gap: str | None = None
    """Why all this is not the whole of what the work depended on."""

    def add(self, other: Observations) -> None:
        """Take in what another piece of work learned."""
        for path, digest in other.hashes.items():
            self.hashes[path] = self.hashes.get(path) or digest
        self.kinds.update(other.kinds)
        self.searches.update(other.searches)
        self.listings.update(other.listings)
        for folder, names in other.modules.items():
            self.modules.setdefault(folder, set()).update(names)
        self.variables |= other.variables
        self.library_variables |= other.library_variables
        self.links.update(other.links)
        self.documents |= other.documents
        self.gap = self.gap or other.gap


_active: ContextVar[Observations | None] = ContextVar("observations", default=None)


def current() -> Observations | None:
    """Return the observations that are being collected, if any are."""
    return _active.get()


def note_gap(reason: str) -> None:
    """Keep the work in progress out of the cache."""
    if (seen := _active.get()) is not None:
        seen.gap = reason


@contextmanager
def observing() -> Iterator[Observations]:
    """Collect the reads made inside the block. An enclosing block sees them too."""
    outer, seen = _active.get(), Observations()
    token = _active.set(seen)
    try:
        yield seen
    finally:
        _active.reset(token)
        if outer is not None:
            outer.add(seen)


@contextmanager
def unobserved() -> Iterator[None]:
    """Hide reads that are no input, such as a hint for an error message or the cache's own files."""
    token = _active.set(None)
    try:
        yield
    finally:
        _active.reset(token)
