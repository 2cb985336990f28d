"""Copy a function that was defined inside another into a factory of its own."""

from __future__ import annotations

import ast
import contextlib
import dis
import importlib.util
import linecache
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType

from ...formats.capture import HOME
from ..nested_code import codes_in
from .names import Inexpressible

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


@dataclass
class FunctionCopy:
    """A factory's body, and what to pass for each of its parameters."""

    body: str
    arguments: dict[str, object]
    home: str | None
    """The parameter that takes the function's own module, whose variables it reads."""


def copy_of(function: FunctionType) -> FunctionCopy:
    """Write a function's source as the body of a factory, or raise `Inexpressible`."""
    code = function.__code__
    node = _definition(code)
    shared = {name for inner in ast.walk(node) if isinstance(inner, ast.Nonlocal) for name in inner.names}
    if not shared.isdisjoint(code.co_freevars):
        raise Inexpressible("it is defined inside a function, and assigns to that function's variables")
    if "__class__" in code.co_freevars:
        raise Inexpressible("it is a method of a class that is defined inside a function")
    arguments = _free_variables(function)
    constants, variables = _globals_read(function)
    arguments = dict(sorted((arguments | constants).items())) | _take_defaults(node, function)
    node = ThroughModule(variables, function.__globals__.get("__package__")).visit(node)
    if isinstance(node, ast.Lambda):
        body = f"return {ast.unparse(node)}"
    else:
        marks = _own_attributes(function)
        arguments |= {f"mark_{name}": value for name, value in marks.items()}
        setting = "".join(f"{node.name}.{name} = mark_{name}\n" for name in marks)
        body = f"{ast.unparse(node)}\n\n{setting}return {node.name}"
        # A function that calls itself finds the copy under that name.
        if arguments.get(node.name) is function:
            del arguments[node.name]
    return FunctionCopy(_indent(body), arguments, HOME if variables else None)


def _own_attributes(function: FunctionType) -> dict[str, object]:
    """Give what was set on a function, less what `functools.wraps` has taken from the one it wraps."""
    taken = getattr(vars(function).get("__wrapped__"), "__dict__", {})
    return {
        name: value
        for name, value in vars(function).items()
        if name != "__wrapped__" and name.isidentifier() and not (name in taken and taken[name] is value)
    }


def _globals_read(function: FunctionType) -> tuple[dict[str, object], set[str]]:
    """Split a function's globals into code and modules, which can be passed in, and variables."""
    code = function.__code__
    local = {name for inner in codes_in(code) for name in (*inner.co_varnames, *inner.co_cellvars)}
    constants = {}
    variables = set()
    assigned = global_names(code, ("STORE_GLOBAL", "DELETE_GLOBAL"))
    for name in assigned | global_names(code).intersection(function.__globals__):
        value = function.__globals__.get(name)
        if name not in assigned and (callable(value) or isinstance(value, ModuleType)):
            constants[name] = value
        elif name in local:
            raise Inexpressible(
                f"it is defined inside a function, and has both a global and a local `{name}`"
            )
        else:
            variables.add(name)
    return constants, variables


def _indent(body: str) -> str:
    """Indent by the syntax tree, since indenting text would change a string that spans lines."""
    outer = ast.parse("def _(): pass").body[0]
    assert isinstance(outer, ast.FunctionDef)
    outer.body = ast.parse(body).body
    return ast.unparse(outer).partition("\n")[2].lstrip("\n")


def _definition(code: CodeType) -> _Definition:
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    except (SyntaxError, ValueError):
        tree = ast.parse("")
    found = [node for node in ast.walk(tree) if isinstance(node, _Definition) and _defines(node, code)]
    if not found:
        raise Inexpressible("it is a function with no importable name, and its source cannot be found")
    if len(found) > 1:
        found = _spanning(found, code) or found
    if len(found) > 1:
        raise Inexpressible(
            f"it is a function with no importable name, and line {code.co_firstlineno} has several"
        )
    return found[0]


