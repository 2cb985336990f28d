"""Find the code that a target stands for, and where it has gone."""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Iterator

from ... import files
from ...formats.lock import LockedOriginal
from ...pysource.bindings import Scope
from ...pysource.definition import Definition, TableEntry
from ...pysource.imported_names import exposed_name, local_name
from ...pysource.index import SourceIndex
from ...pysource.source import SourceError, top_package
from ...pysource.tables import FOREIGN_TABLE, find_entry
from ..patch import split_target
from .fingerprint import fingerprint


def original_of(index: SourceIndex, target: str) -> LockedOriginal | None:
    """Find the statements that define a target and what it is an alias of, or `None` if there are none."""
    statements = []
    lines = []
    try:
        found = _resolve(index, target)
        chain = [alias.holder or alias for alias in index.aliases(found.holder or found)]
        for definition in chain:
            for statement in _statements(index, definition):
                statements.append(statement)
                lines += definition.source.lines[_first_line(statement) - 1 : statement.end_lineno]
        if not statements and found.after:
            # No source shows it, so the statement that brings it in stands for it.
            statements = [found.after]
            lines = found.source.lines[_first_line(found.after) - 1 : found.after.end_lineno]
    except SourceError:
        return None
    if not statements:
        return None
    return LockedOriginal(
        module=chain[0].module,
        name=chain[0].qualname.removeprefix(FOREIGN_TABLE),
        fingerprint=fingerprint(statements),
        source=[line.rstrip() for line in lines],
    )


def _resolve(index: SourceIndex, target: str) -> Definition:
    """An importer's name stands for the code that it imports, whether its patch is `local` or not."""
    name, keys = split_target(target)
    if keys:
        return find_entry(index, name, keys)
    found = index.resolve(target)
    if found.kind != "opaque" or not found.via:
        return found
    module, (name,) = found.via[-1]
    source = index.find(module)
    if exposed := exposed_name(index, found):
        return exposed
    return local_name(index, source, name, found) if source else found


def is_unreadable(index: SourceIndex, module: str) -> bool:
    """Say whether a module is there, but cannot be parsed."""
    try:
        if source := index.find(module):
            index.global_name(source, "__name__")
    except SourceError:
        return True
    return False


def _first_line(node: ast.stmt) -> int:
    decorators = getattr(node, "decorator_list", ())
    return min([node.lineno, *(decorator.lineno for decorator in decorators)])


def _statements(index: SourceIndex, found: Definition) -> list[ast.stmt]:
    """List all that bind a name: each branch of an `if`, a setter, or the `def` before `f = decorate(f)`."""
    if found.node is None:
        return []
    if isinstance(found, TableEntry):
        return [found.node]
    statements = []
    if scope := _scope(index.walk(Definition(found.source, (), "module"), found.path[:-1])):
        bindings = scope.names.get(found.path[-1], [])
        statements = [binding.node for binding in bindings if binding.kind != "import"]
    return list(dict.fromkeys([*statements, found.node]))


def _scope(owner: Definition | None) -> Scope | None:
    if owner is None:
        return None
    if isinstance(owner.node, ast.ClassDef):
        return Scope(owner.node.body, owner.source.package)
    if owner.kind == "module":
        return owner.source.scope
    return None


def find_elsewhere(index: SourceIndex, old: LockedOriginal) -> LockedOriginal | None:
    """Look for the same code under another name beside it, or the same name elsewhere in its package.

    Where several would fit, as with the copies in each of transformers' models, naming one is a guess.
    """
    if "[" in old.name:
        # Another key is another entry, whatever it holds.
        return None
    neighbours = _originals(index, _neighbours(index, old))
    renamed = [original for original in neighbours if original.fingerprint == old.fingerprint]
    if len(renamed) == 1:
        return renamed[0]
    namesakes = _originals(index, _namesakes(index, old))
    unchanged = [original for original in namesakes if original.fingerprint == old.fingerprint]
    for candidates in (unchanged, namesakes):
        if len(candidates) == 1:
            return candidates[0]
    return None


def _originals(index: SourceIndex, names: Iterator[str]) -> list[LockedOriginal]:
    by_place = {}
    for name in names:
        if original := original_of(index, name):
            by_place[original.place] = original
    return list(by_place.values())


def _neighbours(index: SourceIndex, old: LockedOriginal) -> Iterator[str]:
    """Yield the names in its own module or class. If its class is gone, its own name in each other class."""
    *outer, own_name = old.name.split(".")
    with contextlib.suppress(SourceError):
        source = index.find(old.module)
        if source is None:
            return
        if scope := _scope(index.walk(Definition(source, (), "module"), outer)):
            for name, bindings in scope.names.items():
                if bindings[-1].kind in ("function", "class"):
                    yield ".".join([old.module, *outer, name])
        elif outer:
            for name, bindings in source.scope.names.items():
                if bindings[-1].kind == "class":
                    yield f"{old.module}.{name}.{own_name}"


def _namesakes(index: SourceIndex, old: LockedOriginal) -> Iterator[str]:
    """Yield its name in each module of its package that seems to define it."""
    first = old.name.partition(".")[0].encode()
    definition = re.compile(rb"^(?:async +def|def|class) +" + re.escape(first) + rb"\b", re.MULTILINE)
    package = top_package(old.module)
    with contextlib.suppress(SourceError):
        for folder, _ in index.finder.folders_of(package):
            for path in files.find_files(folder, "**/*.py"):
                data = files.read_bytes(path)
                if first in data and definition.search(data):
                    parts = path.relative_to(folder).with_suffix("").parts
                    yield ".".join([package, *(part for part in parts if part != "__init__"), old.name])
