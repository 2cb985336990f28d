"""Write a patch's own source, with its comments, under the target's name and indentation."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence

import libcst as cst

from .bindings import Function, all_statements, position
from .edits import last_line
from .source import NotInlined, Source


def transplant(
    source: Source,
    function: Function,
    *,
    name: str,
    prologue: Sequence[str],
    respelt: Mapping[ast.expr, str],
    decorator: str | None,
    indent: str,
    unit: str,
) -> list[str]:
    """`prologue` goes first in the body. The `def` is indented by `indent`, and each block by `unit` more."""
    first = function.lineno
    while first > 1 and _is_own_comment(source, function, first - 1):
        first -= 1
    lines = source.lines[first - 1 : last_line(source.lines, function)]
    for node in sorted(respelt, key=position, reverse=True):
        start, end = node.lineno - first, (node.end_lineno or node.lineno) - first
        before, after = lines[start].encode()[: node.col_offset], lines[end].encode()[node.end_col_offset :]
        lines[start : end + 1] = [before.decode() + respelt[node] + after.decode()]
    try:
        module = cst.parse_module("".join(line.rstrip("\r\n") + "\n" for line in lines))
    except (cst.ParserSyntaxError, cst.CSTValidationError, RecursionError):
        raise NotInlined("libcst cannot parse it") from None
    if any(isinstance(each, ast.ImportFrom) and each.level for each in all_statements(function)):
        module = module.visit(_AbsoluteImports(source.package))
    old = cst.ensure_type(module.body[0], cst.FunctionDef)
    new = old.with_changes(
        name=cst.Name(name),
        body=_with_prologue(old, prologue),
        decorators=[cst.Decorator(cst.Name(decorator))] if decorator else [],
        leading_lines=module.header,
    )
    # A block around it gives the indentation, which libcst keeps out of multi-line strings.
    block = cst.If(cst.Name("True"), cst.IndentedBlock([new], indent=indent)) if indent else new
    text = cst.Module([block], default_indent=unit).code
    return text.removesuffix("\n").split("\n")[bool(indent) :]


def _is_own_comment(source: Source, function: Function, number: int) -> bool:
    """A comment that touches the `def`, unless it is the file's own header."""
    body = source.tree.body
    previous = body[: body.index(function)][-1:]
    line = source.lines[number - 1]
    header = number <= 2 and (line.startswith("#!") or "coding" in line)
    return line.startswith("#") and not header and number > (previous[0].end_lineno or 0 if previous else 0)


def _with_prologue(function: cst.FunctionDef, prologue: Sequence[str]) -> cst.BaseSuite:
    block = function.body
    if not prologue:
        return block
    if isinstance(block, cst.SimpleStatementSuite):
        line = cst.SimpleStatementLine(block.body, trailing_whitespace=block.trailing_whitespace)
        block = cst.IndentedBlock([line])
    body = list(block.body)
    first = body[0]
    if isinstance(first, cst.SimpleStatementLine) and len(first.body) > 1:
        head = first.body[0].with_changes(semicolon=cst.MaybeSentinel.DEFAULT)
        rest = first.with_changes(body=first.body[1:], leading_lines=[])
        body[:1] = [cst.SimpleStatementLine([head], leading_lines=first.leading_lines), rest]
    start = 0 if function.get_docstring() is None else 1
    body[start:start] = map(cst.parse_statement, prologue)
    return block.with_changes(body=body)


class _AbsoluteImports(cst.CSTTransformer):
    def __init__(self, package: str) -> None:
        self.package = package

    def leave_ImportFrom(self, original_node: cst.ImportFrom, updated_node: cst.ImportFrom) -> cst.ImportFrom:
        if not updated_node.relative:
            return updated_node
        base = self.package.rsplit(".", len(updated_node.relative) - 1)[0]
        below = cst.Module([]).code_for_node(updated_node.module) if updated_node.module else ""
        space = cst.SimpleWhitespace(" ")
        return updated_node.with_changes(
            module=cst.parse_expression(f"{base}.{below}".strip(".")),
            relative=[],
            whitespace_after_from=space,
            whitespace_before_import=space,
        )
