"""What a module does while it is imported: which modules it imports, and which names it reads."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal
from weakref import WeakKeyDictionary

from .bindings import (
    DottedName,
    Function,
    Scope,
    child_statements,
    defaults_by_name,
    import_bindings,
    is_main_guard,
    is_type_checking,
    own_expressions,
    parameters,
)
from .source import Source, with_parents

Role = Literal["call", "base", "mention"]


@dataclass(frozen=True)
class Read:
    """A dotted name that is evaluated."""

    node: ast.expr
    path: DottedName
    role: Role
    statement: ast.stmt
    """The innermost statement of the module's own scope that holds it."""


class ImportTime:
    """The imports and the reads of globals that run when a module is imported, in source order."""

    def __init__(self, source: Source) -> None:
        self.imports: list[ast.Import | ast.ImportFrom] = []
        self.reads: list[Read] = []
        self._evaluates_annotations = not postpones_annotations(source)
        for statement in source.tree.body:
            self._visit(statement, None, frozenset())

    def _visit(self, node: ast.stmt, outer_class: ast.stmt | None, shadowed: frozenset[str]) -> None:
        if isinstance(node, ast.Import | ast.ImportFrom):
            self.imports.append(node)
            return
        statement = outer_class or node
        for part, role_of_part in self._evaluated(node):
            for expression, path, role in reads_in(part, role_of_part):
                if path[0] not in shadowed:
                    self.reads.append(Read(expression, path, role, statement))
        if isinstance(node, ast.ClassDef):
            for child in node.body:
                self._visit(child, statement, shadowed)
                shadowed |= set(Scope([child], "").names)
        elif isinstance(node, ast.If) and (is_type_checking(node.test) or is_main_guard(node)):
            for child in node.orelse:
                self._visit(child, outer_class, shadowed)
        elif not isinstance(node, Function):
            for child in child_statements(node):
                self._visit(child, outer_class, shadowed)

    def _evaluated(self, node: ast.stmt) -> Iterator[tuple[ast.AST, Role]]:
        for decorator in getattr(node, "decorator_list", ()):
            yield decorator, "call"
        parts: list[ast.AST | None] = []
        if isinstance(node, Function):
            parts += defaults_of(node)
            if self._evaluates_annotations:
                parts += annotations_of(node)
        elif isinstance(node, ast.ClassDef):
            yield from ((base, "base") for base in node.bases)
            parts += node.keywords
        elif isinstance(node, ast.AnnAssign) and not self._evaluates_annotations:
            parts.append(node.value)
        else:
            parts += own_expressions(node)
        yield from ((part, "mention") for part in parts if part)


_IMPORT_TIMES: WeakKeyDictionary[Source, ImportTime] = WeakKeyDictionary()
_MENTIONS: WeakKeyDictionary[ast.AST, list[str]] = WeakKeyDictionary()


def import_time(source: Source) -> ImportTime:
    """Give what a module does while it is imported, which is worked out once."""
    if source not in _IMPORT_TIMES:
        _IMPORT_TIMES[source] = ImportTime(source)
    return _IMPORT_TIMES[source]


def loaded_modules(node: ast.Import | ast.ImportFrom, package: str) -> list[str]:
    """List the names that an import statement loads if they are modules, outermost first."""
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    else:
        names = [binding.imported_name for binding in import_bindings(node, package)]
    return list(dict.fromkeys(module for name in names for module in with_parents(name)))


def reads_in(node: ast.AST, role: Role = "mention") -> Iterator[tuple[ast.expr, DottedName, Role]]:
    """Give the longest dotted names that evaluating an expression reads."""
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
        # `Base[T]` still derives from `Base`, but `table[key]()` does not call the table.
        yield from reads_in(node.value, role if role == "base" else "mention")
        yield from reads_in(node.slice)
    elif isinstance(node, ast.Lambda):
        yield from reads_in(node.args)
    else:
        for child in ast.iter_child_nodes(node):
            yield from reads_in(child)


def split_read(node: ast.AST) -> tuple[ast.expr, str] | None:
    """Give the owner and the name in `a.b`, `getattr(a, "b")`, `a.__dict__["b"]` and `vars(a)["b"]`."""
    match node:
        case (
            ast.Attribute(owner, str(name))
            | ast.Call(ast.Name("getattr"), [owner, ast.Constant(str(name)), *_])
            | ast.Subscript(ast.Attribute(owner, "__dict__"), ast.Constant(str(name)))
            | ast.Subscript(ast.Call(ast.Name("vars"), [owner]), ast.Constant(str(name)))
        ):
            return owner, name
    return None


def read_path(node: ast.AST) -> DottedName:
    """Give the dotted name that an expression reads, in any of the spellings of `split_read`."""
    names: list[str] = []
    while split := split_read(node):
        node, name = split
        names.insert(0, name)
    if isinstance(node, ast.Name):
        return (node.id, *names)
    return ()


def defaults_of(function: Function) -> list[ast.expr]:
    """List the default values of a function's parameters."""
    return list(defaults_by_name(function).values())


def annotations_of(function: Function) -> list[ast.expr]:
    """List the annotations of a function's parameters and of its result."""
    annotations = [parameter.annotation for parameter in parameters(function)]
    return [annotation for annotation in (*annotations, function.returns) if annotation]


def postpones_annotations(source: Source) -> bool:
    """Say whether a module has `from __future__ import annotations`."""
    for statement in source.tree.body[:10]:
        match statement:
            case ast.ImportFrom("__future__", names) if any(alias.name == "annotations" for alias in names):
                return True
    return False


def reached_statements(source: Source, start: Iterable[str]) -> dict[str, list[ast.stmt]]:
    """Find the globals that code may touch if it starts from these, each with the statements that bind it."""
    reached: dict[str, list[ast.stmt]] = {}
    pending = list(start)
    while pending:
        name = pending.pop()
        if name not in reached:
            reached[name] = [binding.node for binding in source.scope.names.get(name, ())]
            pending += [mentioned for node in reached[name] for mentioned in _names_in(node)]
    return reached


def _names_in(statement: ast.AST) -> list[str]:
    if statement not in _MENTIONS:
        _MENTIONS[statement] = sorted({node.id for node in ast.walk(statement) if isinstance(node, ast.Name)})
    return _MENTIONS[statement]
