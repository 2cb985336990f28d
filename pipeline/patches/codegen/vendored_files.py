"""The files that the overlay adds, so that it needs nothing of torchkiln at run time."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from pathlib import Path

from ... import files
from ...files.project import PACKAGE_DIR
from ...pysource.bindings import all_statements
from ...pysource.importtime import loaded_modules
from ...pysource.index import SourceIndex
from ...pysource.source import Source, with_parents
from ..results import BakedFile

SHIPPED = PACKAGE_DIR / "models"
"""The import root of the patch modules that come with torchkiln."""

_RUNTIME = Path(__file__).parents[1] / "runtime"


def runtime_files(index: SourceIndex, package: str, root: Path) -> Iterator[BakedFile]:
    """Yield the files of the run-time support as `package`, but for those that `root` has already."""
    for file in files.find_files(_RUNTIME, "*.py"):
        path = f"{package.replace('.', '/')}/{file.name}"
        present = index.finder.content(root / path)
        old = files.read_bytes(present) if present else None
        new = files.read_bytes(file)
        if old != new:
            yield BakedFile(path, root, old, new)


def shipped_modules(index: SourceIndex, needed: Iterable[Source]) -> list[Source]:
    """Return those of `needed` that come with torchkiln, and all that they import from there."""
    shipped: list[Source] = []
    pending = [name for source in needed if source.root == SHIPPED for name in with_parents(source.name)]
    while pending:
        source = index.find(pending.pop())
        if source is None or source.root != SHIPPED or source.file is None or source in shipped:
            continue
        shipped.append(source)
        for statement in all_statements(source.tree):
            if isinstance(statement, ast.Import | ast.ImportFrom):
                pending += loaded_modules(statement, source.package)
    return shipped
