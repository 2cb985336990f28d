"""Where statements begin and end in their file's lines, which the syntax tree does not quite say."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from ...pysource.source import Source

LINE_WIDTH = 100
"""Where generated lines are wrapped, not counting their indentation."""


def first_line(lines: Sequence[str], node: ast.stmt) -> int:
    """Return the number of a statement's first line, which may be that of a decorator."""
    decorators: list[ast.expr] = getattr(node, "decorator_list", [])
    if not decorators:
        return node.lineno
    # A decorator in brackets may start below its `@`.
    number = decorators[0].lineno
    while not lines[number - 1].lstrip().startswith("@"):
        number -= 1
    return number


def last_line(lines: Sequence[str], node: ast.stmt) -> int:
    """Return the number of a statement's last line, counting the comments that end its block."""
    last = node.end_lineno or node.lineno
    depth = len(indentation(lines[node.lineno - 1]))
    for index in range(last, len(lines)):
        line = lines[index]
        if line.lstrip().startswith("#") and len(indentation(line)) > depth:
            last = index + 1
        elif line.strip():
            break
    return last


def indentation(line: str) -> str:
    """Return the spaces and tabs that a line starts with."""
    return line[: len(line) - len(line.lstrip(" \t"))]


def indent_unit(source: Source) -> str:
    """Return one level of a module's indentation: that of its first block, or else four spaces."""
    for statement in source.tree.body:
        block: list[ast.stmt] = getattr(statement, "body", [])
        if block and (unit := indentation(source.lines[block[0].lineno - 1])):
            return unit
    return "    "
