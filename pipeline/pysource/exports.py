"""What a module offers to `import *`, and where a lazy module keeps its names."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from .bindings import Binding, all_statements, assigned_value
from .source import Source


def is_exported(source: Source, name: str) -> bool:
    """Whether a star import takes the name, if the module has it."""
    bound = source.scope.names.get("__all__")
    if not bound:
        return not name.startswith("_")
    values = [getattr(each.node, "value", None) for each in bound]
    if any(name in _strings(value) for value in values):
        return True
    # A list that is computed or extended may hold any public name.
    computed = b"__all__." in source.data or not all(
        isinstance(each, ast.List | ast.Tuple) for each in values
    )
    return computed and (
        not name.startswith("_") or f"'{name}'" in source.data.decode("latin-1").replace('"', "'")
    )


def lazy_homes(source: Source, name: str) -> Iterator[str]:
    """The modules that a table such as transformers' `_import_structure` gives for a name."""
    for key, value in _table_entries(source):
        for names, home in ((value, key), (key, value)):
            if name in _strings(names) and isinstance(home, ast.Constant) and isinstance(home.value, str):
                yield f"{source.package}.{home.value.lstrip('.')}"
                yield home.value


def likeliest_first(stars: list[Binding], name: str) -> list[Binding]:
    """`LlamaModel` is probably in `llama`. Lazy names are unique, so the order only saves time."""

    def likeness(star: Binding) -> int:
        last = star.module.rpartition(".")[2].replace("_", "")
        return len(last) if last in name.lower() else 0

    return sorted(stars, key=likeness, reverse=True)


def _table_entries(source: Source) -> Iterator[tuple[ast.expr | None, ast.expr]]:
    for node in all_statements(source.tree):
        if isinstance(table := assigned_value(node), ast.Dict):
            yield from zip(table.keys, table.values, strict=True)
        match node:
            case ast.Assign(targets=[ast.Subscript(slice=key)], value=value):
                yield key, value
            case ast.Expr(ast.Call(ast.Attribute(ast.Subscript(slice=key), "extend" | "append"), [value])):
                yield key, value


def _strings(node: ast.AST | None) -> list[object]:
    items = node.elts if isinstance(node, ast.List | ast.Tuple | ast.Set) else [node]
    return [each.value for each in items if isinstance(each, ast.Constant)]
