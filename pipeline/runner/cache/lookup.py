"""One run's use of the cache: find a result that still holds, or say why there is none."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...files import Project, observations
from ...wording import listing
from . import evidence
from .hashes import digest
from .keys import LAYOUT
from .store import CacheEntry, Key, Store

EARLIER_RESULT = "the result of "


@dataclass
class Miss:
    """Why there is no result to take."""

    reasons: list[str]

    def __str__(self) -> str:
        return listing(self.reasons, 3)


class Cache:
    """A cache folder, as one run uses it."""

    def __init__(
        self, store: Store, project: Project, base_key: Key, *, enabled: bool, run_folder: Path
    ) -> None:
        self.store, self.enabled, self.base_key = store, enabled, base_key
        self._project = project
        self._ignored = (run_folder, run_folder.resolve(), *store.parts)
        self._checker = evidence.EvidenceChecker(store.hashes)

    def find(self, key: Key, name: Any = None) -> tuple[Path, CacheEntry] | Miss:
        """Find the entry for a key that still holds. `name` stands for the same work under earlier keys."""
        miss = None
        for path, entry in self.store.candidates(key):
            changes = []
            if entry is not None:
                changes = list(self._checker.changes(entry.evidence))
                if not changes and self.store.is_whole(entry):
                    return path, entry
            miss = miss or Miss(self._words(changes) or ["its cache entry was damaged"])
        return miss or self._changes_since_last(key, name) or Miss(["not built before"])

    def _changes_since_last(self, key: Key, name: Any) -> Miss | None:
        if name is None or (last := self.store.last_used(name)) is None:
            return None
        parts = [part for part in {**key, **last.key} if key.get(part) != last.key.get(part)]
        earlier = [part for part in parts if part.startswith(EARLIER_RESULT)]
        own = [part for part in parts if part not in earlier]
        causes = [f"{part} changed" for part in own if part != LAYOUT or own == [LAYOUT]]
        causes += self._words(self._checker.changes(last.evidence))
        causes += [f"{part} changed" for part in earlier]
        return Miss(causes) if causes else None

    def gather(self, seen: observations.Observations) -> evidence.Evidence:
        """Turn what some work read into the evidence that its entry keeps."""
        return evidence.gather(seen, self.store.hashes, self._ignored)

    def keep(
        self,
        entry: CacheEntry,
        seen: observations.Observations,
        started_ns: int,
        source: Path | None,
        name: Any,
    ) -> str | None:
        """Store an entry, or return why that cannot be done."""
        if seen.gap:
            return seen.gap
        if path := evidence.edited_since(seen, entry.evidence, started_ns):
            return f"{self._label(path)} changed while it was being read"
        try:
            self.store.mark_used(self.store.add(entry, source), name)
        except OSError as error:
            return f"{self.store.folder}: {error.strerror}"
        return None

    def memo(self, name: str, key: Any, compute: Callable[[], Any], *, always: bool) -> Any:
        """Take a JSON value from the cache, or compute and keep it."""
        if not (self.enabled or always):
            return compute()
        full_key = {**self.base_key, name: digest(key)}
        found = self.find(full_key)
        if not isinstance(found, Miss):
            path, entry = found
            self.store.mark_used(path)
            entry.evidence.replay()
            return entry.value
        started = time.time_ns()
        with observations.observing() as seen:
            value = compute()
        self.keep(CacheEntry(full_key, self.gather(seen), value, {}), seen, started, None, None)
        return value

    def _words(self, changes: Iterable[tuple[str, str]]) -> list[str]:
        return list(dict.fromkeys(f"{self._label(path)} {what}" for path, what in changes))

    def _label(self, path: str) -> str:
        return self._project.label(Path(path)) if os.path.isabs(path) else path
