"""Find calls in a parsed file, and tell their arguments apart."""

from __future__ import annotations

import ast
import bisect
import re
from collections.abc import Iterator
from typing import Any

from .hints import Site
from .source import Function, Source, template

_ARGUMENTS = ("gb_type", "context", "explanation", "hints")


def find_calls(source: Source, names: set[str]) -> list[tuple[ast.Call, Site]]:
    """The calls of these functions, by name, attribute or alias, in source order."""
    aliases = set(names)
    # An alias may itself be given another name.
    while True:
        nodes = list(_nodes_near(source, aliases))
        found = {alias for node, _ in nodes for alias in _aliases(node, aliases)}
        if found <= aliases:
            break
        aliases |= found
    calls = [
        (node, Site(source, functions, node.lineno))
        for node, functions in nodes
        if isinstance(node, ast.Call)
        and _last_name(node.func) in (aliases if isinstance(node.func, ast.Name) else names)
    ]
    return sorted(calls, key=lambda call: (call[0].lineno, call[0].col_offset))


def _nodes_near(source: Source, names: set[str]) -> Iterator[tuple[ast.AST, tuple[Function, ...]]]:
    """The nodes that span a line with one of the names. Walking every node costs more than parsing."""
    pattern = re.compile("|".join(map(re.escape, names)))
    lines = [number for number, line in enumerate(source.lines, 1) if pattern.search(line)]
    pending: list[tuple[ast.AST, tuple[Function, ...]]] = [(source.tree, ())]
    while pending:
        node, functions = pending.pop()
        yield node, functions
        inner = (*functions, node) if isinstance(node, Function) else functions
        pending += [(child, inner) for child in ast.iter_child_nodes(node) if _spans(child, lines)]


def _spans(node: Any, lines: list[int]) -> bool:
    if getattr(node, "end_lineno", None) is None:
        return True
    first = node.decorator_list[0].lineno if getattr(node, "decorator_list", None) else node.lineno
    index = bisect.bisect_left(lines, first)
    return index < len(lines) and lines[index] <= node.end_lineno


def _last_name(node: ast.expr) -> str | None:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else None


def _aliases(node: ast.AST, names: set[str]) -> list[str]:
    if isinstance(node, ast.alias) and node.asname and node.name in names:
        return [node.asname]
    if isinstance(node, ast.Assign) and _last_name(node.value) in names:
        return [target.id for target in node.targets if isinstance(target, ast.Name)]
    return []


def break_arguments(node: ast.Call) -> dict[str, ast.expr]:
    """Those of `gb_type`, `context`, `explanation` and `hints` that the call gives."""
    named = {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg in _ARGUMENTS}
    unnamed = [name for name in _ARGUMENTS if name not in named]
    if len(node.args) < len(unnamed):
        # Such as the old `unimplemented(message)`, which is no type.
        return {name: value for name, value in named.items() if name}
    # They are the last ones: `unimplemented_with_warning` takes two others first.
    positional = zip(unnamed, node.args[len(node.args) - len(unnamed) :], strict=True)
    return {name: value for name, value in (*positional, *named.items()) if name}


def helper_literals(site: Site) -> list[dict[str, str]]:
    """For a site in a local function: the strings that each call of that function passes, by parameter.

    Only a local function has all its callers in sight.
    """
    if len(site.functions) < 2:
        return []
    *_, outer, helper = site.functions
    names = [each.arg for each in (*helper.args.posonlyargs, *helper.args.args)]
    found = []
    for node, caller in find_calls(site.source, {helper.name}):
        if outer in caller.functions:
            given = [
                *zip(names, node.args, strict=False),
                *((each.arg, each.value) for each in node.keywords),
            ]
            texts = {name: template(value, fields=False) for name, value in given}
            found.append({name: text for name, text in texts.items() if name and text is not None})
    return found
