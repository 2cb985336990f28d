"""Expand a call's `hints` argument into its texts, following variables and imports to shared lists."""

from __future__ import annotations

import ast
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..pysource.bindings import Binding, DottedName, dotted
from ..pysource.source import Source, SourceError
from ..pysource.variables import SourceLine, Variables, VariableWrite
from .text import argument_text
from .trees import SourceTrees


@dataclass(frozen=True)
class Hint:
    """One hint of a call."""

    text: str
    expanded: bool = True
    """`False`: the source text of an expression whose hints are known only at run time."""


class HintReader:
    """Works out lists of hints. Its private methods give `None` for a list that the source does not show."""

    def __init__(self, trees: SourceTrees, hint_module: Path | None) -> None:
        """`hint_module` holds the lists to which a file's own imports do not lead."""
        self._trees = trees
        self._hint_module = hint_module
        self._variables = Variables()
        self._written: dict[VariableWrite, list[Hint] | None] = {}

    def read(self, node: ast.expr, at: SourceLine) -> list[Hint]:
        """List every hint that an expression may give, in order."""
        hints = None
        # A list behind an unreadable module stays unexpanded, which is reported at the call.
        with suppress(SourceError):
            hints = self._list(node, at)
        if hints is None:
            return [Hint(argument_text(node, at.source), expanded=False)]
        return hints

    def shared_lists(self, name: str, at: SourceLine) -> dict[str, list[str]]:
        """Give the lists of the module that goes by a name, in the order of their definition."""
        lists = {}
        with suppress(SourceError):
            if file := self._module_file((name,), at) or self._hint_module:
                for variable in self._variables.globals_of(self._trees.module(file)):
                    if hints := self._global(file, variable):
                        lists[variable] = [hint.text for hint in hints]
        return lists

    def _list(self, node: ast.expr, at: SourceLine) -> list[Hint] | None:
        match node:
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [hint for item in items for hint in self._item(item, at)]
            case ast.BinOp(left, ast.Add(), right) | ast.IfExp(body=left, orelse=right):
                return self.read(left, at) + self.read(right, at)
            case ast.Call(ast.Name("list" | "tuple"), [inner]) | ast.Call(ast.Attribute(inner, "copy"), []):
                return self._list(inner, at)
            case ast.Constant(value=None) | ast.Call(ast.Name("list" | "tuple"), []):
                return []
            case ast.Constant() | ast.JoinedStr():
                return self._item(node, at)
            case ast.Name(id=name):
                return self._variable(name, at, self._hint_module)
            case ast.Attribute(value=owner, attr=name) if dotted(owner):
                return self._attribute(dotted(owner), name, at)
        return None

    def _item(self, node: ast.expr, at: SourceLine) -> list[Hint]:
        if isinstance(node, ast.Starred):
            return self.read(node.value, at)
        return [Hint(argument_text(node, at.source))]

    def _attribute(self, owner: DottedName, name: str, at: SourceLine) -> list[Hint] | None:
        variable = self._variables.find(owner[0], at)
        if not variable.imported and variable.start != "outside":
            return None
        return self._global(self._module_file(owner, at) or self._hint_module, name)

    def _variable(self, name: str, at: SourceLine, hint_module: Path | None) -> list[Hint] | None:
        variable = self._variables.find(name, at)
        first = None
        if variable.start == "outside":
            first = self._from_outside(name, at.source, hint_module)
        if not variable.writes:
            return first
        parts = [self._write(write) for write in variable.writes]
        if variable.start != "nothing":
            parts.insert(0, first)
        hints: list[Hint] = []
        for part in parts:
            if part is None:
                hints.append(Hint(name, expanded=False))
            else:
                hints += part
        return list(dict.fromkeys(hints))

    def _write(self, write: VariableWrite) -> list[Hint] | None:
        if write not in self._written:
            # Set first, so that modules which import each other's lists end the search.
            self._written[write] = None
            with suppress(SourceError):
                if isinstance(write.value, Binding):
                    self._written[write] = self._imported(write.value, write.at.source)
                elif write.value:
                    self._written[write] = self.read(write.value, write.at)
        return self._written[write]

    def _imported(self, binding: Binding, importer: Source) -> list[Hint] | None:
        """The list as the named module has it, which may have added to what it imported in turn."""
        if binding.attribute is None:
            return None
        file = self._trees.index(importer).finder.file_of(binding.module)
        return self._global(file or self._hint_module, binding.attribute)

    def _from_outside(self, name: str, source: Source, hint_module: Path | None) -> list[Hint] | None:
        """A list that a star import or a lazy module brings, or else the hint module's."""
        found = self._trees.index(source).global_name(source, name)
        if found and found.kind == "value" and found.file != source.file:
            return self._global(found.file, found.qualname)
        return self._global(hint_module, name)

    def _global(self, file: Path | None, name: str) -> list[Hint] | None:
        if file is None:
            return None
        return self._variable(name, SourceLine(self._trees.module(file)), None)

    def _module_file(self, path: DottedName, at: SourceLine) -> Path | None:
        """The file of the module that a dotted name means, if it means one."""
        index = self._trees.index(at.source)
        variable = self._variables.find(path[0], at)
        if variable.imported:
            first = index.imported(variable.imported)
        elif variable.start == "outside":
            first = index.global_name(at.source, path[0])
        else:
            return None
        found = index.walk(first, path[1:])
        if found is None:
            return None
        found = index.through_aliases(found)
        return found.file if found.kind == "module" else None
