"""The files around a patch set that may register its patches or subclass its targets."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from .. import files
from .index import SourceIndex
from .source import Source, Unbakeable, top_package


def packages_of(index: SourceIndex, modules: Iterable[Source], *, with_siblings: bool) -> list[Source]:
    """Every module in the top-level packages of `modules`, and perhaps in the rest of their import roots."""
    modules = [each for each in modules if each.file]
    names = {top_package(each.name) for each in modules}
    if with_siblings:
        names |= {
            name for root in {each.root for each in modules if not each.installed} for name in _in_root(root)
        }
    return [module for name in sorted(names) for module in modules_in(index, name)]


def modules_in(index: SourceIndex, package: str) -> list[Source]:
    if package not in index.finder.packages:
        index.finder.packages[package] = list(_list_modules(index, package))
    return index.finder.packages[package]


def _list_modules(index: SourceIndex, package: str) -> Iterator[Source]:
    try:
        source = index.find(package)
        if source and source.file and not source.folders:
            yield source
        for folder, root in source.folders if source else ():
            yield from _in_folder(index, package, folder, root)
    except Unbakeable:
        # A package whose `__init__` cannot be read cannot be imported, so nothing in it runs.
        return


def _in_folder(index: SourceIndex, package: str, folder: Path, root: Path) -> Iterator[Source]:
    listed = files.find_files(folder, "**/*.py")
    paths, depth = set(map(str, listed)), len(folder.parts)
    for file in listed:
        *folders, last = file.parts[depth:]
        parent, stem = ".".join((package, *folders)), last.removesuffix(".py")
        if stem == "__init__":
            module = index.find(parent)
        elif f"{str(file)[:-3]}/__init__.py" in paths or len(index.finder.folders_of(parent)) != 1:
            module = index.find(f"{parent}.{stem}")
        else:
            ((home, _),) = index.finder.folders_of(parent)
            module = index.finder.known(f"{parent}.{stem}", root, file) if home == file.parent else None
        if module and module.file == file:
            yield module


def _in_root(root: Path) -> Iterator[str]:
    """Its modules and regular packages. Other folders hold data, scripts and outputs."""
    for pattern in ("*.py", "*/__init__.py"):
        names = (
            file.relative_to(root).parts[0].removesuffix(".py") for file in files.find_files(root, pattern)
        )
        yield from (name for name in names if not name.startswith("test"))
