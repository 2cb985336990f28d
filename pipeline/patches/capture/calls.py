"""Recognise MindSpeed-style registration calls: `X.register_patch("a.b.c", patch, force_patch=True)`."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

SPELLINGS = ("register_patch", "*Adaptation.register")
"""Patterns for the end of the callee's dotted name. A bare `register` would match `atexit.register`."""


@dataclass(frozen=True)
class Registration:
    """The arguments of one call, as written."""

    call: ast.Call
    target: ast.expr | None
    patch: ast.expr | None
    force: ast.expr | None
    create: ast.expr | None

    @property
    def literal_target(self) -> str | None:
        value = self.target.value if isinstance(self.target, ast.Constant) else None
        return value if isinstance(value, str) else None

    @property
    def others(self) -> list[ast.expr]:
        """The arguments beyond the four known ones."""
        given = [*self.call.args, *(each.value for each in self.call.keywords)]
        return [each for each in given if each not in (self.target, self.patch, self.force, self.create)]

    @property
    def unpacks(self) -> bool:
        """Whether `*` or `**` hides some of the arguments."""
        starred = any(isinstance(each, ast.Starred) for each in self.call.args)
        return starred or any(each.arg is None for each in self.call.keywords)


KEYWORDS = {
    "target": ("orig_func_name", "target"),
    "patch": ("new_func", "patch", "replacement"),
    "force": ("force_patch", "force"),
    "create": ("create_dummy", "create"),
}
"""The parameters in order, each with the names that it may be passed by."""


def recognise(node: ast.AST, spellings: Iterable[str] = SPELLINGS) -> Registration | None:
    if not isinstance(node, ast.Call) or not is_spelt(callee_name(node.func), spellings):
        return None
    return arguments_of(node)


def arguments_of(node: ast.Call) -> Registration:
    named = {each.arg: each.value for each in node.keywords}
    arguments = [
        node.args[i] if i < len(node.args) else next((named[name] for name in names if name in named), None)
        for i, names in enumerate(KEYWORDS.values())
    ]
    return Registration(node, *arguments)


def registration_calls(tree: ast.Module, spellings: Iterable[str] = SPELLINGS) -> list[ast.Call]:
    """In source order, with those made through an alias: `add = manager.register_patch`, or `import as`."""
    calls: list[ast.Call] = []
    aliases: dict[str, set[str]] = {}
    for node in ast.walk(tree):
        match node:
            case ast.Call():
                calls.append(node)
            case ast.alias(name=name, asname=str(alias)):
                aliases.setdefault(alias, set()).add(name)
            case ast.Assign(targets=[ast.Name(id=alias)], value=ast.Name() | ast.Attribute() as value):
                aliases.setdefault(alias, set()).add(callee_name(value))

    def registers(callee: str, followed: frozenset[str]) -> bool:
        first, dot, rest = callee.partition(".")
        meanings = () if first in followed else aliases.get(first, ())
        return is_spelt(callee, spellings) or any(
            registers(each + dot + rest, followed | {first}) for each in meanings
        )

    found = [call for call in calls if registers(callee_name(call.func), frozenset())]
    return sorted(found, key=lambda call: (call.lineno, call.col_offset))


def is_spelt(callee: str, spellings: Iterable[str]) -> bool:
    return any(fnmatchcase(callee, each) or fnmatchcase(callee, f"*.{each}") for each in spellings)


def callee_name(node: ast.expr) -> str:
    """`a.b.c` for `a.b.c` and for `a.b().c`, with `?` for a part that is no name."""
    if isinstance(node, ast.Attribute):
        return f"{callee_name(node.value)}.{node.attr}"
    if isinstance(node, ast.Call):
        return callee_name(node.func)
    return node.id if isinstance(node, ast.Name) else "?"
