"""A hash of what code means: blind to comments, docstrings and formatting, and the same on every Python.

Locks hold these hashes, so a change to what is hashed needs a new lock format.
"""

from __future__ import annotations

import ast
import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_SPELLING_ONLY = {"ctx", "kind", "simple", "type_comment"}


def fingerprint(statements: Sequence[ast.AST]) -> str:
    """The name of a definition is left out, so that it is recognised after a rename."""
    digest = hashlib.sha256()
    pending: list[Any] = [*reversed(statements)]
    # With a stack, since a long chain of `elif` or `+` is deeper than recursion allows.
    while pending:
        item = pending.pop()
        if isinstance(item, ast.AST):
            unnamed = isinstance(item, _DEFINITIONS) and item in statements
            pending += reversed([*_parts(item, unnamed), ")"])
        else:
            digest.update(f"{item} ".encode("ascii"))
    return digest.hexdigest()


def _parts(node: ast.AST, unnamed: bool) -> Iterator[Any]:
    """Tokens and child nodes. An empty field is left out, since newer Pythons add such fields."""
    if isinstance(node, ast.JoinedStr):
        pieces = _pieces(node)
        if any(isinstance(each, ast.FormattedValue) for each in pieces):
            yield from ("JoinedStr(", *pieces)
            return
        node = pieces[0] if pieces else ast.Constant("")
    yield f"{type(node).__name__}("
    if isinstance(node, ast.Constant | ast.MatchSingleton):
        yield _token(node.value)
        return
    for name, value in sorted(ast.iter_fields(node)):
        if name == "body" and isinstance(node, _DEFINITIONS):
            value = [each for each in value if not _does_nothing(each)]
        if name not in _SPELLING_ONLY and value not in (None, []) and not (unnamed and name == "name"):
            items = value if isinstance(value, list) else [value]
            yield f"{name}="
            yield from (each if isinstance(each, ast.AST) else _token(each) for each in items)


def _does_nothing(statement: ast.stmt) -> bool:
    text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return text or isinstance(statement, ast.Pass)


def _pieces(node: ast.JoinedStr) -> list[ast.expr]:
    """Python 3.12 splits the text of an f-string differently, and leaves empty pieces."""
    pieces: list[ast.expr] = []
    for piece in node.values:
        if not isinstance(piece, ast.Constant):
            pieces.append(piece)
        elif pieces and isinstance(last := pieces[-1], ast.Constant):
            pieces[-1] = ast.Constant(str(last.value) + str(piece.value))
        elif piece.value:
            pieces.append(piece)
    return pieces


def _token(value: Any) -> str:
    return hex(value) if type(value) is int else ascii(value)
