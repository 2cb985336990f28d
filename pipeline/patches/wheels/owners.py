"""Find the distribution that has installed a module, by its files or in editable mode."""

from __future__ import annotations

import csv
import functools
import json
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from ...pysource.source import module_name


@dataclass
class EditableInstall:
    """A distribution whose packages stay in its project's folder."""

    distribution: metadata.Distribution
    project: Path
    roots: list[Path]
    """The folders that its `.pth` files put on the import path."""

    @functools.cached_property
    def tops(self) -> list[str]:
        """Its top-level names. Only setuptools lists them."""
        if listed := (self.distribution.read_text("top_level.txt") or "").split():
            return listed
        # A folder such as `src` holds nothing else, which cannot be said of the project's own.
        entries = [entry for root in self.roots if root != self.project for entry in root.glob("*")]
        names = {entry.name.partition(".")[0] for entry in entries} - {"__pycache__"}
        names.add(self.distribution.name.replace("-", "_").lower())
        return sorted(name for name in names if name.isidentifier())

    def has(self, root: Path, top: str) -> bool:
        """Say whether a top-level package or module is imported through this install."""
        if not root.resolve().is_relative_to(self.project):
            return False
        is_listed = self.distribution.read_text("top_level.txt") is not None
        return top in self.tops or (not is_listed and root.resolve() in self.roots)


class Owners:
    """The distributions on some import roots."""

    def __init__(self, roots: Iterable[Path]) -> None:
        self._by_root = {
            root: sorted(metadata.distributions(path=[str(root)]), key=lambda found: found.name or "")
            for root in roots
        }
        self._modules: dict[Path, dict[str, metadata.Distribution]] = {}

    def of_module(self, root: Path, module: str) -> metadata.Distribution | None:
        """Find the distribution that has installed a module's file below a root."""
        if root not in self._modules:
            self._modules[root] = {
                module_name(path): found
                for found in reversed(self._by_root.get(root, []))
                for path in listed_files(found)
                if path.endswith((".py", ".so"))
            }
        return self._modules[root].get(module)

    def editable(self, root: Path, top: str) -> EditableInstall | None:
        """Find the editable install that has a top-level package or module."""
        return next((install for install in self._editable if install.has(root, top)), None)

    @functools.cached_property
    def _editable(self) -> list[EditableInstall]:
        installs = []
        for root, distributions in self._by_root.items():
            for found in distributions:
                origin = json.loads(found.read_text("direct_url.json") or "{}")
                if origin.get("dir_info", {}).get("editable"):
                    project = Path(url2pathname(urlparse(origin["url"]).path)).resolve()
                    installs.append(EditableInstall(found, project, _added_roots(root, found)))
        return installs


def listed_files(distribution: metadata.Distribution) -> list[str]:
    """Give the paths in its `RECORD`. Newer Pythons leave those that are gone out of `files`."""
    return [row[0] for row in csv.reader((distribution.read_text("RECORD") or "").splitlines()) if row]


def _added_roots(site: Path, distribution: metadata.Distribution) -> list[Path]:
    paths = [site / name for name in listed_files(distribution) if name.endswith(".pth")]
    lines = [line for path in paths if path.is_file() for line in path.read_text().splitlines()]
    return [Path(line).resolve() for line in lines if line.startswith("/")]
