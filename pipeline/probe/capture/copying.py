"""Copy a function that was defined inside another into a factory of its own."""

from __future__ import annotations

import ast
import dis
import linecache
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType
from typing import Any

from .names import Inexpressible

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


@dataclass
class Copy:
    """A factory's body, and what to pass for each of its parameters."""

    body: str
    arguments: dict[str, Any]
    home: str | None
    """The parameter that takes the function's own module, whose variables it reads."""


def copy_of(function: FunctionType) -> Copy:
    code = function.__code__
    node = _definition(code)
    if any(isinstance(each, ast.Global | ast.Nonlocal) for each in ast.walk(node)):
        raise Inexpressible("it is defined inside a function, and assigns to that function's or global names")
    if "__class__" in code.co_freevars:
        raise Inexpressible("it is a method of a class that is defined inside a function")
    arguments = _free_variables(function)
    local = {name for each in _codes(code) for name in (*each.co_varnames, *each.co_cellvars)}
    variables = set()
    for name in _global_names(code).intersection(function.__globals__):
        value = function.__globals__[name]
        if callable(value) or isinstance(value, ModuleType):
            arguments[name] = value
        elif name in local:
            raise Inexpressible(
                f"it is defined inside a function, and has both a global and a local `{name}`"
            )
        else:
            variables.add(name)
    arguments = dict(sorted(arguments.items())) | _take_defaults(node, function)
    node = _ThroughModule(variables).visit(node)
    name = getattr(node, "name", "")
    if arguments.get(name) is function:
        del arguments[name]
    body = f"{ast.unparse(node)}\n\nreturn {name}" if name else f"return {ast.unparse(node)}"
    return Copy(_indent(body), arguments, _ThroughModule.HOME if variables else None)


def _indent(body: str) -> str:
    """By the syntax tree, since indenting text would change a string that spans lines."""
    outer = ast.parse("def _(): pass").body[0]
    assert isinstance(outer, ast.FunctionDef)
    outer.body = ast.parse(body).body
    return ast.unparse(outer).partition("\n")[2].lstrip("\n")


def _definition(code: CodeType) -> _Definition:
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    except (SyntaxError, ValueError):
        tree = ast.parse("")
    found = [
        node
        for node in ast.walk(tree)
        if isinstance(node, _Definition)
        and getattr(node, "name", "<lambda>") == code.co_name
        and min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) == code.co_firstlineno
    ]
    if len(found) != 1:
        where = f"line {code.co_firstlineno} has several" if found else "its source cannot be found"
        raise Inexpressible(f"it is a function with no importable name, and {where}")
    return found[0]


def _free_variables(function: FunctionType) -> dict[str, Any]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    try:
        return {name: cell.cell_contents for name, cell in cells}
    except ValueError:
        raise Inexpressible("it uses a variable of the enclosing function that was never set") from None


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _global_names(code: CodeType) -> set[str]:
    steps = (step for each in _codes(code) for step in dis.get_instructions(each))
    return {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}


def _take_defaults(node: _Definition, function: FunctionType) -> dict[str, Any]:
    """Strip what the enclosing function worked out: decorators, annotations and defaults but literals."""
    signature, passed = node.args, {}

    def default(written: ast.expr, name: str, value: Any) -> ast.expr:
        if isinstance(written, ast.Constant):
            return written
        passed[f"default_{name}"] = value
        return ast.Name(f"default_{name}", ast.Load())

    positional = [*signature.posonlyargs, *signature.args]
    last = zip(positional[::-1], signature.defaults[::-1], (function.__defaults__ or ())[::-1], strict=False)
    signature.defaults = [default(written, each.arg, value) for each, written, value in last][::-1]
    signature.kw_defaults = [
        written and default(written, each.arg, (function.__kwdefaults__ or {}).get(each.arg))
        for each, written in zip(signature.kwonlyargs, signature.kw_defaults, strict=True)
    ]
    for each in (*positional, *signature.kwonlyargs, signature.vararg, signature.kwarg):
        if each is not None:
            each.annotation = None
    if not isinstance(node, ast.Lambda):
        node.decorator_list, node.returns = [], None
    return passed


class _ThroughModule(ast.NodeTransformer):
    """A global variable is read from its module at each call, as before."""

    HOME = "home_module"

    def __init__(self, names: set[str]) -> None:
        self.names = names

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id not in self.names:
            return node
        return ast.Attribute(ast.Name(self.HOME, ast.Load()), node.id, ast.Load())
