"""Which statements of a module, class or function body bind which names."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

Function = ast.FunctionDef | ast.AsyncFunctionDef
Path = tuple[str, ...]
STAR = "*"


@dataclass(frozen=True)
class Binding:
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


class Scope:
    """The bindings of one body, in source order. A star import is bound to the name `*`."""

    def __init__(self, body: Sequence[ast.stmt], package: str) -> None:
        self.package = package
        self.names: dict[str, list[Binding]] = {}
        self.hints: dict[str, list[Binding]] = {}
        """What is bound only for type checkers, which is how a lazy module tells where its names are."""
        self.attributes: dict[Path, list[ast.stmt]] = {}
        """The statements that assign to a dotted name, such as `K.forward = ...`."""
        for statement in body:
            self._scan(statement, statement, self.names)

    def only(self, name: str) -> Binding | None:
        """The binding of a name that is bound once, whatever branch is taken."""
        found = self.names.get(name, [])
        return found[0] if len(found) == 1 and found[0].node is found[0].statement else None

    def always_binds(self, name: str) -> bool:
        found = self.names.get(name, [])
        if any(each.kind == "delete" for each in found):
            return False
        nodes = {each.node for each in found}
        return any(_always_runs(each.statement, nodes) for each in found)

    def _scan(self, node: ast.stmt, statement: ast.stmt, table: dict[str, list[Binding]]) -> None:
        for binding in self._bindings(node, statement):
            table.setdefault(binding.name, []).append(binding)
        if isinstance(node, Function | ast.ClassDef):
            return
        if (assigned := assigned_attributes(node)) and not is_main_guard(statement):
            for path, _ in assigned:
                self.attributes.setdefault(path, []).append(statement)
        hinted = node.body if isinstance(node, ast.If) and is_type_checking(node.test) else []
        for child in child_statements(node):
            if not (is_main_guard(node) and child in getattr(node, "body", ())):
                self._scan(child, statement, self.hints if child in hinted else table)

    def _bindings(self, node: ast.stmt, statement: ast.stmt) -> Iterator[Binding]:
        if isinstance(node, Function):
            yield Binding(node.name, "function", node, statement)
        elif isinstance(node, ast.ClassDef):
            yield Binding(node.name, "class", node, statement)
        elif isinstance(node, ast.Import):
            for alias in node.names:
                module = alias.name if alias.asname else alias.name.partition(".")[0]
                yield Binding(alias.asname or module, "import", node, statement, module)
        elif isinstance(node, ast.ImportFrom):
            module = imported_module(node, self.package)
            for alias in node.names:
                yield Binding(alias.asname or alias.name, "import", node, statement, module, alias.name)
        elif not (isinstance(node, ast.AnnAssign) and node.value is None):
            for name in _stored_names(node):
                yield Binding(name, "delete" if isinstance(node, ast.Delete) else "value", node, statement)


def child_statements(node: ast.AST) -> Iterator[ast.stmt]:
    """The statements directly inside a compound one."""
    for field in ("body", "handlers", "cases", "orelse", "finalbody"):
        for child in getattr(node, field, ()):
            yield from [child] if isinstance(child, ast.stmt) else child.body


def all_statements(node: ast.AST) -> Iterator[ast.stmt]:
    """Every statement at any depth, far faster than a walk over all nodes."""
    pending = list(child_statements(node))[::-1]
    while pending:
        yield (statement := pending.pop())
        if hasattr(statement, "body") or hasattr(statement, "cases"):
            pending += list(child_statements(statement))[::-1]


def own_expressions(node: ast.stmt) -> Iterator[ast.AST]:
    """The parts of a statement that are not statements themselves."""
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
            if isinstance(part, ast.MatchAs | ast.MatchStar) and part.name:
                yield part.name
            elif isinstance(part, ast.Subscript):
                match part:
                    case ast.Subscript(ast.Call(ast.Name("globals")), ast.Constant(str(name)), ast.Store()):
                        yield name
            pending += ast.iter_child_nodes(part)


def _always_runs(node: ast.stmt, wanted: set[ast.stmt]) -> bool:
    def block(body: list[ast.stmt]) -> bool:
        return any(isinstance(each, ast.Raise) or _always_runs(each, wanted) for each in body)

    if isinstance(node, ast.If):
        return block(node.orelse) and (is_type_checking(node.test) or block(node.body))
    if isinstance(node, ast.Try):
        return block(node.body + node.orelse) and all(block(each.body) for each in node.handlers)
    return node in wanted and not isinstance(node, ast.For | ast.While | ast.Match)


def assigned_attributes(node: ast.stmt) -> list[tuple[Path, ast.expr]]:
    """The dotted names and values of `a.b = value` and `setattr(a, "b", value)`."""
    match node:
        case ast.Assign(targets=targets, value=value):
            return [(path, value) for each in targets if len(path := dotted(each)) > 1]
        case ast.Expr(ast.Call(ast.Name("setattr"), [owner, ast.Constant(str(name)), value])) if dotted(
            owner
        ):
            return [((*dotted(owner), name), value)]
    return []


def dotted(node: ast.AST | None) -> Path:
    """The parts of `a.b.c`; empty for any other expression."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return (node.id, *reversed(parts)) if isinstance(node, ast.Name) else ()


def assigned_value(node: ast.AST | None) -> ast.expr | None:
    """What `name = value` assigns, unless it unpacks."""
    if isinstance(node, ast.Assign) and all(isinstance(each, ast.Name) for each in node.targets):
        return node.value
    return node.value if isinstance(node, ast.AnnAssign) else None


def imported_module(node: ast.ImportFrom, package: str) -> str:
    if not node.level:
        return node.module or ""
    base = package.rsplit(".", node.level - 1)[0]
    return f"{base}.{node.module}" if node.module else base


def is_type_checking(test: ast.expr) -> bool:
    return dotted(test)[-1:] == ("TYPE_CHECKING",)


def is_main_guard(node: ast.stmt) -> bool:
    match node:
        case ast.If(test=ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")])):
            return True
    return False


def position(node: ast.stmt | ast.expr) -> tuple[int, int]:
    return node.lineno, node.col_offset
