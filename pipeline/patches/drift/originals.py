"""Find the code that a target stands for, and where it has gone."""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Iterator

from ... import files
from ...pysource.bindings import Scope
from ...pysource.definition import Definition
from ...pysource.index import SourceIndex
from ...pysource.source import Unbakeable, top_package
from .fingerprint import fingerprint
from .lock import Original


def original_of(index: SourceIndex, target: str) -> Original | None:
    """`None` if the source does not define it."""
    try:
        found = index.resolve(target)
        chain = [each.holder or each for each in index.aliases(found.holder or found)]
        parts = [(each.source, node) for each in chain for node in _statements(index, each)]
        lines = [
            line for source, node in parts for line in source.lines[_first_line(node) - 1 : node.end_lineno]
        ]
    except Unbakeable:
        return None
    if not parts:
        return None
    return Original(
        module=chain[0].module,
        name=chain[0].qualname,
        fingerprint=fingerprint([node for _, node in parts]),
        source=[line.rstrip() for line in lines],
    )


def is_unreadable(index: SourceIndex, module: str) -> bool:
    """What is in a file that cannot be parsed has not vanished. Planning reports that file."""
    try:
        if source := index.find(module):
            index.global_name(source, "__name__")
    except Unbakeable:
        return True
    return False


def _first_line(node: ast.stmt) -> int:
    return min([node.lineno, *(each.lineno for each in getattr(node, "decorator_list", ()))])


def _statements(index: SourceIndex, found: Definition) -> list[ast.stmt]:
    """All that bind it: each branch of an `if`, a setter, or the `def` before `f = decorate(f)`."""
    if found.node is None:
        return []
    scope = _scope(index.walk(Definition(found.source, (), "module"), found.path[:-1]))
    bindings = scope.names.get(found.path[-1], []) if scope else []
    return list(dict.fromkeys([*(each.node for each in bindings if each.kind != "import"), found.node]))


def _scope(owner: Definition | None) -> Scope | None:
    if owner is not None and isinstance(owner.node, ast.ClassDef):
        return Scope(owner.node.body, owner.source.package)
    return owner.source.scope if owner is not None and owner.kind == "module" else None


def find_elsewhere(index: SourceIndex, old: Original) -> Original | None:
    """The same code under another name beside it, or the same name in another module of its package."""
    renamed = [
        each for each in _originals(index, _neighbours(index, old)) if each.fingerprint == old.fingerprint
    ]
    if len(renamed) == 1:
        return renamed[0]
    namesakes = _originals(index, _namesakes(index, old))
    same = [each for each in namesakes if each.fingerprint == old.fingerprint]
    # Where several would fit, as with the copies in each of transformers' models, naming one is a guess.
    return next((each[0] for each in (same, namesakes) if len(each) == 1), None)


def _originals(index: SourceIndex, names: Iterator[str]) -> list[Original]:
    found = filter(None, (original_of(index, name) for name in names))
    return list({each.place: each for each in found}.values())


def _neighbours(index: SourceIndex, old: Original) -> Iterator[str]:
    """The names in its own module or class, and its own name in the module's other classes."""
    *outer, name = old.name.split(".")
    with contextlib.suppress(Unbakeable):
        if source := index.find(old.module):
            scope = _scope(index.walk(Definition(source, (), "module"), outer))
            for each, bindings in scope.names.items() if scope else ():
                if bindings[-1].kind in ("function", "class"):
                    yield ".".join([old.module, *outer, each])
            for each, bindings in source.scope.names.items() if outer and not scope else ():
                if bindings[-1].kind == "class":
                    yield f"{old.module}.{each}.{name}"


def _namesakes(index: SourceIndex, old: Original) -> Iterator[str]:
    first = old.name.partition(".")[0].encode()
    definition = re.compile(rb"^(?:async +def|def|class) +" + re.escape(first) + rb"\b", re.MULTILINE)
    package = top_package(old.module)
    with contextlib.suppress(Unbakeable):
        for folder, _ in index.finder.folders_of(package):
            for path in files.find_files(folder, "**/*.py"):
                if first in (data := files.read_bytes(path)) and definition.search(data):
                    parts = path.relative_to(folder).with_suffix("").parts
                    yield ".".join([package, *(each for each in parts if each != "__init__"), old.name])
