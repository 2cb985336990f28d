"""Which statements of a module, class or function body bind which names."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

Function = ast.FunctionDef | ast.AsyncFunctionDef
DottedName = tuple[str, ...]
"""The parts of `a.b.c`."""
STAR = "*"


@dataclass(frozen=True)
class Binding:
    """One name that one statement binds or deletes."""

    name: str
    kind: Literal["function", "class", "value", "import", "delete"]
    node: ast.stmt
    """The statement that binds the name."""
    statement: ast.stmt
    """The statement of the body itself: `node`, or the `if` or `try` around it."""
    module: str = ""
    """For an import: the absolute name of the module."""
    attribute: str | None = None
    """For `from module import attribute`."""

    @property
    def is_nested(self) -> bool:
        """Whether it stands inside a compound statement, and so may not run."""
        return self.node is not self.statement

    @property
    def imported_name(self) -> str:
        """The dotted name of what an import binds."""
        if self.attribute is None:
            return self.module
        return f"{self.module}.{self.attribute}"


class Scope:
    """The bindings of one body, in source order. A star import is bound to the name `*`."""

    def __init__(self, body: Sequence[ast.stmt], package: str, *, every_branch: bool = False) -> None:
        """With `every_branch`, what only a type checker or a script's main block binds counts too."""
        self.package = package
        self.names: dict[str, list[Binding]] = {}
        self.hints: dict[str, list[Binding]] = {}
        """What is bound only for type checkers, which is how a lazy module tells where its names are."""
        self.attributes: dict[DottedName, list[ast.stmt]] = {}
        """The statements that assign to a dotted name, such as `K.forward = ...`."""
        self._every_branch = every_branch
        for statement in body:
            self._scan(statement, statement, self.names)

    def only(self, name: str) -> Binding | None:
        """Give the binding of a name that is bound once, whatever branch is taken."""
        bindings = self.names.get(name, [])
        if len(bindings) == 1 and not bindings[0].is_nested:
            return bindings[0]
        return None

    def always_binds(self, name: str) -> bool:
        """Say whether every way through the body leaves the name bound."""
        bindings = self.names.get(name, [])
        if any(binding.kind == "delete" for binding in bindings):
            return False
        nodes = {binding.node for binding in bindings}
        return any(_always_runs(binding.statement, nodes) for binding in bindings)

    def _scan(self, node: ast.stmt, statement: ast.stmt, table: dict[str, list[Binding]]) -> None:
        for binding in self._bindings(node, statement):
            table.setdefault(binding.name, []).append(binding)
        if isinstance(node, Function | ast.ClassDef):
            return
        for path, _ in assigned_attributes(node):
            if not is_main_guard(statement):
                self.attributes.setdefault(path, []).append(statement)
        children = list(child_statements(node))
        if isinstance(node, ast.If) and not self._every_branch:
            if is_type_checking(node.test):
                for child in node.body:
                    self._scan(child, statement, self.hints)
                children = node.orelse
            elif is_main_guard(node):
                children = node.orelse
        for child in children:
            self._scan(child, statement, table)

    def _bindings(self, node: ast.stmt, statement: ast.stmt) -> Iterator[Binding]:
        if isinstance(node, Function):
            yield Binding(node.name, "function", node, statement)
        elif isinstance(node, ast.ClassDef):
            yield Binding(node.name, "class", node, statement)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield from import_bindings(node, self.package, statement)
        elif isinstance(node, ast.Delete):
            yield from (Binding(name, "delete", node, statement) for name in _stored_names(node))
        elif not (isinstance(node, ast.AnnAssign) and node.value is None):
            yield from (Binding(name, "value", node, statement) for name in _stored_names(node))


def import_bindings(
    node: ast.Import | ast.ImportFrom, package: str, statement: ast.stmt | None = None
) -> Iterator[Binding]:
    """Give what an import in a module of `package` binds. `statement` is the compound one around it."""
    statement = statement or node
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            module = imported_module(node, package)
            name = alias.asname or alias.name
            if module:
                yield Binding(name, "import", node, statement, module, alias.name)
            else:
                # `from . import name` in a folder that is itself an import root.
                yield Binding(name, "import", node, statement, alias.name)
        elif alias.asname:
            yield Binding(alias.asname, "import", node, statement, alias.name)
        else:
            top = alias.name.partition(".")[0]
            yield Binding(top, "import", node, statement, top)


def imported_module(node: ast.ImportFrom, package: str) -> str:
    """Give the absolute name of the module in a `from` statement. Above every package, that is empty."""
    parts = []
    if node.level:
        parts = package.split(".")
        parts = parts[: max(len(parts) - node.level + 1, 0)]
    return ".".join(part for part in (*parts, node.module) if part)


def child_statements(node: ast.AST) -> Iterator[ast.stmt]:
    """Give the statements directly inside a compound one."""
    for block in child_blocks(node):
        yield from block


