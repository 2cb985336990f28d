"""Targets and patches that are data, and no function or class."""

from __future__ import annotations

import ast

from ...pysource.bindings import assigned_value
from ...pysource.index import SourceIndex
from ..planner.plan import PatchSite, Plan

_DISPLAYS = (ast.List, ast.Dict, ast.Set, ast.Tuple, ast.ListComp, ast.DictComp, ast.SetComp, ast.JoinedStr)


def is_constant(node: ast.expr | None) -> bool:
    """Return whether an expression holds only literals, operators and tuples."""
    if isinstance(node, ast.Tuple):
        return all(map(is_constant, node.elts))
    if isinstance(node, ast.BinOp):
        return is_constant(node.left) and is_constant(node.right)
    if isinstance(node, ast.UnaryOp):
        return is_constant(node.operand)
    return isinstance(node, ast.Constant)


def holds_data(index: SourceIndex, site: PatchSite) -> bool:
    """Return whether a site's name holds data once it is patched. No proxy can stand for data."""
    replacements = [index.through_aliases(step.code) for step in site.replacements]
    if any(_is_data(assigned_value(replacement.node)) for replacement in replacements):
        return True
    if any(replacement.kind in ("function", "class") for replacement in replacements):
        return False
    original = assigned_value(index.through_aliases(site.target).node)
    # `name = None` often keeps the place for a function.
    is_none = isinstance(original, ast.Constant) and original.value is None
    return _is_data(original) and not is_none


def _is_data(node: ast.expr | None) -> bool:
    return is_constant(node) or isinstance(node, _DISPLAYS)


def needless_value(plan: Plan, site: PatchSite) -> ast.expr | None:
    """Return a replaced variable's original expression, if all that it calls is patched too.

    As in `ops = fast.ops if is_available() else None`, where both names are patched: the expression was
    never written for the patched function, and its result is thrown away.
    """
    statement = site.target.node
    value = assigned_value(statement)
    if value is None or statement is not site.statement or site.uses_original:
        return None
    if isinstance(statement, ast.Assign) and len(statement.targets) > 1:
        return None
    calls = [node for node in ast.walk(value) if isinstance(node, ast.Call)]
    callees = [plan.index.expression(site.target.source, call.func, statement) for call in calls]
    if callees and all(callee and callee.key in plan.sites for callee in callees):
        return value
    return None
