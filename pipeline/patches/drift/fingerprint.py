"""A hash of what code means: blind to comments, docstrings and formatting, and the same on every Python.

Locks hold these hashes, so a change to what is hashed needs a new lock format.
"""

from __future__ import annotations

import ast
import hashlib
from collections.abc import Iterator, Sequence

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_SPELLING_ONLY = {"ctx", "kind", "simple", "type_comment"}


def fingerprint(statements: Sequence[ast.AST]) -> str:
    """Hash some statements. A definition's own name is left out, so that it is recognised after a rename."""
    digest = hashlib.sha256()
    pending: list[ast.AST | str] = [*reversed(statements)]
    # With a stack, since a long chain of `elif` or `+` is deeper than recursion allows.
    while pending:
        item = pending.pop()
        if isinstance(item, ast.AST):
            unnamed = isinstance(item, _DEFINITIONS) and item in statements
            pending += reversed([*_parts(item, unnamed), ")"])
        else:
            digest.update(f"{item} ".encode("ascii"))
    return digest.hexdigest()


def _parts(node: ast.AST, unnamed: bool) -> Iterator[ast.AST | str]:
    """Yield a node's tokens and children. An empty field is left out, since newer Pythons add such fields."""
    if isinstance(node, ast.JoinedStr):
        pieces = _pieces(node)
        if any(isinstance(piece, ast.FormattedValue) for piece in pieces):
            yield "JoinedStr("
            yield from pieces
            return
        node = pieces[0] if pieces else ast.Constant("")
    yield f"{type(node).__name__}("
    if isinstance(node, ast.Constant | ast.MatchSingleton):
        yield _token(node.value)
        return
    for name, value in sorted(ast.iter_fields(node)):
        if name == "body" and isinstance(node, _DEFINITIONS):
            value = [statement for statement in value if not _does_nothing(statement)]
        if name in _SPELLING_ONLY or value in (None, []) or (unnamed and name == "name"):
            continue
        yield f"{name}="
        yield from _children(value)


def _children(value: object) -> Iterator[ast.AST | str]:
    if isinstance(value, list):
        for item in value:
            yield from _children(item)
    elif isinstance(value, ast.AST):
        yield value
    else:
        yield _token(value)


def _does_nothing(statement: ast.stmt) -> bool:
    text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return text or isinstance(statement, ast.Pass)


def _pieces(node: ast.JoinedStr) -> list[ast.expr]:
    """Join the text of an f-string, which Python 3.12 splits differently, leaving empty pieces."""
    pieces: list[ast.expr] = []
    for piece in node.values:
        if not isinstance(piece, ast.Constant):
            pieces.append(piece)
        elif pieces and isinstance(last := pieces[-1], ast.Constant):
            pieces[-1] = ast.Constant(str(last.value) + str(piece.value))
        elif piece.value:
            pieces.append(piece)
    return pieces


def _token(value: object) -> str:
    # Python refuses to write a very long number in decimal.
    if type(value) is int:
        return hex(value)
    return ascii(value)