def child_blocks(node: ast.AST) -> Iterator[list[ast.stmt]]:
    """Give each indented block of a compound statement, in source order."""
    if hasattr(node, "body"):
        yield node.body
    for clause in (*getattr(node, "handlers", ()), *getattr(node, "cases", ())):
        yield clause.body
    if hasattr(node, "orelse"):
        yield node.orelse
    if hasattr(node, "finalbody"):
        yield node.finalbody


def all_statements(node: ast.AST) -> Iterator[ast.stmt]:
    """Give every statement at any depth, in source order, without visiting any expression."""
    pending = list(child_statements(node))[::-1]
    while pending:
        statement = pending.pop()
        yield statement
        if hasattr(statement, "body") or hasattr(statement, "cases"):
            pending += list(child_statements(statement))[::-1]


def own_expressions(node: ast.stmt) -> Iterator[ast.AST]:
    """Give the parts of a statement that are not statements themselves."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ExceptHandler | ast.match_case):
            yield from (part for part in ast.iter_child_nodes(child) if not isinstance(part, ast.stmt))
        elif not isinstance(child, ast.stmt):
            yield child


def _stored_names(node: ast.stmt) -> Iterator[str]:
    pending = list(own_expressions(node))
    while pending:
        part = pending.pop()
        if isinstance(part, ast.Name):
            if not isinstance(part.ctx, ast.Load):
                yield part.id
        elif isinstance(part, ast.comprehension):
            pending += part.ifs
        elif not isinstance(part, ast.Lambda | ast.Constant):
            match part:
                case ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
                    yield name
                case ast.Subscript(ast.Call(ast.Name("globals")), ast.Constant(str(name)), ast.Store()):
                    yield name
            pending += ast.iter_child_nodes(part)


def _always_runs(node: ast.stmt, wanted: set[ast.stmt]) -> bool:
    """Whether a statement cannot end normally without running one of `wanted`."""

    def block(body: list[ast.stmt]) -> bool:
        return any(isinstance(child, ast.Raise) or _always_runs(child, wanted) for child in body)

    if isinstance(node, ast.If):
        return block(node.orelse) and (is_type_checking(node.test) or block(node.body))
    if isinstance(node, ast.Try):
        return block(node.body + node.orelse) and all(block(handler.body) for handler in node.handlers)
    return node in wanted and not isinstance(node, ast.For | ast.While | ast.Match)


def assigned_attributes(node: ast.stmt) -> list[tuple[DottedName, ast.expr]]:
    """List the dotted names and values of `a.b = value` and `setattr(a, "b", value)`."""
    match node:
        case ast.Assign(targets=targets, value=value):
            paths = [dotted(target) for target in targets]
            return [(path, value) for path in paths if len(path) > 1]
        case ast.Expr(ast.Call(ast.Name("setattr"), [owner, ast.Constant(str(name)), value])):
            if path := dotted(owner):
                return [((*path, name), value)]
    return []


def assigned_value(node: ast.AST | None) -> ast.expr | None:
    """Give what `name = value` assigns, unless it unpacks."""
    if isinstance(node, ast.Assign) and all(isinstance(target, ast.Name) for target in node.targets):
        return node.value
    if isinstance(node, ast.AnnAssign):
        return node.value
    return None


def dotted(node: ast.AST | None) -> DottedName:
    """Split `a.b.c` into its parts. Any other expression has none."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    if isinstance(node, ast.Name):
        return (node.id, *reversed(parts))
    return ()


def parameters(function: Function | ast.Lambda) -> list[ast.arg]:
    """List all the parameters of a function, in the order of its signature."""
    signature = function.args
    slots = (*signature.posonlyargs, *signature.args, signature.vararg, *signature.kwonlyargs)
    return [parameter for parameter in (*slots, signature.kwarg) if parameter]


def positional_names(function: Function) -> list[str]:
    """List the parameters that can be passed by position."""
    return [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]


def defaults_by_name(function: Function) -> dict[str, ast.expr]:
    """Give the default value of each parameter that has one."""
    signature = function.args
    positional = positional_names(function)
    defaults = dict(
        zip(positional[len(positional) - len(signature.defaults) :], signature.defaults, strict=True)
    )
    for parameter, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True):
        if default:
            defaults[parameter.arg] = default
    return defaults


def is_type_checking(test: ast.expr) -> bool:
    """Say whether a test is `TYPE_CHECKING`, however that is imported."""
    return dotted(test)[-1:] == ("TYPE_CHECKING",)


def is_main_guard(node: ast.stmt) -> bool:
    """Say whether a statement is `if __name__ == "__main__"`."""
    match node:
        case ast.If(test=ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")])):
            return True
    return False


def position(node: ast.stmt | ast.expr) -> tuple[int, int]:
    """Give the line and column at which a node starts, to order it by."""
    return node.lineno, node.col_offset
