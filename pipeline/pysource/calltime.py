"""Where the functions of a module read one of its globals, when they are called."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from .bindings import Function, Scope, all_statements, dotted, parameters

_ONLY_INSPECT = {"isinstance", "issubclass", "super", "type", "id", "hasattr"}


@dataclass(frozen=True)
class GlobalRead:
    """One read of a global inside a function."""

    node: ast.Name
    may_call: bool
    """Whether it, or an attribute of it, is called or handed on. If not, it is only looked at."""


def reads_at_call(statement: ast.stmt, name: str) -> list[GlobalRead]:
    """List the reads of a global in the bodies of the functions, methods and lambdas of a statement."""
    nodes = list(_in_bodies(statement, name, is_inside=False))
    looked_at = {part for node in nodes for part in _looked_at(node)}
    # The owner of a method is as good as called.
    for node in nodes:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            looked_at.discard(node.func.value)
    names = [node for node in nodes if isinstance(node, ast.Name) and node.id == name]
    return [GlobalRead(node, node not in looked_at) for node in names if isinstance(node.ctx, ast.Load)]


def _in_bodies(node: ast.AST, name: str, *, is_inside: bool) -> Iterator[ast.AST]:
    """Give the nodes that run in a call, but for those of functions that have a local of that name."""
    if is_inside:
        yield node
    body: list[ast.AST] = []
    if isinstance(node, Function | ast.Lambda):
        body = [node.body] if isinstance(node, ast.Lambda) else [*node.body]
        if not _has_local(node, name):
            for part in body:
                yield from _in_bodies(part, name, is_inside=True)
    for child in ast.iter_child_nodes(node):
        if child not in body:
            yield from _in_bodies(child, name, is_inside=is_inside)


def _has_local(function: Function | ast.Lambda, name: str) -> bool:
    if any(parameter.arg == name for parameter in parameters(function)):
        return True
    if isinstance(function, ast.Lambda):
        return False
    is_global = any(isinstance(node, ast.Global) and name in node.names for node in all_statements(function))
    return not is_global and name in Scope(function.body, "").names


def _looked_at(node: ast.AST) -> Iterator[ast.AST]:
    """Give the parts of a node that it inspects, and neither calls nor hands on."""
    match node:
        case ast.Attribute(value=owner):
            yield owner
        case ast.Compare(left=left, comparators=others):
            yield from (left, *others)
        case ast.Call(callee, arguments) if _ONLY_INSPECT.intersection(dotted(callee)[:1]):
            for argument in arguments:
                yield from argument.elts if isinstance(argument, ast.Tuple) else [argument]
        case ast.AnnAssign(annotation=ast.expr() as hint) | ast.arg(annotation=ast.expr() as hint):
            yield from ast.walk(hint)
        case ast.MatchClass(cls=cls):
            yield cls
