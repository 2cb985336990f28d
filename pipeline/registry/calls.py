"""Find calls in a parsed file, and tell their arguments apart."""

from __future__ import annotations

import ast
import bisect
import re
from collections.abc import Iterator

from ..pysource.aliases import Aliases
from ..pysource.bindings import Function, position, positional_names
from ..pysource.source import Source
from ..pysource.variables import SourceLine
from .text import template

_ARGUMENTS = ("gb_type", "context", "explanation", "hints")


def find_calls(source: Source, names: set[str]) -> list[tuple[ast.Call, SourceLine]]:
    """List the calls of these functions, by name, attribute or alias, in source order."""
    bare_names = set(names)
    # An alias may itself be given another name, on a line that has not been looked at yet.
    while True:
        nodes = list(_nodes_near(source, bare_names))
        aliases = Aliases(node for node, _ in nodes)
        found = {alias for alias in aliases.originals if _stands_for(alias, names, aliases)}
        if found <= bare_names:
            break
        bare_names |= found
    calls = []
    for node, functions in nodes:
        match node:
            case ast.Call(func=ast.Name(id=name)) if name in bare_names:
                calls.append((node, SourceLine(source, functions, node.lineno)))
            case ast.Call(func=ast.Attribute(attr=name)) if name in names:
                calls.append((node, SourceLine(source, functions, node.lineno)))
    return sorted(calls, key=lambda call: position(call[0]))


def _stands_for(alias: str, names: set[str], aliases: Aliases) -> bool:
    return any(spelling.rpartition(".")[2] in names for spelling in aliases.spellings(alias))


def _nodes_near(source: Source, names: set[str]) -> Iterator[tuple[ast.AST, tuple[Function, ...]]]:
    """The nodes that span a line with one of the names. Walking every node costs more than parsing."""
    pattern = re.compile("|".join(map(re.escape, names)))
    lines = [number for number, line in enumerate(source.lines, 1) if pattern.search(line)]
    pending: list[tuple[ast.AST, tuple[Function, ...]]] = [(source.tree, ())]
    while pending:
        node, functions = pending.pop()
        yield node, functions
        if isinstance(node, Function):
            functions = (*functions, node)
        pending += [(child, functions) for child in ast.iter_child_nodes(node) if _may_span(child, lines)]


def _may_span(node: ast.AST, lines: list[int]) -> bool:
    if not isinstance(node, (ast.stmt, ast.expr)) or node.end_lineno is None:
        return True
    first = node.lineno
    if decorators := getattr(node, "decorator_list", None):
        first = decorators[0].lineno
    place = bisect.bisect_left(lines, first)
    return place < len(lines) and lines[place] <= node.end_lineno


def break_arguments(node: ast.Call) -> dict[str, ast.expr]:
    """Give those of `gb_type`, `context`, `explanation` and `hints` that a call passes."""
    named = {name: value for name, value in _keywords(node).items() if name in _ARGUMENTS}
    unnamed = [name for name in _ARGUMENTS if name not in named]
    if len(node.args) < len(unnamed):
        # Such as the old `unimplemented(message)`, which is no type.
        return named
    # They are the last ones: `unimplemented_with_warning` takes two others first.
    last = node.args[len(node.args) - len(unnamed) :]
    return dict(zip(unnamed, last, strict=True)) | named


def helper_literals(at: SourceLine) -> list[dict[str, str]]:
    """List the strings that each call of the local function around a line passes to it, by parameter.

    Only a local function has all its callers in sight.
    """
    if len(at.functions) < 2:
        return []
    *_, outer, helper = at.functions
    found = []
    for call, caller in find_calls(at.source, {helper.name}):
        if outer in caller.functions:
            given = dict(zip(positional_names(helper), call.args, strict=False)) | _keywords(call)
            texts = {name: template(value, fields=False) for name, value in given.items()}
            found.append({name: text for name, text in texts.items() if text is not None})
    return found


def _keywords(call: ast.Call) -> dict[str, ast.expr]:
    return {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
