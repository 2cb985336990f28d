"""The parts of a condition whose values are known at build time, and their syntax."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Known:
    """The value of a part that the build decides."""

    value: Any
    syntax: ast.expr | None = None
    """How to write it, where no literal can."""
    assumed: str | None = None
    """The key in `assume` that gives it."""


Folded = Known | ast.expr


def syntax_of(part: Folded) -> ast.expr:
    """Return a part as it stands in what is left for run time."""
    if isinstance(part, Known):
        return part.syntax or literal(part.value)
    return part


def known_as(value: object, syntax: ast.expr) -> Known:
    """Return the value of `syntax`, which stays its spelling unless a literal can take its place."""
    if isinstance(value, None | str | int | float):
        return Known(value)
    return Known(value, syntax)


def literal(value: Any) -> ast.expr:
    """Return the syntax of a value that a configuration can hold."""
    if isinstance(value, Mapping):
        return ast.Dict([literal(key) for key in value], [literal(item) for item in value.values()])
    if isinstance(value, set):
        return ast.Set([literal(item) for item in sorted(value, key=repr)])
    if isinstance(value, list):
        return ast.List([literal(item) for item in value])
    if isinstance(value, tuple):
        return ast.Tuple([literal(item) for item in value])
    return ast.Constant(value)
