"""Import baked modules in place of the originals, without changing an installation.

This file is also loaded on its own, so it imports only the standard library.
"""

from __future__ import annotations

import importlib.util
import linecache
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType


class SubstituteLoader(SourceFileLoader):
    """Runs another file's text as the module at `path`.

    `__file__` stays the original's, since packages find their data by it. Tracebacks name the substitute.
    """

    def __init__(self, name: str, path: str, substitute: str) -> None:
        super().__init__(name, path)
        self.substitute = substitute

    def get_source(self, fullname: str) -> str:
        """Read the substitute's text."""
        return importlib.util.decode_source(self.get_data(self.substitute))

    def get_code(self, fullname: str) -> CodeType:
        """Compile the substitute, with no bytecode file."""
        source = self.get_source(fullname)
        # `inspect` finds a class's text by `__file__`. An entry without a time is never refreshed.
        linecache.cache[self.path] = (
            len(source),
            None,
            [f"{line}\n" for line in source.split("\n")],
            self.path,
        )
        return compile(self.get_data(self.substitute), self.substitute, "exec", dont_inherit=True)


class OverlayFinder:
    """An import hook that loads each module of an overlay from there, wherever its original lies."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.files = module_files(folder)
        self._parents = {
            name.rsplit(".", up)[0] for name in self.files for up in range(1, name.count(".") + 1)
        }

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Find a baked module, or a package above one. All others are left to the later finders."""
        if name not in self.files and name not in self._parents:
            return None
        spec = self._original_spec(name, path, target)
        baked = self.files.get(name)
        if baked is None:
            return spec or self._namespace(name)
        if spec is None or not spec.has_location or spec.origin is None:
            spec = importlib.util.spec_from_file_location(name, baked)
        if spec is not None:
            spec.loader = SubstituteLoader(name, spec.origin or baked, baked)
        return spec

    def _original_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None
    ) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, path, target)
                if spec is not None:
                    return spec
        return None

    def _namespace(self, name: str) -> ModuleSpec:
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [os.path.join(self.folder, *name.split("."))]
        return spec


def module_files(folder: str) -> dict[str, str]:
    """Find the file of each module in an overlay, by dotted name."""
    found = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            if not name.endswith(".py"):
                continue
            path = os.path.join(parent, name)
            dotted = os.path.relpath(path, folder).removesuffix(".py").replace(os.sep, ".")
            found[dotted.removesuffix(".__init__")] = path
    return found


def install(folder: str | os.PathLike[str]) -> OverlayFinder:
    """From now on, load each module that the overlay holds from there."""
    finder = OverlayFinder(os.path.abspath(folder))
    sys.meta_path.insert(0, finder)
    return finder
