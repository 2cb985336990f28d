"""Statements at any depth of a module, and what names mean where each one stands."""

from __future__ import annotations

import ast
import functools
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from ...pysource.bindings import (
    Binding,
    DottedName,
    Function,
    Scope,
    assigned_value,
    child_statements,
    dotted,
    parameters,
    position,
)
from ...pysource.definition import Definition
from ...pysource.index import SourceIndex, foreign
from ...pysource.source import Source


@dataclass
class _EnclosingFunction:
    node: Function
    package: str

    @functools.cached_property
    def scope(self) -> Scope:
        return Scope(self.node.body, self.package)


@dataclass
class ScopedStatement:
    """An expression statement or an assignment, with the functions around it."""

    index: SourceIndex
    source: Source
    node: ast.Expr | ast.Assign
    functions: tuple[_EnclosingFunction, ...]
    """Innermost first."""

    def resolve(self, path: DottedName, wanted: Collection[str] = ()) -> Definition | None:
        """Return what a dotted name means here. Adaptors import patches in the function that registers them.

        With `wanted`, a function's import of any other name is not followed, which spares parsing its module.
        """
        if not path:
            return None
        name, *attributes = path
        for function in self.functions:
            if bindings := function.scope.names.get(name):
                binding = self._in_force(bindings)
                node = binding.node
                is_alias = len(bindings) == 1 and dotted(assigned_value(node))
                if is_alias and isinstance(node, ast.Assign) and position(node) < position(self.node):
                    return replace(self, node=node).resolve((*dotted(node.value), *attributes))
                is_unwanted = wanted and not attributes and binding.attribute not in wanted
                if binding.kind != "import" or is_unwanted:
                    return None
                return self._imported(binding, attributes)
            if any(parameter.arg == name for parameter in parameters(function.node)):
                return None
        # As in `try: from lib import K` with `except ImportError: K = None`.
        match self.source.scope.names.get(name):
            case [Binding(kind="import") as binding, Binding(node=ast.Assign(value=ast.Constant(None)))]:
                return self._imported(binding, attributes)
        # A function is taken to run once its module is imported.
        at = None if self.functions else self.node
        return self.index.walk(self.index.global_name(self.source, name, at), attributes)

    def _imported(self, binding: Binding, attributes: list[str]) -> Definition | None:
        return self.index.walk(self.index.imported(binding) or foreign(self.source, binding), attributes)

    def constant_text(self, node: ast.expr | None) -> str | None:
        """Return the text in a variable that is set once, to a literal."""
        if not isinstance(node, ast.Name):
            return None
        for scope in (*(function.scope for function in self.functions), self.source.scope):
            if bindings := scope.names.get(node.id):
                value = assigned_value(bindings[0].node)
                if len(bindings) == 1 and isinstance(value, ast.Constant) and isinstance(value.value, str):
                    return value.value
                return None
        return None

    def _in_force(self, bindings: list[Binding]) -> Binding:
        """Return the last binding above the statement, or else the first one, which a loop may have run."""
        above = [binding for binding in bindings if position(binding.node) < position(self.node)]
        return above[-1] if above else bindings[0]


def simple_statements(index: SourceIndex, source: Source) -> list[ScopedStatement]:
    """Return a module's expression statements and assignments at any depth, in source order."""

    def visit(node: ast.AST, functions: tuple[_EnclosingFunction, ...]) -> Iterator[ScopedStatement]:
        for child in child_statements(node):
            if isinstance(child, ast.Expr | ast.Assign):
                yield ScopedStatement(index, source, child, functions)
            elif isinstance(child, Function):
                yield from visit(child, (_EnclosingFunction(child, source.package), *functions))
            else:
                yield from visit(child, functions)

    return list(visit(source.tree, ()))
