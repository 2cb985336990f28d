"""Find `super(K, self)`, which takes only a real class where baking may put another object under `K`."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...pysource.bindings import dotted
from ..planner.plan import PatchSite


def supers_in_original(site: PatchSite) -> list[ast.expr]:
    """Return the `K` of each `super(K, self)` in the original class `K`."""
    original = site.target.node
    if not isinstance(original, ast.ClassDef) or original is not site.statement:
        return []
    if not site.target.source.mentions(f"super({original.name}"):
        return []
    return [argument for argument in _super_classes(original) if dotted(argument) == (original.name,)]


def _super_classes(statement: ast.stmt) -> Iterator[ast.expr]:
    for node in ast.walk(statement):
        match node:
            case ast.Call(ast.Name("super"), [first, _]):
                yield first
