"""The things that a job's processes have read and written, and which of them are its inputs."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal

from ...formats.probe import WatchedReads

JOURNAL_VARIABLE = "TORCHKILN_READS"

Access = Literal[
    "module",
    "search",
    "read",
    "stat",
    "link",
    "list",
    "write",
    "append",
    "mkdir",
    "variable",
    "library variable",
]
_Events = dict[tuple[str, str], tuple[int, Any]]
"""When each access to a path or a name first came, and what it found."""


class ReadLog:
    """Keeps the first of each access. Other processes append theirs to a journal, as they may be killed."""

    def __init__(self) -> None:
        self._events: _Events = {}
        self._journal: str | None = None
        self._reader: int | None = None

    def __contains__(self, event: tuple[Access, str]) -> bool:
        return event in self._events

    def add(self, access: Access, name: str, found: object = None) -> None:
        """Note an access, unless it is not the first of its kind."""
        if (access, name) in self._events:
            return
        now = time.monotonic_ns()
        self._events[access, name] = now, found
        if self._journal is not None and os.getpid() != self._reader:
            # A process may outlive its job. One short write is never mixed with another's.
            with contextlib.suppress(FileNotFoundError):
                descriptor = os.open(self._journal, os.O_WRONLY | os.O_APPEND)
                os.write(descriptor, f"{json.dumps([access, name, now, found])}\n".encode())
                os.close(descriptor)

    def names(self, *accesses: Access) -> set[str]:
        """List what this process has accessed in one of these ways."""
        return {name for access, name in self._events if access in accesses}

    def report_to(self, journal: str) -> None:
        """Append every further access to another process's journal."""
        self._journal = journal

    @contextlib.contextmanager
    def for_one_job(self, journal: str) -> Iterator[None]:
        """Take in what forks and children append to a file, and forget all but imports afterwards."""
        before = dict(self._events)
        self._journal, self._reader = journal, os.getpid()
        try:
            yield
        finally:
            imports = {key: event for key, event in self._events.items() if key[0] in ("module", "search")}
            self._events, self._journal = before | imports, None

    def inputs(self) -> WatchedReads:
        """Give what was read before the job itself had put it there."""
        first = self._by_access()
        reads = WatchedReads()
        for path, (when, sha256) in (first["read"] | first["module"]).items():
            if not _is_made_before(first, path, when):
                reads.files[path] = sha256
        for path, (when, kind) in first["stat"].items():
            # A folder that is made where it is missing would be new in every run.
            if _is_made_before(first, path, when) or (kind == "absent" and path in first["mkdir"]):
                continue
            reads.kinds[path] = kind
            # Native code, which is not seen, mostly opens a file that Python has looked at.
            if kind == "file" and path not in first["write"] and path not in first["append"]:
                reads.files.setdefault(path, None)
        for answers, access in ((reads.links, "link"), (reads.listings, "list")):
            for path, (when, found) in first[access].items():
                if not _is_made_before(first, path, when):
                    answers[path] = found
        for path, (when, _) in first["search"].items():
            folder, name = os.path.split(path)
            if not _is_made_before(first, folder, when):
                reads.searched.setdefault(folder, []).append(name)
        reads.variables = sorted(first["variable"])
        reads.library_variables = sorted(first["library variable"])
        return reads

    def _by_access(self) -> _Accesses:
        events = [(*key, *event) for key, event in self._events.items()]
        if self._journal is not None:
            with open(self._journal, "rb") as stream:
                events += [json.loads(line) for line in stream if line.endswith(b"\n")]
        first: _Accesses = defaultdict(dict)
        for access, name, when, found in sorted(events, key=lambda event: event[2]):
            first[access].setdefault(name, (when, found))
        return first


_Accesses = dict[str, dict[str, tuple[int, Any]]]


def _is_made_before(first: _Accesses, path: str, when: int) -> bool:
    """Say whether the job had by then written a path, or made a folder that it lies in."""
    if path in first["write"] and first["write"][path][0] < when:
        return True
    while first["mkdir"] and path != (parent := os.path.dirname(path)):
        if path in first["mkdir"] and first["mkdir"][path][0] < when:
            return True
        path = parent
    return False
