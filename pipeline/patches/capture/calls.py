"""Recognise MindSpeed-style registration calls: `X.register_patch("a.b.c", patch, force_patch=True)`."""

from __future__ import annotations

import ast
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ...pysource.aliases import Aliases, callee_name
from ...pysource.bindings import position

SPELLINGS = ("register_patch", "*Adaptation.register")
"""Patterns for the end of the callee's dotted name. A bare `register` would match `atexit.register`."""

FILLING_METHODS = (".update", ".setdefault", ".append", ".insert", ".extend")
"""The ends of the calls that put something into a table."""

KEYWORDS = {
    "target": ("orig_func_name", "target"),
    "patch": ("new_func", "patch", "replacement"),
    "force": ("force_patch", "force"),
    "create": ("create_dummy", "create"),
}
"""The parameters in order, each with the names that it may be passed by."""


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
        """The target, if it is written as a plain string."""
        match self.target:
            case ast.Constant(value=str(name)):
                return name
        return None

    @property
    def others(self) -> list[ast.expr]:
        """The arguments beyond the four known ones."""
        given = [*self.call.args, *(keyword.value for keyword in self.call.keywords)]
        known = (self.target, self.patch, self.force, self.create)
        return [argument for argument in given if argument not in known]

    @property
    def unpacks(self) -> bool:
        """Whether `*` or `**` hides some of the arguments."""
        starred = any(isinstance(argument, ast.Starred) for argument in self.call.args)
        return starred or any(keyword.arg is None for keyword in self.call.keywords)


def recognise(node: ast.AST, spellings: Collection[str] = SPELLINGS) -> Registration | None:
    """Give the arguments of a node, if it is a call with one of the spellings."""
    if isinstance(node, ast.Call) and is_spelt(callee_name(node.func), spellings):
        return arguments_of(node)
    return None


def arguments_of(call: ast.Call) -> Registration:
    """Tell apart the arguments of a registration call."""
    arguments = [_argument(call, place, names) for place, names in enumerate(KEYWORDS.values())]
    return Registration(call, *arguments)


def _argument(call: ast.Call, place: int, names: tuple[str, ...]) -> ast.expr | None:
    if place < len(call.args):
        return call.args[place]
    named = {keyword.arg: keyword.value for keyword in call.keywords}
    return next((named[name] for name in names if name in named), None)


def registration_calls(tree: ast.Module, spellings: Collection[str] = SPELLINGS) -> list[ast.Call]:
    """List a module's registration calls in source order, with those that are made through an alias."""
    nodes = list(ast.walk(tree))
    aliases = Aliases(nodes)

    def registers(call: ast.Call) -> bool:
        return any(is_spelt(name, spellings) for name in aliases.spellings(callee_name(call.func)))

    return sorted((node for node in nodes if isinstance(node, ast.Call) and registers(node)), key=position)


def is_spelt(callee: str, spellings: Collection[str]) -> bool:
    """Say whether a dotted name ends in one of the patterns."""
    return any(fnmatchcase(callee, pattern) or fnmatchcase(callee, f"*.{pattern}") for pattern in spellings)
