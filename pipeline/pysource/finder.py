"""Find modules on import roots as the import system would, without importing any."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from .. import files
from ..files import observations
from .source import Source, has_extension, is_standard, with_parents


class Finder:
    """The modules below `roots`, which are in import order. Each name gives one `Source`, however often."""

    def __init__(
        self,
        roots: Iterable[Path],
        substitutes: Mapping[Path, Path | None] | None = None,
        read: Callable[[Path], bytes] = files.read_bytes,
    ) -> None:
        """`substitutes` maps a file to the one to read instead, or to `None` if it counts as absent."""
        self.roots = list(dict.fromkeys(roots))
        self.packages: dict[str, list[Source]] = {}
        """The modules of each package that has been listed."""
        self._substitutes = substitutes or {}
        self._read = read
        self._found: dict[str, Source | None] = {}
        self._unimportable: dict[Path, Source] = {}
        self._stubs: dict[str, Source | None] = {}

    def find(self, name: str) -> Source | None:
        """Find the module that importing a dotted name would load."""
        if name not in self._found:
            if not name.rpartition(".")[2].isidentifier():
                return None
            self._found[name] = self._search(name)
        return self._found[name]

    def file_of(self, name: str) -> Path | None:
        """Find the source file of the module with a dotted name."""
        source = self.find(name)
        return source.file if source else None

    def stub(self, name: str) -> Source | None:
        """Find the `.pyi` file that describes a compiled module."""
        if name not in self._stubs:
            self._stubs[name] = None
            path = name.replace(".", "/")
            for root, ending in itertools.product(self.roots, (".pyi", "/__init__.pyi")):
                file = root / (path + ending)
                if files.is_file(file):
                    self._stubs[name] = self._source(name, root, file, file)
                    break
        return self._stubs[name]

    def at(self, file: Path, root: Path) -> Source:
        """Give the module in a file, named by its path below `root`, even if no import would reach it."""
        parts = file.relative_to(root).with_suffix("").parts
        name = ".".join(parts).removesuffix(".__init__")
        if not any("." in part for part in parts):
            # No import statement can spell `my-port`, but a relative import inside it finds its way.
            for module in with_parents(name):
                if module not in self._found:
                    self._found[module] = self._search(module)
        source = self.find(name)
        if source and source.file == file:
            return source
        if file not in self._unimportable:
            self._unimportable[file] = self._source(name, root, file, file)
        return self._unimportable[file]

    def known(self, name: str, root: Path, file: Path) -> Source | None:
        """Do as `find` for a plain module whose file has just been listed, which spares the search."""
        content = self._substitutes.get(file, file)
        if content and name not in self._found:
            self._found[name] = self._source(name, root, file, content)
        return self._found.get(name)

    def folders_of(self, parent: str) -> Sequence[tuple[Path, Path]]:
        """List the folders that hold a package's modules, each with its root. `""` gives the roots."""
        if not parent:
            return [(root, root) for root in self.roots]
        package = self.find(parent)
        if package is None:
            return ()
        if package.folders and package.extends_path:
            outer, _, last = parent.rpartition(".")
            return [(folder / last, root) for folder, root in self.folders_of(outer)]
        return package.folders

    def names_in(self, parent: str) -> list[str]:
        """List what may be a module in a package, to suggest in a message. The cache does not see this."""
        with observations.unobserved():
            entries = [entry for folder, _ in self.folders_of(parent) for entry in files.list_dir(folder)]
        names = [entry.removesuffix(".py") for entry in entries]
        return [name for name in names if name.isidentifier()]

    def content(self, file: Path) -> Path | None:
        """Give the file to read for one on the roots; `None` if it is absent."""
        if not files.is_file(file):
            return None
        return self._substitutes.get(file, file)

    def _search(self, name: str) -> Source | None:
        if name in sys.builtin_module_names:
            return Source(name, Path())
        parent, _, last = name.rpartition(".")
        portions = []
        for folder, root in self.folders_of(parent):
            package = folder / last
            is_folder = files.is_dir(package)
            if is_folder and (content := self.content(package / "__init__.py")):
                return self._source(name, root, package / "__init__.py", content)
            if content := self.content(folder / f"{last}.py"):
                return self._source(name, root, folder / f"{last}.py", content)
            if has_extension(package):
                return Source(name, root)
            if is_folder:
                portions.append((package, root))
        if is_standard(name) and not parent:
            return Source(name, Path())
        if portions:
            _, first_root = portions[0]
            return Source(name, first_root, None, portions)
        return None

    def _source(self, name: str, root: Path, file: Path, content: Path) -> Source:
        folders = []
        if file.name == "__init__.py":
            folders.append((file.parent, root))
        return Source(name, root, file, folders, content, self._read)


def likely_roots(file: Path) -> list[Path]:
    """List the folders that a file may be imported from, going by the packages around it, innermost first.

    They are its own folder and the one above each package, but for those that are packages themselves.
    """
    importable = itertools.takewhile(lambda folder: folder.name.isidentifier(), file.parents)
    packages = [folder for folder in importable if files.is_file(folder / "__init__.py")]
    folders = [file.parent, *(package.parent for package in packages)]
    return [folder for folder in folders if folder not in packages]


def roots_above(file: Path, roots: Iterable[Path]) -> list[Path]:
    """List those of the roots that hold a file, outermost first."""
    return sorted((root for root in roots if file.is_relative_to(root)), key=lambda root: len(root.parts))
