"""What a patch is, told from its source: a proxy must look right before the patch is imported."""

from __future__ import annotations

import ast
from typing import Literal

from ...pysource import classes
from ...pysource.bindings import Function, all_statements, dotted
from ...pysource.definition import Definition, TableEntry
from ...pysource.index import SourceIndex
from ..planner.plan import PlanStep
from .decorators import gives_plain_function, has_plain_decorators, is_decorated_by_class, own_nodes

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
    """Return the shape of what a patch puts at its target: the replacement, or its factory's result.

    A global that may be more than a function, as a kernel is, counts as an object.
    """
    code = index.through_aliases(step.code)
    is_method = len(step.target.path) > 1 and not isinstance(step.target, TableEntry)
    if step.patch.traits.replaces:
        if code.function is None or (not is_method and _is_given_attributes(code)):
            return "object"
        return _function_shape(index, code.function, code, step.target, is_method)
    if step.target.kind == "class" or code.kind == "class":
        return "object"
    if not is_method and not (code.function and gives_plain_function(index, code.source, code.function)):
        return "object"
    if code.function and (wrapper := _returned_function(code.function)):
        return _function_shape(index, wrapper, code, step.target, is_method)
    return "function"


def _is_given_attributes(code: Definition) -> bool:
    return any(path[:-1] == code.path for path in code.source.scope.attributes)


def _function_shape(
    index: SourceIndex, function: Function, code: Definition, target: Definition, is_method: bool
) -> Shape:
    decorators = set(classes.decorator_names(function)) - {"wraps"}
    if len(code.path) > 1:
        # Read from its class, a static method is a plain function.
        decorators.discard("staticmethod")
    else:
        # The proxy gets the target's kind anyway.
        decorators -= _METHOD_DECORATORS & set(classes.decorator_names(target.node))
    if decorators & _OBJECT_DECORATORS or is_decorated_by_class(index, code.source, function):
        return "object"
    if not is_method and not has_plain_decorators(index, code.source, function):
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
    returns = [node for node in own_nodes(factory) if isinstance(node, ast.Return)]
    if len(inner) == 1 and returns == [factory.body[-1]] and dotted(returns[0].value) == (inner[0].name,):
        return inner[0]
    return None


def _yields(function: Function) -> bool:
    return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in own_nodes(function))
