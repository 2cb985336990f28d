"""Write a patch's own source, with its comments, under the target's name and indentation."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping, Sequence

from ...pysource.bindings import Function, all_statements, imported_module, position
from ...pysource.source import NotInlined, Source, parse_quietly
from .edits import first_line, indentation, last_line

_NAME = re.compile(r"((?:async\s+)?def\s+)\w+")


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
    lines, moved = _parsed(_own_text(source, function, respelt))
    if not _is_regular(lines, moved, unit):
        # Imported late: importing libcst takes longer than moving every regular function of a large set.
        from .reshaping import reshape

        lines, moved = _parsed(reshape("\n".join([*lines, ""]), unit))
    lines[moved.lineno - 1], renamed = _NAME.subn(rf"\g<1>{name}", lines[moved.lineno - 1], count=1)
    if not renamed:
        raise NotInlined("its name is not on the line of its `def`")
    start, in_strings = moved.body[0], _continued_strings(moved)
    if ast.get_docstring(moved, clean=False) is None:
        place = first_line(lines, start) - 1
        while lines[place - 1].lstrip().startswith("#") and place not in in_strings:
            place -= 1
    else:
        place = start.end_lineno or start.lineno
    inner = indent + indentation(lines[start.lineno - 1])
    lines = [
        indent + line if line and number not in in_strings else line for number, line in enumerate(lines, 1)
    ]
    lines[place:place] = [inner + line for statement in prologue for line in statement.split("\n")]
    if decorator:
        lines.insert(moved.lineno - 1, f"{indent}@{decorator}")
    return lines


def _own_text(source: Source, function: Function, respelt: Mapping[ast.expr, str]) -> str:
    """With the comments above it, and with its relative imports made absolute."""
    first = function.lineno
    while first > 1 and _is_own_comment(source, function, first - 1):
        first -= 1
    lines = source.lines[first - 1 : last_line(source.lines, function)]
    changes: dict[ast.expr | ast.stmt, str] = dict(respelt.items())
    for node in all_statements(function):
        if isinstance(node, ast.ImportFrom) and node.level:
            changes[node] = ast.unparse(ast.ImportFrom(imported_module(node, source.package), node.names, 0))
    for changed in sorted(changes, key=position, reverse=True):
        start, end = changed.lineno - first, (changed.end_lineno or changed.lineno) - first
        before, after = (
            lines[start].encode()[: changed.col_offset],
            lines[end].encode()[changed.end_col_offset :],
        )
        lines[start : end + 1] = [before.decode() + changes[changed] + after.decode()]
    return "".join(line.rstrip("\r\n") + "\n" for line in lines)


def _is_own_comment(source: Source, function: Function, number: int) -> bool:
    """A comment that touches the `def`, unless it is the file's own header."""
    body = source.tree.body
    previous = body[: body.index(function)][-1:]
    line = source.lines[number - 1]
    header = number <= 2 and (line.startswith("#!") or "coding" in line)
    return line.startswith("#") and not header and number > (previous[0].end_lineno or 0 if previous else 0)


def _parsed(text: str) -> tuple[list[str], Function]:
    (function,) = parse_quietly(text).body
    assert isinstance(function, Function)
    return text.removesuffix("\n").split("\n"), function


def _is_regular(lines: Sequence[str], function: Function, unit: str) -> bool:
    first, *rest = function.body
    shares_line = bool(rest) and rest[0].lineno == first.end_lineno
    return lines[first.lineno - 1].encode()[: first.col_offset].decode() == unit and not shares_line


def _continued_strings(function: Function) -> set[int]:
    """The lines that start inside a string, where indentation would change its value."""
    numbers: set[int] = set()
    pending: list[ast.AST] = [function]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Constant | ast.JoinedStr):
            numbers.update(range(node.lineno + 1, (node.end_lineno or node.lineno) + 1))
        elif getattr(node, "lineno", 0) != getattr(node, "end_lineno", None):
            pending += ast.iter_child_nodes(node)
    return numbers
