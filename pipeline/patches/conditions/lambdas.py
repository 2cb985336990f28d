"""A condition in baked source: a lambda whose body is what the user wrote."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from ...pysource.bindings import STAR
from ...pysource.source import Source
from .condition import Condition
from .syntax import FLAG_SPELLINGS, FLAGS, expression_tree, local_names, truth_tested


@dataclass(frozen=True)
class ConditionLambda:
    """The function that asks a condition at run time."""

    parameters: tuple[str, ...]
    """The flags, and then one for each of `imports`."""
    body: str
    imports: tuple[str, ...]

    def __str__(self) -> str:
        return f"lambda {', '.join(self.parameters)}: {self.body}"


def condition_lambda(condition: Condition, as_declared: Condition, home: Source) -> ConditionLambda:
    """Return the lambda for what is left of a declared condition, to stand in the module `home`."""
    flags = _flags_spelling(as_declared)
    passed = {
        name: dotted
        for name, dotted in local_names(condition.imports).items()
        if dotted != f"builtins.{name}" or _may_hide(home, name)
    }
    tree = expression_tree(condition.written)
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    needed_whole = _needed_whole(tree) & set(passed)
    is_plain_python = names <= {flags, *local_names(condition.imports)}
    body = condition.written
    # The module may have any encoding.
    if needed_whole or not is_plain_python or not body.isascii():
        spelt = {dotted: name for name, dotted in local_names(condition.imports).items()}
        spelt |= {passed[name]: f"_kiln.value_of({name})" for name in needed_whole}
        body = condition.source(flags, spelt, whole_flags=flags)
    return ConditionLambda((flags, *passed), body, tuple(passed.values()))


def _flags_spelling(condition: Condition) -> str:
    names = (node.id for node in ast.walk(expression_tree(condition.written)) if isinstance(node, ast.Name))
    return next((name for name in names if name in FLAG_SPELLINGS), FLAGS)


def _may_hide(module: Source, builtin: str) -> bool:
    return builtin in module.scope.names or STAR in module.scope.names or builtin in module.rebound


def _needed_whole(tree: ast.expr) -> set[str]:
    """Return the names that are used for more than a call, an attribute or their truth."""
    served = set(truth_tested(tree))
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            served.add(node.func)
        elif isinstance(node, ast.Attribute):
            served.add(node.value)
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in served}
