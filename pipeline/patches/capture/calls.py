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
    named = {each.arg: each.value for each in node.keywords}
    arguments = [
        node.args[i] if i < len(node.args) else next((named[name] for name in names if name in named), None)
        for i, names in enumerate(KEYWORDS.values())
    ]
    return Registration(node, *arguments)


def is_spelt(callee: str, spellings: Iterable[str]) -> bool:
    return any(fnmatchcase(callee, each) or fnmatchcase(callee, f"*.{each}") for each in spellings)


def callee_name(node: ast.expr) -> str:
    """`a.b.c` for `a.b.c` and for `a.b().c`, with `?` for a part that is no name."""
    if isinstance(node, ast.Attribute):
        return f"{callee_name(node.value)}.{node.attr}"
    if isinstance(node, ast.Call):
        return callee_name(node.func)
    return node.id if isinstance(node, ast.Name) else "?"
