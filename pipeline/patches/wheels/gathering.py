"""Sort a run's baked files into wheels, and add the port's own modules that they import."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from ... import files
from ...errors import KilnError, Problem
from ...formats.patches import ENVIRONMENT, OverlayFile
from ...installation import is_installed, is_standard_library
from ...pysource.finder import Finder
from ...pysource.source import Source, is_standard, module_name, top_package, with_parents
from ..codegen.vendored_files import SHIPPED
from ..deployment.journal import digest
from ..deployment.overlay import SavedOverlay
from .contents import Member, Originals, WheelContents, of_distribution, of_tree, tree_files
from .imports import imported_names
from .owners import EditableInstall, Owners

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
    upgraded: Mapping[str, str]
    """The version that the run had, of each distribution in the environment that has another now."""


class _Import(NamedTuple):
    wheel: WheelContents
    name: str
    is_baked: bool
    """Whether the bake has added it to a file, so that the wheel must declare it."""


def gather_wheels(overlay: SavedOverlay, sources: WheelSources) -> list[WheelContents]:
    """Give one wheel for each distribution or tree that the overlay changes or needs. Raises `KilnError`."""
    return _Gathering(overlay, sources).wheels()


class _Gathering:
    def __init__(self, overlay: SavedOverlay, sources: WheelSources) -> None:
        self._overlay, self._sources = overlay, sources
        self._own_roots = sources.project.source_roots()
        self._finder = Finder([*self._own_roots, *sources.environment], sources.originals)
        self._owners = Owners(self._finder.roots)
        self._by_name: dict[str, WheelContents] = {}
        self._trees: dict[tuple[Path, str], WheelContents] = {}
        """By root and top-level name: a namespace package may have a part below each root."""
        self._baked: dict[str, WheelContents] = {}
        """The wheel of each module of the overlay."""
        self._unread: list[_Import] = []

    def wheels(self) -> list[WheelContents]:
        self._refuse_what_cannot_be_packed()
        # Changed files first, since an added one goes with them.
        for file in sorted(self._overlay.files, key=lambda file: file.before is None):
            wheel = self._baked[module_name(file.path)] = self._wheel_for(file)
            old = wheel.members.get(file.path)
            new = self._overlay.content(file)
            wheel.members[file.path] = Member(new, bool(old and old.is_executable))
            added = imported_names(file.path, new) - imported_names(file.path, old.read() if old else b"")
            self._unread += [_Import(wheel, name, file.before is not None) for name in sorted(added)]
        while self._unread:
            self._supply(self._unread.pop())
        return sorted(self._by_name.values(), key=lambda wheel: wheel.name)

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
        module, root = module_name(file.path), self._root_of(file)
        top = top_package(module)
        # An added file goes with the nearest package around it.
        for name in reversed(with_parents(module)):
            if root is not None and (owner := self._owners.of_module(root, name)):
                return self._distribution(owner, root)
        is_there = root is not None and any(tree_files(root, top, self._sources.originals))
        if root is not None and is_there and (file.before is not None or not is_installed(root)):
            return self._tree(root, top)
        # It lies in a namespace, or in a package that the overlay adds.
        beside = next((wheel for name, wheel in self._baked.items() if top_package(name) == top), None)
        return beside or self._begun(of_tree(top, None))

    def _begun(self, wheel: WheelContents) -> WheelContents:
        return self._by_name.setdefault(canonicalize_name(wheel.name), wheel)

    def _distribution(self, owner: metadata.Distribution, root: Path) -> WheelContents:
        name = canonicalize_name(owner.name)
        if root not in self._own_roots and (version := self._sources.upgraded.get(name)):
            message = f"{owner.name} was {version} in the run, and is {owner.version} now"
            raise KilnError(Problem(message, fix=_BUILD_AGAIN))
        if name not in self._by_name:
            self._by_name[name] = of_distribution(owner, self._sources.originals)
        return self._by_name[name]

    def _tree(self, root: Path, top: str) -> WheelContents:
        """Pack a top-level package or module whole, and the rest of its editable install if it has one."""
        if (root, top) in self._trees:
            return self._trees[root, top]
        if is_installed(root):
            fix = "Install it from a wheel."
            raise KilnError(Problem(f"{top} was installed without a list of its files", fix=fix))
        install = None if root == SHIPPED else self._owners.editable(root, top)
        wheel = self._trees[root, top] = self._begun(of_tree(top, install.distribution if install else None))
        changed = []
        for name, member in tree_files(root, top, self._sources.originals):
            wheel.members.setdefault(name, member)
            read = self._sources.inputs.get(self._sources.project.label(root / name))
            if read is not None and digest(member.read()) != read:
                changed.append(Problem("has changed since the run", name, fix=_BUILD_AGAIN))
            if name.endswith(".py"):
                self._unread += [
                    _Import(wheel, imported, False)
                    for imported in sorted(imported_names(name, member.read()))
                ]
        if changed:
            raise KilnError(*changed)
        if install is not None:
            self._add_the_rest(install)
        return wheel

    def _add_the_rest(self, install: EditableInstall) -> None:
        """Its wheel takes its place, and keeps its entry points, so it needs all its packages."""
        called = [top_package(point.module) for point in install.distribution.entry_points]
        for top in (*install.tops, *called):
            for root in self._finder.roots:
                is_its_own = not is_installed(root) and self._owners.editable(root, top) is install
                if is_its_own and any(tree_files(root, top, self._sources.originals)):
                    self._tree(root, top)

    def _supply(self, needed: _Import) -> None:
        """Pack or require each module that an import runs."""
        for module in with_parents(needed.name):
            if module in self._baked:
                needed.wheel.require(self._baked[module].name)
                continue
            source = self._finder.find(module)
            if source is None or (is_standard(module) and source.root not in self._own_roots):
                return
            if source.file is not None or source.compiled:
                self._supply_module(needed, source)
            elif module == needed.name:
                # A folder that is imported for its own sake, perhaps for the data in it.
                for _, root in source.folders:
                    if root in self._own_roots and not is_installed(root):
                        needed.wheel.require(self._tree(root, top_package(module)).name)

    def _supply_module(self, needed: _Import, source: Source) -> None:
        root, top = source.root, top_package(source.name)
        if is_standard_library(root):
            return
        holds_patch = top in self._sources.patch_packages
        owner = self._owners.of_module(root, source.name)
        if owner is None and (holds_patch or self._is_the_ports_own(root, top)):
            needed.wheel.require(self._tree(root, top).name)
            return
        if owner is None and (install := self._owners.editable(root, top)):
            owner = install.distribution
        name = owner.name if owner else top
        if owner and (needed.is_baked or holds_patch or canonicalize_name(name) in self._by_name):
            needed.wheel.require(name)
        else:
            needed.wheel.undeclared.add(name)

    def _is_the_ports_own(self, root: Path, top: str) -> bool:
        """Say whether a tree is in the project, or else is one that nothing could install."""
        if is_installed(root) or top == "torchkiln":
            return False
        if root in self._own_roots or root.is_relative_to(self._sources.project.root):
            return True
        return self._owners.editable(root, top) is None
