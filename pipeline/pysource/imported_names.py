"""A module's own name for what it imports, as a definition apart from the imported one."""

from __future__ import annotations

import ast

from .bindings import STAR, is_main_guard, position
from .definition import Definition, Missing, defined_by
from .extensions import is_in_extension, starred_stubs
from .index import SourceIndex, did_you_mean
from .source import Source


def local_name(index: SourceIndex, source: Source, name: str, meant: Definition) -> Definition:
    """Make the definition of a module's global, which holds `meant`. Raises `Missing`."""
    if meant.key == (source.name, (name,)):
        return meant
    is_assumed = meant.assumed
    if meant.assumed:
        stub = _in_stubs(index, source, name)
        is_assumed = stub is None
        meant = stub or meant
    kind = meant.kind if meant.kind in ("function", "class") else "value"
    after = _last_binder(index, source, name)
    return Definition(source, (name,), kind, assumed=is_assumed, origin=meant, after=after)


def exposed_name(index: SourceIndex, compiled: Definition) -> Definition | None:
    """Find the name in the first Python module that takes a compiled definition. Raises `Missing`."""
    if len(compiled.path) != 1 or not is_in_extension(index.finder, compiled.module):
        return None
    for module, (name,) in reversed(compiled.via):
        source = index.find(module)
        if source and source.file:
            return local_name(index, source, name, compiled)
    return None


def _in_stubs(index: SourceIndex, source: Source, name: str) -> Definition | None:
    """Find a star-imported name in the `.pyi` files; `None` if it may be in a module that has none."""
    stubs = list(starred_stubs(index.finder, source))
    for stub in filter(None, stubs):
        if stub.mentions(name) and (bindings := stub.scope.names.get(name)):
            return defined_by(stub, (name,), bindings[-1])
    if not stubs or None in stubs:
        return None
    choices = [known for module in (source, *stubs) if module for known in module.scope.names]
    place = Definition(source, (name,), "missing")
    raise Missing(f"{source.name} has no attribute '{name}'", did_you_mean(name, choices), place)


def _last_binder(index: SourceIndex, source: Source, name: str) -> ast.stmt | None:
    """Find the last top-level statement that may bind a global."""
    names = source.scope.names
    statements = [binding.statement for binding in names.get(name, ())]
    if statements or not source.writes_globals:
        statements += [star.statement for star in names.get(STAR, ()) if index.exported(star.module, name)]
    if not statements:
        # A module that computes its globals, as torch does, also works on them until it ends.
        statements = [statement for statement in source.tree.body if not is_main_guard(statement)]
    return max(statements, key=position, default=None)
