"""Which statements may have given a variable its value, as seen from a line of a module or a function."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from .bindings import Binding, Function, Scope, child_blocks, parameters
from .source import Source

_AFTER_THE_END = sys.maxsize


@dataclass(frozen=True)
class SourceLine:
    """Where an expression stands. By default, that is after the module's last statement."""

    source: Source
    functions: tuple[Function, ...] = ()
    """Those around it, outermost first."""
    line: int = _AFTER_THE_END


@dataclass(frozen=True, eq=False)
class VariableWrite:
    """A statement that sets a variable, or adds to the list that it holds."""

    at: SourceLine
    value: ast.expr | Binding | None
    """What is assigned or added, or the import; `None` where no expression gives it, as in a loop."""
    replaces_until: int = 0
    """The last line that cannot be reached unless this write has replaced the value; 0 for none."""


@dataclass(frozen=True)
class Variable:
    """The writes that a variable's value may come from, in source order."""

    writes: list[VariableWrite]
    start: Literal["nothing", "argument", "outside"]
    """What it holds before them. `outside`: no assignment or import in the file names it."""

    @property
    def imported(self) -> Binding | None:
        """The import that is its last write, if one is."""
        if self.writes and isinstance(self.writes[-1].value, Binding):
            return self.writes[-1].value
        return None


class Variables:
    """Finds the variables of modules and functions. Each body is read once."""

    def __init__(self) -> None:
        self._tables: dict[tuple[Source, tuple[Function, ...]], _WriteTable] = {}

    def find(self, name: str, at: SourceLine) -> Variable:
        """Find the writes that reach a use of a name, from the innermost scope outwards."""
        writes: list[VariableWrite] = []
        line = at.line
        for depth in range(len(at.functions), -1, -1):
            table = self._table(at.source, at.functions[:depth])
            for write in reversed(table.writes.get(name, [])):
                if write.at.line < line:
                    writes.insert(0, write)
                    if write.replaces_until >= min(line, table.last_line):
                        return Variable(writes, "nothing")
            if name in table.parameters:
                return Variable(writes, "argument")
            if name in table.own_names:
                return Variable(writes, "nothing")
            # An outer scope has run to its end by the time that an inner function is called.
            line = _AFTER_THE_END
        return Variable(writes, "outside")

    def globals_of(self, source: Source) -> list[str]:
        """List the names that a module's top level assigns or imports, in source order."""
        return self._table(source, ()).own_names

    def _table(self, source: Source, functions: tuple[Function, ...]) -> _WriteTable:
        if (source, functions) not in self._tables:
            self._tables[source, functions] = _WriteTable(source, functions)
        return self._tables[source, functions]


class _WriteTable:
    """The writes in the body of a module, or of the innermost of some functions in it."""

    def __init__(self, source: Source, functions: tuple[Function, ...]) -> None:
        body = source.tree.body
        self.parameters: set[str] = set()
        if functions:
            body = functions[-1].body
            self.parameters = {parameter.arg for parameter in parameters(functions[-1])}
        block_ends = dict(_block_ends(body))
        self.last_line = max(block_ends.values(), default=0)

        self.writes: dict[str, list[VariableWrite]] = {}
        for name, bindings in Scope(body, source.package, every_branch=True).names.items():
            for binding in bindings:
                if binding.kind in ("value", "import"):
                    at = SourceLine(source, functions, binding.node.lineno)
                    self.writes.setdefault(name, []).append(_write(binding, at, block_ends[binding.node]))
        self.own_names = list(self.writes)

        for statement in block_ends:
            if addition := _addition(statement):
                name, items = addition
                writes = self.writes.setdefault(name, [])
                writes.append(VariableWrite(SourceLine(source, functions, statement.lineno), items))
                writes.sort(key=lambda write: write.at.line)


def _block_ends(block: list[ast.stmt]) -> Iterator[tuple[ast.stmt, int]]:
    """Each statement of one scope, with the last line of the block that it stands in."""
    for statement in block:
        yield statement, block[-1].end_lineno or 0
        if not isinstance(statement, Function | ast.ClassDef):
            for inner in child_blocks(statement):
                yield from _block_ends(inner)


def _write(binding: Binding, at: SourceLine, block_end: int) -> VariableWrite:
    def is_the_name(target: ast.expr) -> bool:
        return isinstance(target, ast.Name) and target.id == binding.name

    match binding.node:
        case ast.Import() | ast.ImportFrom():
            return VariableWrite(at, binding, block_end)
        case ast.Assign(targets=targets, value=value) if any(map(is_the_name, targets)):
            return VariableWrite(at, value, block_end)
        case ast.AnnAssign(target=target, value=annotated) if is_the_name(target):
            return VariableWrite(at, annotated, block_end)
        case ast.AugAssign(target=target, value=value) if is_the_name(target):
            return VariableWrite(at, value)
    return VariableWrite(at, None)


def _addition(statement: ast.stmt) -> tuple[str, ast.expr] | None:
    """The variable and the new items in `name.extend(items)`, `name.append(item)` and the like."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "extend"), [items])):
            return name, items
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append" | "insert"), [*_, item])):
            return name, ast.List([item], ast.Load())
    return None
