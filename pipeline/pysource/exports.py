"""What a module offers to `import *`, and where a lazy module keeps its names."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from .bindings import Binding, all_statements, assigned_value
from .source import Source

_STAR_IMPORT = re.compile(rb"import[\s\\]*\*")


def is_exported(source: Source, name: str) -> bool:
    """Say whether a star import takes the name, if the module has it."""
    # A package may star-import hundreds of files, and most need no parsing.
    if source.file and name.encode() not in source.data and not _STAR_IMPORT.search(source.data):
        return False
    is_public = not name.startswith("_")
    bindings = source.scope.names.get("__all__")
    if not bindings:
        return is_public
    values = [getattr(binding.node, "value", None) for binding in bindings]
    if any(name in _constants(value) for value in values):
        return True
    if b"__all__." not in source.data and all(isinstance(value, ast.List | ast.Tuple) for value in values):
        return False
    # A list that is computed or extended may hold any public name, and any that the file quotes.
    return is_public or source.mentions(f"'{name}'") or source.mentions(f'"{name}"')


def lazy_homes(source: Source, name: str) -> Iterator[str]:
    """Give the modules that a table such as transformers' `_import_structure` has for a name."""
    for key, value in _table_entries(source):
        for names, home in ((value, key), (key, value)):
            if name in _constants(names) and isinstance(home, ast.Constant) and isinstance(home.value, str):
                yield f"{source.package}.{home.value.lstrip('.')}"
                yield home.value


def likeliest_first(stars: list[Binding], name: str) -> list[Binding]:
    """Sort star imports so that `llama` comes first for `LlamaModel`.

    The names of a lazy module are unique, so the order only saves time.
    """

    def likeness(star: Binding) -> int:
        last = star.module.rpartition(".")[2].replace("_", "")
        return len(last) if last in name.lower() else 0

    return sorted(stars, key=likeness, reverse=True)


def _table_entries(source: Source) -> Iterator[tuple[ast.expr | None, ast.expr]]:
    for node in all_statements(source.tree):
        table = assigned_value(node)
        if isinstance(table, ast.Dict):
            yield from zip(table.keys, table.values, strict=True)
        match node:
            case ast.Assign(targets=[ast.Subscript(slice=key)], value=value):
                yield key, value
            case ast.Expr(ast.Call(ast.Attribute(ast.Subscript(slice=key), "extend" | "append"), [value])):
                yield key, value


def _constants(node: ast.AST | None) -> list[object]:
    """The values of a constant, or of the constants in a list, tuple or set."""
    if isinstance(node, ast.Constant):
        return [node.value]
    if isinstance(node, ast.List | ast.Tuple | ast.Set):
        return [item.value for item in node.elts if isinstance(item, ast.Constant)]
    return []
