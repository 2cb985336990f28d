"""Put the values of a variant's `assume` into a condition, for the applier."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from typing import Any

from .places import locate


def with_assumptions(tree: ast.expr, imports: Mapping[str, str], assume: Mapping[str, object]) -> ast.expr:
    """Return a condition in which each assumed name and call is a constant."""
    changed: ast.expr = _Assumer(imports, dict(_entries(assume))).visit(tree)
    return changed


def _entries(assume: Mapping[str, object], prefix: str = "") -> Iterator[tuple[tuple[str, str], Any]]:
    """Yield each entry under its dotted name and its arguments, which are empty for a bare name."""
    for key, value in assume.items():
        if isinstance(value, Mapping) and value:
            yield from _entries(value, f"{prefix}{key}.")
            continue
        name, bracket, rest = f"{prefix}{key}".partition("(")
        arguments = ""
        if bracket:
            arguments = _arguments(ast.parse(f"call({rest}", mode="eval").body)
        yield (name.strip().replace(":", "."), arguments), value


def _arguments(call: ast.AST) -> str:
    return ast.unparse(call).partition("(")[2]


class _Assumer(ast.NodeTransformer):
    def __init__(self, imports: Mapping[str, str], values: Mapping[tuple[str, str], Any]) -> None:
        self._imports = imports
        self._values = values

    def visit(self, node: ast.AST) -> Any:
        """Replace a node that an entry decides, or else look inside it."""
        named = node.func if isinstance(node, ast.Call) else node
        first, *rest = parts = ast.unparse(named).split(".")
        if first in self._imports and all(part.isidentifier() for part in parts):
            name = ".".join((self._imports[first], *rest))
            for arguments in (_arguments(node), ""):
                for key, value in self._values.items():
                    if key[1] == arguments and _is_same(key[0], name):
                        return ast.Constant(value)
        return self.generic_visit(node)


def _is_same(key: str, name: str) -> bool:
    """Say whether two names lead to one definition. What is assumed need not be installed."""
    if key == name:
        return True
    if key.rpartition(".")[2] != name.rpartition(".")[2]:
        return False
    try:
        return locate(key) == locate(name)
    except Exception:  # noqa: BLE001 - importing runs the user's code
        return False
