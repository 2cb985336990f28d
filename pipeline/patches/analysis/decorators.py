"""What a decorator or a wrapper's factory makes of a function, as far as its source shows."""

from __future__ import annotations

import ast

from ...pysource.bindings import Function, all_statements, assigned_value, dotted, positional_names
from ...pysource.definition import Definition
from ...pysource.importtime import import_time
from ...pysource.index import SourceIndex
from ...pysource.source import Source, is_foundation

_PLAIN = {
    *("staticmethod", "classmethod", "property", "cached_property", "getter", "setter", "deleter"),
    *("wraps", "abstractmethod", "contextmanager", "asynccontextmanager", "overload", "final", "override"),
    *("no_grad", "enable_grad", "inference_mode", "custom_fwd", "custom_bwd", "dataclass", "total_ordering"),
}
"""Those of Python and torch that set nothing for other code to read."""

_HARMLESS_CALLEES = {"wraps", "update_wrapper", "signature", "append", "add", "setdefault", "callable"}
_SETTERS = {"setattr", "vars", "__dict__", "__setattr__"}


def may_be_marked(index: SourceIndex, target: Definition) -> bool:
    """Return whether a decorator, or a call that makes the target, may set attributes on it."""
    target = index.through_aliases(target.origin or target.holder or target)
    value = assigned_value(target.node)
    if isinstance(value, ast.Call):
        takes_function = any(_is_function(index, target, argument) for argument in value.args)
        return takes_function and not _is_plain(index, target.source, value.func, target.node)
    return not has_plain_decorators(index, target.source, target.node)


def decorator_arguments(index: SourceIndex, target: Definition) -> dict[ast.Name, ast.stmt]:
    """Find where a decorated function's module hands it to a decorator, with the top-level statement."""
    if not target.function or len(target.path) > 1 or not may_be_marked(index, target):
        return {}
    found = {}
    for read in import_time(target.source).reads:
        if read.path != target.path or read.role != "mention" or read.node.lineno < target.function.lineno:
            continue
        statement = target.source.top_level(read.statement)
        definitions = (statement, *all_statements(statement))
        decorators = (node for inner in definitions for node in getattr(inner, "decorator_list", ()))
        if isinstance(read.node, ast.Name) and any(read.node in ast.walk(node) for node in decorators):
            found[read.node] = statement
    return found


def has_plain_decorators(index: SourceIndex, source: Source, node: ast.stmt | None) -> bool:
    """Return whether the decorators of a definition leave it a function or class with no new attribute."""
    decorators: list[ast.expr] = getattr(node, "decorator_list", [])
    return all(_is_plain(index, source, decorator, node) for decorator in decorators)


def is_decorated_by_class(index: SourceIndex, source: Source, function: Function) -> bool:
    """Return whether the outermost decorator is a class, whose instance then takes the function's place."""
    if not function.decorator_list:
        return False
    found = _own_definition(index, source, function.decorator_list[0], function)
    return found is not None and found.kind == "class"


def gives_plain_function(index: SourceIndex, source: Source, factory: Function) -> bool:
    """Return whether `factory(function)` is sure to give a function, and sets no attribute on the way."""
    given = positional_names(factory)[:1]
    nodes = own_nodes(factory)
    if factory.decorator_list or any(map(_may_set_attribute, nodes)):
        return False
    inner = _inner_functions(factory)
    if not all(has_plain_decorators(index, source, function) for function in inner.values()):
        return False
    functions = {*given, *inner}
    if any(isinstance(node, ast.Call) and _passes_on(node, functions) for node in nodes):
        return False
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    results = [node.value for node in nodes if isinstance(node, ast.Return)]
    return bool(results) and all(_is_one_of(result, functions - assigned) for result in results)


def own_nodes(function: Function) -> list[ast.AST]:
    """Return the nodes of a function's body, without those of the functions and classes in it."""
    nodes: list[ast.AST] = list(function.body)
    for node in nodes:
        if not isinstance(node, Function | ast.Lambda | ast.ClassDef):
            nodes += ast.iter_child_nodes(node)
    return nodes


def _is_plain(index: SourceIndex, source: Source, decorator: ast.expr, at: ast.stmt | None) -> bool:
    callee = decorator.func if isinstance(decorator, ast.Call) else decorator
    if dotted(callee)[-1:] and dotted(callee)[-1] in _PLAIN and not _is_defined_here(source, callee):
        return True
    found = _own_definition(index, source, callee, at)
    if found is None or found.function is None or found.function is at or found.function.decorator_list:
        return False
    if callee is decorator:
        return gives_plain_function(index, found.source, found.function)
    # A decorator with arguments returns the real one.
    inner = _inner_functions(found.function)
    results = [dotted(node.value) for node in own_nodes(found.function) if isinstance(node, ast.Return)]
    if not results or not all(len(result) == 1 and result[0] in inner for result in results):
        return False
    return all(gives_plain_function(index, found.source, inner[result[0]]) for result in results)


def _own_definition(
    index: SourceIndex, source: Source, decorator: ast.expr, at: ast.stmt | None
) -> Definition | None:
    """Find a decorator that is the project's. Reading an installed package for one would cost too much."""
    path = dotted(decorator.func if isinstance(decorator, ast.Call) else decorator)
    bindings = source.scope.names.get(path[0], []) if path else []
    if not bindings:
        return None
    if bindings[-1].kind == "import":
        module = index.find(bindings[-1].module)
        if module is None or module.installed or is_foundation(module.name):
            return None
    found = index.expression(source, decorator.func if isinstance(decorator, ast.Call) else decorator, at)
    return index.through_aliases(found) if found else None


def _is_defined_here(source: Source, callee: ast.expr) -> bool:
    return any(binding.kind == "function" for binding in source.scope.names.get(dotted(callee)[0], ()))


def _is_function(index: SourceIndex, target: Definition, argument: ast.expr) -> bool:
    found = index.expression(target.source, argument, target.node)
    return isinstance(argument, ast.Lambda) or (found is not None and found.kind in ("function", "class"))


def _inner_functions(function: Function) -> dict[str, Function]:
    nodes = [node for node in own_nodes(function) if isinstance(node, Function)]
    names = [node.name for node in nodes]
    return {node.name: node for node in nodes if names.count(node.name) == 1}


def _may_set_attribute(node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute):
        is_set = isinstance(node.ctx, ast.Store) and node.attr not in ("__name__", "__qualname__", "__doc__")
        return is_set or node.attr in _SETTERS
    return isinstance(node, ast.Name) and node.id in _SETTERS


def _passes_on(call: ast.Call, functions: set[str]) -> bool:
    """Return whether a call gives one of the functions to code that may do anything with it."""
    callee = call.func.func if isinstance(call.func, ast.Call) else call.func
    if dotted(callee)[-1:] and dotted(callee)[-1] in _HARMLESS_CALLEES:
        return False
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    return any(isinstance(argument, ast.Name) and argument.id in functions for argument in arguments)


def _is_one_of(result: ast.expr | None, functions: set[str]) -> bool:
    match result:
        case ast.Name(name):
            return name in functions
        case ast.Call(ast.Call(wraps), [wrapper]) if dotted(wraps)[-1:] == ("wraps",):
            return _is_one_of(wrapper, functions)
    return isinstance(result, ast.Lambda)
