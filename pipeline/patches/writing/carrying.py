"""The files that the overlay adds, so that it needs nothing of torchkiln at run time."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from pathlib import Path

from ... import files
from ...files.project import PACKAGE_DIR
from ...pysource.bindings import all_statements, imported_module
from ...pysource.index import SourceIndex
from ...pysource.source import Source, with_parents
from ..baked import BakedFile

SHIPPED = PACKAGE_DIR / "models"
_RUNTIME = Path(__file__).parents[1] / "runtime"


def runtime_files(index: SourceIndex, package: str, root: Path) -> Iterator[BakedFile]:
    for file in files.find_files(_RUNTIME, "*.py"):
        path = f"{package.replace('.', '/')}/{file.name}"
        present = index.finder.content(root / path)
        old, new = files.read_bytes(present) if present else None, files.read_bytes(file)
        if old != new:
            yield BakedFile(path, root, old, new)


def shipped_modules(index: SourceIndex, needed: Iterable[Source]) -> list[Source]:
    """Those of `needed` that come with torchkiln, and all that they import from there."""
    found: dict[Source, None] = {}
    pending = [each.name for each in needed if each.root == SHIPPED]
    while pending:
        for source in map(index.find, with_parents(pending.pop())):
            if source and source.root == SHIPPED and source.file and source not in found:
                found[source] = None
                pending += _imported(source)
    return list(found)


def _imported(source: Source) -> Iterator[str]:
    for node in all_statements(source.tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{imported_module(node, source.package)}.{alias.name}" for alias in node.names)
