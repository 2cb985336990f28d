"""What tells a copy of a function from the function, and so prevents inlining it."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator
from contextlib import suppress

from ....pysource.bindings import Function, all_statements, child_statements, dotted, own_expressions
from ....pysource.definition import Definition
from ....pysource.source import Source, UnreadableSource
from ...capture.calls import recognise
from ...planner.plan import PatchSite
from ...rewrite.layout import first_line
from ..port_modules import PortModules

_FRAME_READERS = {"globals", "locals", "eval", "exec", "__import__", "__class__"}
_FRAME_ATTRIBUTES = {"_getframe", "currentframe"}
_IDENTITY_ATTRIBUTES = {"__name__", "__qualname__", "__module__", "__globals__", "__code__"}


class NotInlined(Exception):
    """Why a patch is bound by reference instead."""


def check_function(site: PatchSite, source: Source, function: Function, retired: Collection[ast.AST]) -> None:
    """Raise `NotInlined` if a function of `source` would act differently in the site's module."""
    if function.decorator_list:
        raise NotInlined("its decorators would run twice")
    if getattr(function, "type_params", None):
        raise NotInlined("it has type parameters")
    for statement in all_statements(function):
        if isinstance(statement, ast.Global):
            raise NotInlined(f"it writes its module's global `{statement.names[0]}`")
        if isinstance(statement, ast.ClassDef):
            raise NotInlined("it defines a class, which records its module")
        if statement in retired:
            raise NotInlined("it holds a registration")
    _check_reflection(function)
    if _is_used_as_object(source, function, retired):
        raise NotInlined("its module uses the function object")
    name = site.target.path[-1]
    if any(site.target.source.mentions(f"{name}.{attribute}") for attribute in _IDENTITY_ATTRIBUTES):
        raise NotInlined("the target's module looks at its name or its code")
    if any(_looks_at_identity(step.code) for step in site.wrappers):
        raise NotInlined("a wrapper looks at its name or its code")


def check_other_users(
    port: PortModules, source: Source, function: Function, retired: Collection[ast.AST]
) -> None:
    """Raise `NotInlined` if other code of the port may tell a copy from the function."""
    for user in port.users_of(source, function.name):
        with suppress(UnreadableSource):
            statements = _mentions(user, function.name, retired)
            if any(_holds_object(statement, function.name) for statement in statements):
                raise NotInlined(f"{user.name} uses the function object")


def _holds_object(statement: ast.stmt, name: str) -> bool:
    """Whether a statement does more with a function of that name than call it or apply it as a patch."""
    if isinstance(statement, ast.Expr) and recognise(statement.value):
        return False
    nodes = [node for expression in own_expressions(statement) for node in ast.walk(expression)]
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    return any(dotted(node)[-1:] == (name,) and node not in called for node in nodes)


def _check_reflection(function: Function) -> None:
    nodes = list(ast.walk(function))
    called_with_arguments = {node.func for node in nodes if isinstance(node, ast.Call) and node.args}
    for node in nodes:
        if isinstance(node, ast.Attribute):
            if node.attr in _FRAME_ATTRIBUTES:
                raise NotInlined("it looks at its own frame")
            if dotted(node.value) == (function.name,):
                raise NotInlined("it keeps state on the function object")
        elif isinstance(node, ast.Name):
            if node.id in _FRAME_READERS or (node.id == "super" and node not in called_with_arguments):
                raise NotInlined(f"`{node.id}` depends on where it is written")
        elif isinstance(node, ast.Call) and not node.args and dotted(node.func) in (("vars",), ("dir",)):
            raise NotInlined("it lists its own locals")


def _is_used_as_object(source: Source, function: Function, retired: Collection[ast.AST]) -> bool:
    """An inlined copy is another object, which only calls cannot tell."""
    for statement in _mentions(source, function.name, retired):
        nodes = [node for expression in own_expressions(statement) for node in ast.walk(expression)]
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        if any(dotted(node) == (function.name,) and node not in called for node in nodes):
            return True
    return False


def _mentions(source: Source, name: str, retired: Collection[ast.AST]) -> Iterator[ast.stmt]:
    """Yield the statements whose text has a name other than in a call, which is cheaper than a walk."""
    not_called = re.compile(rf"\b{name}\b(?!\s*\()")
    line_numbers = set()
    for number, line in enumerate(source.lines, 1):
        if name in line and not_called.search(line) and not line.lstrip().startswith(("from ", "import ")):
            line_numbers.add(number)
    if not line_numbers:
        return
    pending = source.tree.body[::-1]
    while pending:
        statement = pending.pop()
        span = range(first_line(source.lines, statement), (statement.end_lineno or 0) + 1)
        if statement not in retired and any(number in span for number in line_numbers):
            yield statement
            pending += child_statements(statement)


def _looks_at_identity(factory: Definition) -> bool:
    """As an attribute or through `getattr`, itself or in the helpers of its module."""
    if factory.node is None:
        return False
    pending = [factory.node]
    seen = set()
    while pending:
        for node in ast.walk(pending.pop()):
            match node:
                case ast.Attribute(attr=name) | ast.Constant(str(name)) if name in _IDENTITY_ATTRIBUTES:
                    return True
                case ast.Name(id=name) if name not in seen:
                    seen.add(name)
                    bindings = factory.source.scope.names.get(name, ())
                    pending += [binding.node for binding in bindings if binding.kind in ("function", "class")]
    return False
