"""What a patch is, told from its source: a proxy must look right before the patch is imported."""

from __future__ import annotations

import ast
from typing import Literal

from ...pysource import classes
from ...pysource.bindings import Function, all_statements, dotted
from ...pysource.definition import Definition
from ...pysource.index import SourceIndex
from ..planner.plan import PlanStep

Shape = Literal["function", "coroutine", "generator", "async generator", "object"]

_METHOD_DECORATORS = {"staticmethod", "classmethod"}
_OBJECT_DECORATORS = {
    "lru_cache",
    "cache",
    "property",
    "cached_property",
    "singledispatch",
    "custom_op",
    *_METHOD_DECORATORS,
}


def shape_of(index: SourceIndex, step: PlanStep) -> Shape:
    """Return the shape of what a patch puts at its target: the replacement, or its factory's result."""
    code = index.through_aliases(step.code)
    if step.patch.traits.replaces:
        if code.function is None:
            return "object"
        return _function_shape(code.function, code, step.target)
    if step.target.kind == "class" or code.kind == "class":
        return "object"
    if code.function and (wrapper := _returned_function(code.function)):
        return _function_shape(wrapper, code, step.target)
    return "function"


def _function_shape(function: Function, code: Definition, target: Definition) -> Shape:
    decorators = set(classes.decorator_names(function)) - {"wraps"}
    if len(code.path) > 1:
        # Read from its class, a static method is a plain function.
        decorators.discard("staticmethod")
    else:
        # The proxy gets the target's kind anyway.
        decorators -= _METHOD_DECORATORS & set(classes.decorator_names(target.node))
    if decorators & _OBJECT_DECORATORS:
        return "object"
    if decorators:
        return "function"
    is_async = isinstance(function, ast.AsyncFunctionDef)
    if code.source.mentions("yield") and _yields(function):
        return "async generator" if is_async else "generator"
    return "coroutine" if is_async else "function"


def _returned_function(factory: Function) -> Function | None:
    """Return the one function that a factory defines, if returning it is the factory's only way out."""
    inner = [statement for statement in all_statements(factory) if isinstance(statement, Function)]
    returns = [node for node in _own_nodes(factory) if isinstance(node, ast.Return)]
    if len(inner) == 1 and returns == [factory.body[-1]] and dotted(returns[0].value) == (inner[0].name,):
        return inner[0]
    return None


def _yields(function: Function) -> bool:
    return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in _own_nodes(function))


def _own_nodes(function: Function) -> list[ast.AST]:
    """Return the nodes of a function's body, without those of the functions and classes in it."""
    nodes: list[ast.AST] = list(function.body)
    for node in nodes:
        if not isinstance(node, Function | ast.Lambda | ast.ClassDef):
            nodes += ast.iter_child_nodes(node)
    return nodes
