"""A parsed Python file: the text of its expressions, and what its names are bound to."""

from __future__ import annotations

import ast
import importlib.util
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .. import files
from ..errors import InputError, Problem

Function = ast.FunctionDef | ast.AsyncFunctionDef
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


@dataclass(frozen=True)
class Imported:
    """The dotted name that an import binds, with its number of leading dots."""

    parts: tuple[str, ...]
    level: int = 0


@dataclass(frozen=True)
class Binding:
    """A statement that sets a name, or adds to the list that it holds."""

    value: ast.expr | Imported
    line: int
    replaces_until: int
    """The last line that cannot be reached without this assignment; 0 for an addition."""


class Source:
    def __init__(self, path: Path, data: bytes) -> None:
        """Raises `InputError` with one problem if the file does not parse."""
        self.path = path
        self._scopes: dict[Function | None, dict[str, list[Binding]]] = {}
        try:
            # Python's own rule honours a coding line, and knows no UTF-16.
            wide = b"\0" in data[:4]
            self.text = files.decode(data, path.name) if wide else importlib.util.decode_source(data)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self.tree = ast.parse(self.text)
        except SyntaxError as error:
            raise InputError(Problem(error.msg, line=error.lineno)) from None
        except (ValueError, LookupError) as error:
            raise InputError(str(error)) from None
        except (RecursionError, MemoryError):
            raise InputError("it is nested too deeply for Python's parser") from None

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def segment(self, node: ast.expr) -> str:
        """`ast.get_source_segment`, which splits the whole file anew on each call."""
        lines = [line.encode() for line in self.lines[node.lineno - 1 : node.end_lineno]]
        lines[-1] = lines[-1][: node.end_col_offset]
        lines[0] = lines[0][node.col_offset :]
        return b"\n".join(lines).decode()

    def text_of(self, node: ast.expr) -> str:
        """A string's value, with `{expr}` for each field of an f-string; else the source, on one line."""
        text = template(node)
        return re.sub(r"\s*\n\s*", " ", self.segment(node)) if text is None else text

    def bindings(self, scope: Function | None) -> dict[str, list[Binding]]:
        """The names that a function binds, or the module for `None`, each in source order."""
        if scope not in self._scopes:
            found: dict[str, list[Binding]] = {}
            for name, binding in _block_bindings((scope or self.tree).body):
                found.setdefault(name, []).append(binding)
            self._scopes[scope] = {name: sorted(each, key=lambda b: b.line) for name, each in found.items()}
        return self._scopes[scope]


def template(node: ast.expr, *, fields: bool = True) -> str | None:
    """The text of string literals, joined or added; without `fields`, only if nothing in it is computed."""
    if isinstance(node, ast.Constant):
        return node.value if isinstance(node.value, str) else None
    if isinstance(node, ast.FormattedValue):
        return f"{{{ast.unparse(node.value)}}}" if fields else None
    if isinstance(node, ast.JoinedStr):
        operands = node.values
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        operands = [node.left, node.right]
    else:
        return None
    parts = [template(operand, fields=fields) for operand in operands]
    return None if None in parts else "".join(filter(None, parts))


def dotted_parts(node: ast.expr) -> tuple[str, ...] | None:
    """`("a", "b")` for `a.b`."""
    if isinstance(node, ast.Name):
        return (node.id,)
    if isinstance(node, ast.Attribute) and (owner := dotted_parts(node.value)):
        return (*owner, node.attr)
    return None


def parameters(function: Function) -> set[str]:
    return {each.arg for each in ast.iter_child_nodes(function.args) if isinstance(each, ast.arg)}


def _block_bindings(block: list[ast.stmt]) -> Iterator[tuple[str, Binding]]:
    for statement in block:
        if isinstance(statement, Function | ast.ClassDef):
            continue
        if hasattr(statement, "body") or hasattr(statement, "cases"):
            for field in _BLOCKS:
                yield from _block_bindings(getattr(statement, field, []))
        else:
            for name, value, replaces in _statement_bindings(statement):
                yield name, Binding(value, statement.lineno, (block[-1].end_lineno or 0) if replaces else 0)


def _statement_bindings(statement: ast.stmt) -> Iterator[tuple[str, ast.expr | Imported, bool]]:
    match statement:
        case ast.Import(names=names):
            for alias in names:
                parts = tuple(alias.name.split("."))
                yield alias.asname or parts[0], Imported(parts if alias.asname else parts[:1]), True
        case ast.ImportFrom(module=module, names=names, level=level):
            package = module.split(".") if module else []
            for alias in names:
                yield alias.asname or alias.name, Imported((*package, alias.name), level), True
        case ast.Assign(targets=targets, value=value):
            yield from ((target.id, value, True) for target in targets if isinstance(target, ast.Name))
        case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
            yield name, value, True
        case ast.AugAssign(target=ast.Name(id=name), value=value):
            yield name, value, False
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(id=name), "extend"), [value])):
            yield name, value, False
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(id=name), "append" | "insert"), [*_, item])):
            yield name, ast.List([item], ast.Load()), False
