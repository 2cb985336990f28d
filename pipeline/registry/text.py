"""The text that the registry holds for an argument of a call."""

from __future__ import annotations

import ast
import re

from ..pysource.source import Source


def argument_text(node: ast.expr, source: Source) -> str:
    """Give a string's value, with `{expr}` for each field of an f-string; else the source, on one line."""
    text = template(node)
    if text is None:
        return re.sub(r"\s*\n\s*", " ", source.segment(node))
    return text


def template(node: ast.expr, *, fields: bool = True) -> str | None:
    """Give the text of string literals, joined or added. Without `fields`, nothing in it may be computed."""
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.FormattedValue(value=value) if fields:
            return f"{{{ast.unparse(value)}}}"
        case ast.JoinedStr(values=operands):
            return _joined(operands, fields)
        case ast.BinOp(left, ast.Add(), right):
            return _joined([left, right], fields)
    return None


def _joined(operands: list[ast.expr], fields: bool) -> str | None:
    text = ""
    for operand in operands:
        part = template(operand, fields=fields)
        if part is None:
            return None
        text += part
    return text