def _spanning(candidates: list[_Definition], code: CodeType) -> list[_Definition]:
    """Choose among the lambdas of one line by the columns of their code, which Python 3.10 does not keep."""
    spans = [
        ((line, column), (end_line, end_column))
        for line, end_line, column, end_column in getattr(code, "co_positions", tuple)()
        if end_column
    ]
    around: list[_Definition] = [
        node
        for node in candidates
        if isinstance(node, ast.Lambda) and spans and all(_is_within(span, node.body) for span in spans)
    ]
    # Outer nodes are listed first.
    return around[-1:]


def _is_within(span: tuple[tuple[int, int], tuple[int, int]], node: ast.expr) -> bool:
    start, end = span
    return (node.lineno, node.col_offset) <= start and end <= (node.end_lineno or 0, node.end_col_offset or 0)


def _defines(node: _Definition, code: CodeType) -> bool:
    if isinstance(node, ast.Lambda):
        return (code.co_name, code.co_firstlineno) == ("<lambda>", node.lineno)
    first_line = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
    return (code.co_name, code.co_firstlineno) == (node.name, first_line)


def _free_variables(function: FunctionType) -> dict[str, object]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    try:
        return {name: cell.cell_contents for name, cell in cells}
    except ValueError:
        raise Inexpressible("it uses a variable of the enclosing function that was never set") from None


def closure_of(function: FunctionType) -> list[object]:
    """List what a function's closure holds, less the variables that were never set."""
    held = []
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):
            held.append(cell.cell_contents)
    return held


def global_names(code: CodeType, operations: tuple[str, ...] = ("LOAD_GLOBAL", "LOAD_NAME")) -> set[str]:
    """Collect the globals that some code reads, or uses in other `operations`."""
    steps = (step for inner in codes_in(code) for step in dis.get_instructions(inner))
    return {step.argval for step in steps if step.opname in operations}


def _take_defaults(node: _Definition, function: FunctionType) -> dict[str, object]:
    """Strip what the enclosing function worked out: decorators, annotations and defaults but literals.

    Returns the values of those defaults, by the factory's parameters that stand for them.
    """
    signature = node.args
    passed = {}

    def default(written: ast.expr, name: str, value: object) -> ast.expr:
        if isinstance(written, ast.Constant):
            return written
        passed[f"default_{name}"] = value
        return ast.Name(f"default_{name}", ast.Load())

    positional = [*signature.posonlyargs, *signature.args]
    # Defaults belong to the last parameters.
    last = zip(positional[::-1], signature.defaults[::-1], (function.__defaults__ or ())[::-1], strict=False)
    signature.defaults = [default(written, parameter.arg, value) for parameter, written, value in last][::-1]
    keyword_values = function.__kwdefaults__ or {}
    for place, parameter in enumerate(signature.kwonlyargs):
        if written := signature.kw_defaults[place]:
            signature.kw_defaults[place] = default(written, parameter.arg, keyword_values.get(parameter.arg))
    for parameter in filter(None, [*positional, *signature.kwonlyargs, signature.vararg, signature.kwarg]):
        parameter.annotation = None
    if not isinstance(node, ast.Lambda):
        node.decorator_list = []
        node.returns = None
    return passed


class ThroughModule(ast.NodeTransformer):
    """Makes a copy use the global variables of the real function's module, and import as from there."""

    def __init__(self, names: set[str], package: str | None) -> None:
        self.names = names
        self.package = package

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id not in self.names:
            return node
        return ast.Attribute(ast.Name(HOME, ast.Load()), node.id, node.ctx)

    def visit_Global(self, node: ast.Global) -> ast.stmt:
        return ast.Pass()

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt:
        module = importlib.util.resolve_name("." * node.level + (node.module or ""), self.package)
        return ast.ImportFrom(module, node.names, 0)
