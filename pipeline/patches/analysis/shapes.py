"""What a patch is, told from its source: a stand-in must look right before the patch is imported."""

from __future__ import annotations

import ast

from ...pysource import classes
from ...pysource.bindings import Function, all_statements, dotted
from ...pysource.index import SourceIndex
from ..planning.plan import Step

_OBJECT_DECORATORS = {
    "lru_cache",
    "cache",
    "property",
    "cached_property",
    "singledispatch",
    "custom_op",
    "staticmethod",
    "classmethod",
}


def shape_of(index: SourceIndex, step: Step) -> str:
    """`function`, `coroutine`, `generator`, `async generator` or `object`."""
    code = index.through_aliases(step.code)
    function = code.function
    if step.patch.kind == "wrap":
        if step.target.kind == "class" or code.kind == "class":
            return "object"
        function = _returned_function(function) if function else None
        if function is None:
            return "function"
    if function is None:
        return "object"
    decorators = set(classes.decorator_names(function)) - {"wraps"}
    if len(code.path) > 1:
        # Read from its class, a static method is a plain function.
        decorators.discard("staticmethod")
    else:
        decorators -= {"staticmethod", "classmethod"} & set(classes.decorator_names(step.target.node))
    if decorators:
        return "object" if decorators & _OBJECT_DECORATORS else "function"
    yields = b"yield" in code.source.data and _yields(function)
    if isinstance(function, ast.AsyncFunctionDef):
        return "async generator" if yields else "coroutine"
    return "generator" if yields else "function"


def _returned_function(factory: Function) -> Function | None:
    inner = [each for each in all_statements(factory) if isinstance(each, Function)]
    returned = dotted(factory.body[-1].value) if isinstance(factory.body[-1], ast.Return) else ()
    returns = [each for each in _own_nodes(factory) if isinstance(each, ast.Return)]
    return inner[0] if len(inner) == len(returns) == 1 and returned == (inner[0].name,) else None


def _yields(function: Function) -> bool:
    return any(isinstance(each, ast.Yield | ast.YieldFrom) for each in _own_nodes(function))


def _own_nodes(function: Function) -> list[ast.AST]:
    nodes: list[ast.AST] = list(function.body)
    for node in nodes:
        if not isinstance(node, Function | ast.Lambda | ast.ClassDef):
            nodes += ast.iter_child_nodes(node)
    return nodes
