"""Find where a target is defined, from the objects of the running process. The baker is not asked."""

from __future__ import annotations

import ast
import functools
import importlib.util
import sys
from types import ModuleType
from typing import NamedTuple

from ..targets import target_path
from .members import MISSING


class Place(NamedTuple):
    """A global, a member of a class, or an entry of a table."""

    module: str
    path: tuple[str, ...]
    keys: tuple[object, ...] = ()
    local: bool = False
    """Whether it is one importer's name for something that is defined elsewhere."""

    @property
    def name(self) -> str:
        """Its dotted name, with the subscripts of an entry."""
        return ".".join((self.module, *self.path)) + "".join(f"[{key!r}]" for key in self.keys)


def locate(target: str, *, local: bool = False) -> Place:
    """Import a target, and follow its first name to the module that defines it."""
    module, (first, *rest), keys = target_path(target)
    home, name = home_of(module, first)
    if local and (home is not module or _imports_of(module, first)):
        return Place(module.__name__, (first,), local=True)
    return Place(home.__name__, (name, *rest), keys)


def home_of(module: ModuleType, name: str) -> tuple[ModuleType, str]:
    """Return the first module with Python source to hold a global, and the name that it has there."""
    value = getattr(module, name, MISSING)
    visited = []
    while value is not MISSING and (module, name) not in visited:
        visited.append((module, name))
        # A lazy package imports nothing by statement, but the object knows its module.
        candidates = [*_imports_of(module, name), (str(getattr(value, "__module__", "")), name)]
        for source_name, attribute in candidates:
            source = sys.modules.get(source_name)
            if source and _has_source(source) and vars(source).get(attribute, MISSING) is value:
                if (source, attribute) not in visited:
                    module, name = source, attribute
                break
    return module, name


def _has_source(module: ModuleType) -> bool:
    return str(vars(module).get("__file__")).endswith(".py")


def _imports_of(module: ModuleType, name: str) -> list[tuple[str, str]]:
    """List the modules and attributes from which a statement of the module may take the name, last first."""
    found = []
    for source, alias in _from_imports(module):
        if alias.name == "*":
            found.append((source, name))
        elif (alias.asname or alias.name) == name:
            found.append((source, alias.name))
    return found[::-1]


@functools.cache
def _from_imports(module: ModuleType) -> list[tuple[str, ast.alias]]:
    if not _has_source(module):
        return []
    with open(vars(module)["__file__"], "rb") as stream:
        pending: list[ast.AST] = [ast.parse(stream.read())]
    found = []
    while pending:
        node = pending.pop()
        if isinstance(node, ast.ImportFrom) and (module.__package__ or not node.level):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), module.__package__)
            found += [(source, alias) for alias in node.names]
        elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.expr):
            pending += reversed(list(ast.iter_child_nodes(node)))
    return found
