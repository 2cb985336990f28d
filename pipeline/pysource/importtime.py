"""What a module does while it is imported: which modules it imports, and which names it reads."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal
from weakref import WeakKeyDictionary

from .bindings import (
    Function,
    Path,
    Scope,
    child_statements,
    is_main_guard,
    is_type_checking,
    own_expressions,
)
from .source import Source

Role = Literal["call", "base", "mention"]


@dataclass(frozen=True)
class Read:
    """A dotted name that is evaluated."""

    node: ast.expr
    path: Path
    role: Role
    statement: ast.stmt
    """The innermost statement of the module's own scope that holds it."""


class ImportTime:
    def __init__(self, source: Source) -> None:
        self.imports: list[ast.Import | ast.ImportFrom] = []
        self.reads: list[Read] = []
        self._annotations = not postpones_annotations(source)
        for statement in source.tree.body:
            self._visit(statement, None, frozenset())

    def _visit(self, node: ast.stmt, holder: ast.stmt | None, shadowed: frozenset[str]) -> None:
        if isinstance(node, ast.Import | ast.ImportFrom):
            self.imports.append(node)
            return
        for part, role in self._evaluated(node):
            found = reads_in(part, role)
            self.reads += [Read(*each, holder or node) for each in found if each[1][0] not in shadowed]
        if isinstance(node, ast.ClassDef):
            for child in node.body:
                self._visit(child, holder or node, shadowed)
                shadowed |= set(Scope([child], "").names)
        elif isinstance(node, ast.If) and (is_type_checking(node.test) or is_main_guard(node)):
            for child in node.orelse:
                self._visit(child, holder, shadowed)
        elif not isinstance(node, Function):
            for child in child_statements(node):
                self._visit(child, holder, shadowed)

    def _evaluated(self, node: ast.stmt) -> Iterator[tuple[ast.AST, Role]]:
        for decorator in getattr(node, "decorator_list", ()):
            yield decorator, "call"
        parts: Iterable[ast.AST | None]
        if isinstance(node, Function):
            parts = [*defaults_of(node), *(annotations_of(node) if self._annotations else ())]
        elif isinstance(node, ast.ClassDef):
            yield from ((base, "base") for base in node.bases)
            parts = node.keywords
        elif isinstance(node, ast.AnnAssign) and not self._annotations:
            parts = [node.value]
        else:
            parts = own_expressions(node)
        yield from ((part, "mention") for part in parts if part)


_FACTS: WeakKeyDictionary[Source, ImportTime] = WeakKeyDictionary()
_MENTIONS: WeakKeyDictionary[ast.AST, list[str]] = WeakKeyDictionary()


def import_time(source: Source) -> ImportTime:
    if source not in _FACTS:
        _FACTS[source] = ImportTime(source)
    return _FACTS[source]


def reads_in(node: ast.AST, role: Role = "mention") -> Iterator[tuple[ast.expr, Path, Role]]:
    """The longest dotted names that evaluating an expression reads."""
    if isinstance(node, ast.Constant):
        return
    if isinstance(node, ast.expr) and (path := read_path(node)):
        if isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            yield node, path, role
        elif isinstance(node, ast.Attribute | ast.Subscript):
            yield from reads_in(node.value)
    elif isinstance(node, ast.Call):
        yield from reads_in(node.func, "call")
        for argument in (*node.args, *node.keywords):
            yield from reads_in(argument)
    elif isinstance(node, ast.Subscript):
        yield from reads_in(node.value, role if role == "base" else "mention")
        yield from reads_in(node.slice)
    else:
        for child in ast.iter_child_nodes(node.args if isinstance(node, ast.Lambda) else node):
            yield from reads_in(child)


def split_read(node: ast.AST) -> tuple[ast.expr, str] | None:
    """The owner and the name in `a.b`, `getattr(a, "b")`, `a.__dict__["b"]` and `vars(a)["b"]`."""
    match node:
        case (
            ast.Attribute(owner, str(name))
            | ast.Call(ast.Name("getattr"), [owner, ast.Constant(str(name)), *_])
            | ast.Subscript(ast.Attribute(owner, "__dict__"), ast.Constant(str(name)))
            | ast.Subscript(ast.Call(ast.Name("vars"), [owner]), ast.Constant(str(name)))
        ):
            return owner, name
    return None


def read_path(node: ast.AST) -> Path:
    if isinstance(node, ast.Name):
        return (node.id,)
    split = split_read(node)
    return (*owner, split[1]) if split and (owner := read_path(split[0])) else ()


def defaults_of(function: Function) -> list[ast.expr]:
    return [each for each in (*function.args.defaults, *function.args.kw_defaults) if each]


def annotations_of(function: Function) -> list[ast.expr]:
    given = function.args
    parameters = (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg)
    return [each for each in (*(one and one.annotation for one in parameters), function.returns) if each]


def postpones_annotations(source: Source) -> bool:
    futures = (each for each in source.tree.body[:10] if isinstance(each, ast.ImportFrom))
    return any(
        each.module == "__future__" and "annotations" in [one.name for one in each.names] for each in futures
    )


def reached_statements(source: Source, start: Iterable[str]) -> dict[str, list[ast.stmt]]:
    """The globals that code may touch if it starts from these, each with the statements that bind it."""
    reached: dict[str, list[ast.stmt]] = {}
    pending = list(start)
    while pending:
        if (name := pending.pop()) not in reached:
            reached[name] = [each.node for each in source.scope.names.get(name, ())]
            pending += [mentioned for node in reached[name] for mentioned in _names_in(node)]
    return reached


def _names_in(node: ast.AST) -> list[str]:
    if node not in _MENTIONS:
        _MENTIONS[node] = sorted({each.id for each in ast.walk(node) if isinstance(each, ast.Name)})
    return _MENTIONS[node]
