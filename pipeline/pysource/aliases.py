"""The other names that one file gives to functions, to recognise a call whose module may not be at hand."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator


class Aliases:
    """What `import name as alias` and `alias = some.name` say, going by names alone and in any scope."""

    def __init__(self, nodes: Iterable[ast.AST]) -> None:
        self.originals: dict[str, set[str]] = {}
        """The dotted names that each alias is given for."""
        for node in nodes:
            for alias, original in _aliases_in(node):
                self.originals.setdefault(alias, set()).add(original)

    def spellings(self, name: str, followed: frozenset[str] = frozenset()) -> Iterator[str]:
        """Give a dotted name, and each that it stands for if its first part is an alias."""
        yield name
        first, dot, rest = name.partition(".")
        if first not in followed:
            for original in self.originals.get(first, ()):
                yield from self.spellings(original + dot + rest, followed | {first})


def _aliases_in(node: ast.AST) -> Iterator[tuple[str, str]]:
    if isinstance(node, ast.alias) and node.asname:
        yield node.asname, node.name
    elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Name | ast.Attribute):
        for target in node.targets:
            if isinstance(target, ast.Name):
                yield target.id, callee_name(node.value)


def callee_name(node: ast.expr) -> str:
    """Spell `a.b.c` and `a.b().c` as `a.b.c`, with `?` for a part that is no name."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        return f"{callee_name(node.value)}.{node.attr}"
    if isinstance(node, ast.Call):
        return callee_name(node.func)
    return "?"
