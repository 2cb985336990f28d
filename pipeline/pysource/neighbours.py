"""List the modules of a package, and of the other packages on its import root."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from .. import files
from .index import SourceIndex
from .source import Source, SourceError, top_package


def packages_of(index: SourceIndex, modules: Iterable[Source], *, with_siblings: bool) -> list[Source]:
    """List every module in the top-level packages of `modules`, and perhaps in the rest of their roots."""
    modules = [module for module in modules if module.file]
    packages = {top_package(module.name) for module in modules}
    if with_siblings:
        for root in {module.root for module in modules if not module.installed}:
            packages.update(_in_root(root))
    return [module for package in sorted(packages) for module in modules_in(index, package)]


def modules_in(index: SourceIndex, package: str) -> list[Source]:
    """List the modules with source in a package, at any depth. A plain module gives itself."""
    if package not in index.finder.packages:
        index.finder.packages[package] = list(_list_modules(index, package))
    return index.finder.packages[package]


def _list_modules(index: SourceIndex, package: str) -> Iterator[Source]:
    try:
        source = index.find(package)
        if source is None:
            return
        if source.file and not source.folders:
            yield source
        for folder, root in source.folders:
            yield from _in_folder(index, package, folder, root)
    except SourceError:
        # A package whose `__init__` cannot be read cannot be imported, so nothing in it runs.
        return


def _in_folder(index: SourceIndex, package: str, folder: Path, root: Path) -> Iterator[Source]:
    listed = files.find_files(folder, "**/*.py")
    paths = {str(file) for file in listed}
    depth = len(folder.parts)
    for file in listed:
        *subpackages, last = file.parts[depth:]
        parent = ".".join((package, *subpackages))
        name = f"{parent}.{last.removesuffix('.py')}"
        is_hidden_by_package = f"{str(file).removesuffix('.py')}/__init__.py" in paths
        if last == "__init__.py":
            module = index.find(parent)
        elif not is_hidden_by_package and _only_folder(index, parent) == file.parent:
            module = index.finder.known(name, root, file)
        else:
            module = index.find(name)
        if module and module.file == file:
            yield module


def _only_folder(index: SourceIndex, package: str) -> Path | None:
    folders = [folder for folder, _ in index.finder.folders_of(package)]
    return folders[0] if len(folders) == 1 else None


def _in_root(root: Path) -> Iterator[str]:
    """Its modules and regular packages. Other folders hold data, scripts and outputs."""
    for pattern in ("*.py", "*/__init__.py"):
        for file in files.find_files(root, pattern):
            name = file.relative_to(root).parts[0].removesuffix(".py")
            if not name.startswith("test"):
                yield name
