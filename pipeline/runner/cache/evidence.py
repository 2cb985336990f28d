"""What a result depended on, and whether all of that still holds."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ...files import observations
from ...files.filesystem import kind_of, list_dir
from ...formats.environment import variable_label
from .hashes import FileHashes
from .machine import variable_digest

_MODULE_SUFFIXES = ("py", "pyc", "so", "pyd")


@dataclass
class Evidence:
    """`Observations` as JSON, with every question answered."""

    hashes: dict[str, str | None]
    kinds: dict[str, str]
    searches: list[tuple[str, str, list[str]]]
    listings: dict[str, list[str]]
    modules: dict[str, tuple[list[str], list[str]]]
    variables: dict[str, str]
    documents: list[str]
    links: dict[str, str]
    library_variables: dict[str, str]

    def replay(self) -> None:
        """Tell the work in progress that it depends on all this too."""
        if (seen := observations.current()) is not None:
            searches = {(folder, pattern): names for folder, pattern, names in self.searches}
            modules = {folder: set(names) for folder, (names, _) in self.modules.items()}
            seen.add(
                observations.Observations(
                    hashes=self.hashes,
                    kinds=self.kinds,
                    searches=searches,
                    listings=self.listings,
                    modules=modules,
                    variables=set(self.variables),
                    documents=set(self.documents),
                    links=self.links,
                    library_variables=set(self.library_variables),
                )
            )


def gather(seen: observations.Observations, hashes: FileHashes, ignored: Iterable[Path]) -> Evidence:
    """Answer what is still open. Paths below the `ignored` folders are the runner's own, and no input."""
    prefixes = tuple(os.path.join(folder, "") for folder in ignored)

    def kept(paths: Iterable[str]) -> list[str]:
        return sorted(path for path in paths if not (path + os.sep).startswith(prefixes))

    return Evidence(
        hashes={path: seen.hashes[path] or hashes.of(path) for path in kept(seen.hashes)},
        kinds={path: seen.kinds[path] for path in kept(seen.kinds)},
        searches=[(*key, names) for key, names in sorted(seen.searches.items()) if kept(key[:1])],
        listings={path: seen.listings[path] for path in kept(seen.listings)},
        modules={
            folder: (sorted(seen.modules[folder]), _modules_in(folder, seen.modules[folder]))
            for folder in kept(seen.modules)
        },
        variables={name: variable_digest(name) for name in sorted(seen.variables)},
        documents=kept(seen.documents),
        links={path: seen.links[path] for path in kept(seen.links)},
        library_variables={
            name: variable_digest(name) for name in sorted(seen.library_variables - seen.variables)
        },
    )


def edited_since(seen: observations.Observations, evidence: Evidence, started_ns: int) -> str | None:
    """Find a file that was hashed only after the work, and may then have differed from what the work read."""
    for path in evidence.hashes:
        try:
            if seen.hashes[path] is None and os.stat(path).st_ctime_ns > started_ns:
                return path
        except OSError:
            return path
    return None


class EvidenceChecker:
    """Asks the file system again. One checker serves one run, so stages share its answers."""

    def __init__(self, hashes: FileHashes) -> None:
        self._hashes = hashes
        self._answers: dict[str, str | None] = {}

    def changes(self, evidence: Evidence) -> Iterator[tuple[str, str]]:
        """Yield each difference, as a path or variable and what became of it."""
        for path, before in evidence.hashes.items():
            if path not in self._answers:
                self._answers[path] = self._hashes.of(path)
            if self._answers[path] != before:
                yield path, "changed" if self._answers[path] else "is gone"
        with observations.unobserved():
            found = [
                (path, "is gone" if now == "absent" else "is new")
                for path, before in evidence.kinds.items()
                if (now := kind_of(path)) != before
            ]
            for path, target in evidence.links.items():
                if not os.path.islink(path) or os.readlink(path) != target:
                    found.append((path, "leads elsewhere"))
            for folder, pattern, names in evidence.searches:
                found += _differences(folder, names, self._hashes.search(folder, pattern))
            for folder, names in evidence.listings.items():
                found += _differences(folder, names, list_dir(Path(folder)))
        yield from found
        for folder, (asked, names) in evidence.modules.items():
            yield from _differences(folder, names, _modules_in(folder, set(asked)))
        for name, before in (evidence.variables | evidence.library_variables).items():
            if variable_digest(name) != before:
                yield variable_label(name), "changed"


def _differences(folder: str, before: list[str], now: list[str]) -> list[tuple[str, str]]:
    if before == now:
        return []
    changed = sorted(set(before) ^ set(now))
    return [(os.path.join(folder, name), "is new" if name in now else "is gone") for name in changed]


def _modules_in(folder: str, names: set[str]) -> list[str]:
    """The entries of a folder that an import of one of these names could find."""
    try:
        entries = [entry for entry in os.listdir(folder) if entry.partition(".")[0] in names]
    except OSError:
        return []
    found = [entry for entry in entries if "." not in entry or entry.rpartition(".")[2] in _MODULE_SUFFIXES]
    packages = [f"{entry}/__init__.py" for entry in found if os.path.isfile(f"{folder}/{entry}/__init__.py")]
    return sorted(found + packages)
