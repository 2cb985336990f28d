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
        return importlib.util.decode_source(self.get_data(self.substitute))

    def get_code(self, fullname: str) -> CodeType:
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
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.files = module_files(folder)
        self.parents = {
            name.rsplit(".", up)[0] for name in self.files for up in range(1, name.count(".") + 1)
        }

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.files and name not in self.parents:
            return None
        specs = (finder.find_spec(name, path, target) for finder in self._later_finders())
        spec = next((each for each in specs if each is not None), None)
        baked = self.files.get(name)
        if baked is None:
            return spec or self._namespace(name)
        if spec is None or not spec.has_location or spec.origin is None:
            spec = importlib.util.spec_from_file_location(name, baked)
        if spec is not None:
            spec.loader = SubstituteLoader(name, spec.origin or baked, baked)
        return spec

    def _later_finders(self) -> list[OverlayFinder]:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        return [finder for finder in later if hasattr(finder, "find_spec")]  # type: ignore[misc]

    def _namespace(self, name: str) -> ModuleSpec:
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [os.path.join(self.folder, *name.split("."))]
        return spec


def module_files(folder: str) -> dict[str, str]:
    """The file of each module in an overlay, by dotted name."""
    found = {}
    for parent, _, names in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names if name.endswith(".py")):
            dotted = os.path.relpath(path, folder).removesuffix(".py").replace(os.sep, ".")
            found[dotted.removesuffix(".__init__")] = path
    return found


def install(folder: str | os.PathLike[str]) -> OverlayFinder:
    """From now on, load each module that the overlay holds from there."""
    finder = OverlayFinder(os.path.abspath(folder))
    sys.meta_path.insert(0, finder)
    return finder
