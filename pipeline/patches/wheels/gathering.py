"""Sort a run's baked files into wheels, and add the port's own modules that they import."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from ... import files
from ...errors import KilnError, Problem
from ...formats.patches import ENVIRONMENT, OverlayFile
from ...installation import is_installed, is_standard_library
from ...pysource.finder import Finder
from ...pysource.source import parse_quietly, top_package
from ..codegen.vendored_files import SHIPPED
from ..deployment.journal import digest
from ..deployment.overlay import SavedOverlay
from .contents import Member, Originals, WheelContents, editable_owner, of_distribution, of_tree, tree_files

_REFERENCE = re.compile(r"([A-Za-z_]\w*)[\w.]*:[\w.]*")
"""How baked source names what it imports later: `module:attribute`."""
_BUILD_AGAIN = "Build the variant again."


@dataclass(kw_only=True)
class WheelSources:
    """Where a run's originals are."""

    project: files.Project
    environment: Sequence[Path]
    """The import path of the model's interpreter."""
    originals: Originals
    inputs: Mapping[str, str | None]
    """The SHA-256 of each of the project's files that the run has read, by its label."""
    patch_packages: Collection[str]
    """The top-level packages that hold the patches' code."""


def gather_wheels(overlay: SavedOverlay, sources: WheelSources) -> list[WheelContents]:
    """Give one wheel for each distribution or tree that the overlay changes or needs. Raises `KilnError`."""
    return _Gathering(overlay, sources).wheels()


class _Gathering:
    def __init__(self, overlay: SavedOverlay, sources: WheelSources) -> None:
        self._overlay, self._sources = overlay, sources
        self._finder = Finder([*sources.project.source_roots(), *sources.environment], sources.originals)
        self._by_name: dict[str, WheelContents] = {}
        self._by_package: dict[str, WheelContents] = {}
        self._unread: list[tuple[WheelContents, set[str]]] = []
        """Wheels, each with top-level packages that it imports."""

    def wheels(self) -> list[WheelContents]:
        self._refuse_what_cannot_be_packed()
        # Changed files first, since an added one goes with them.
        for file in sorted(self._overlay.files, key=lambda file: file.before is None):
            wheel = self._wheel_for(file)
            old = wheel.members.get(file.path)
            new = self._overlay.content(file)
            wheel.members[file.path] = Member(new, bool(old and old.is_executable))
            self._unread.append((wheel, _imported(new) - _imported(old.read() if old else b"")))
        while self._unread:
            wheel, packages = self._unread.pop()
            wheel.requires |= {name for name in map(self._supplier, sorted(packages)) if name} - {wheel.name}
        return sorted(self._by_name.values(), key=lambda wheel: wheel.name)

    @functools.cached_property
    def _distributions(self) -> list[metadata.Distribution]:
        roots = dict.fromkeys([*self._sources.project.source_roots(), *self._sources.environment])
        return [
            found
            for root in roots
            for found in sorted(metadata.distributions(path=[str(root)]), key=lambda one: one.name or "")
        ]

    def _root_of(self, file: OverlayFile) -> Path | None:
        if file.root != ENVIRONMENT:
            return self._sources.project.resolve(file.root)
        wanted = file.path if file.before else file.path.partition("/")[0]
        return next((root for root in self._sources.environment if (root / wanted).exists()), None)

    def _refuse_what_cannot_be_packed(self) -> None:
        problems = []
        for file in self._overlay.files:
            root = self._root_of(file)
            if file.before is None:
                continue
            path = None if root is None else self._finder.content(root / file.path)
            if root is not None and is_standard_library(root):
                fix = (
                    "Leave that patch out, or patch the name in the modules that use it, with `local: true`."
                )
                problems.append(
                    Problem("is of the standard library, which no wheel can change", file.path, fix=fix)
                )
            elif path is None or digest(files.read_bytes(path)) != file.before:
                problems.append(Problem("has changed since the run", file.path, fix=_BUILD_AGAIN))
        if problems:
            raise KilnError(*problems)

    def _wheel_for(self, file: OverlayFile) -> WheelContents:
        top = file.path.partition("/")[0].removesuffix(".py")
        root = self._root_of(file)
        owner = None if root is None else self._owner(root, file.path)
        if owner is not None:
            if owner.name not in self._by_name:
                self._by_name[owner.name] = of_distribution(owner, self._sources.originals)
            self._by_package.setdefault(top, self._by_name[owner.name])
            return self._by_name[owner.name]
        return self._by_package.get(top) or self._tree(top, root)

    def _owner(self, root: Path, path: str) -> metadata.Distribution | None:
        """Find the distribution that has installed a file below a root."""
        listed = re.compile(rf"(?m)^{re.escape(path)},")
        for found in self._distributions:
            if Path(str(found.locate_file(""))) == root and listed.search(found.read_text("RECORD") or ""):
                return found
        return None

    def _tree(self, top: str, root: Path | None) -> WheelContents:
        """Pack a top-level package whole. Of one that ships with torchkiln, the overlay has enough."""
        sources = self._sources
        is_whole = root is not None and root != SHIPPED
        members = dict(tree_files(root, top, sources.originals)) if root and is_whole else {}
        if root is not None and members and is_installed(root):
            fix = "Install it from a wheel."
            raise KilnError(Problem(f"{top} was installed without a list of its files", fix=fix))
        owner = editable_owner(root / top, self._distributions) if root and members else None
        made = of_tree(top, owner)
        wheel = self._by_package[top] = self._by_name.setdefault(made.name, made)
        wheel.members |= members
        changed = []
        for name, member in members.items():
            read = sources.inputs.get(sources.project.label(root / name)) if root else None
            if read is not None and isinstance(member.content, Path) and digest(member.read()) != read:
                changed.append(Problem("has changed since the run", name, fix=_BUILD_AGAIN))
            if name.endswith(".py"):
                self._unread.append((wheel, _imported(member.read())))
        if changed:
            raise KilnError(*changed)
        return wheel

    def _supplier(self, package: str) -> str | None:
        """Name the wheel to require for an import. A library that is installed anyway needs none."""
        if package in self._by_package:
            return self._by_package[package].name
        source = self._finder.find(package)
        if source is None or source.compiled or source.root == SHIPPED:
            return None
        if source.root in self._sources.project.source_roots() and not self._owner(source.root, source.label):
            return self._tree(package, source.root).name
        if package not in self._sources.patch_packages or is_standard_library(source.root):
            return None
        owner = self._owner(source.root, source.label)
        return owner.name if owner else self._tree(package, source.root).name


def _imported(data: bytes) -> set[str]:
    """Name the top-level packages that a module imports, at once or later."""
    try:
        nodes = list(ast.walk(parse_quietly(data)))
    except (SyntaxError, ValueError):
        # A tree may hold a template or a script for another Python. It is packed, and imports nothing.
        return set()
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    if b"_kiln" in data:
        texts = (
            node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)
        )
        names += [found[1] for found in map(_REFERENCE.fullmatch, texts) if found]
    return set(map(top_package, names))
