"""Work out as much of a condition as the flags given at build time decide."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ...errors import InputError, Problem, suggest
from .syntax import FLAGS, attribute_path

_READS_AS_FALSE = {"off", "no", "n", "false", "f", "0", "none", "null", "disable", "disabled"}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, container: item in container,
    ast.NotIn: lambda item, container: item not in container,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
}
_CONTAINERS: dict[type, type] = {ast.Tuple: tuple, ast.List: list, ast.Set: set}


@dataclass(frozen=True)
class Known:
    value: Any


Folded = Known | ast.expr


def literal(value: Any) -> ast.expr:
    """The syntax of a value that a configuration can hold."""
    if isinstance(value, Mapping):
        return ast.Dict([literal(key) for key in value], [literal(item) for item in value.values()])
    if isinstance(value, set):
        return ast.Set([literal(item) for item in sorted(value, key=repr)])
    if isinstance(value, list | tuple):
        return (ast.List if isinstance(value, list) else ast.Tuple)([literal(item) for item in value])
    return ast.Constant(value)


def fold(tree: ast.expr, flags: Mapping[str, Any], imported: Mapping[str, str]) -> Folded:
    """The condition's value, or what is left of it for run time."""
    folder = _Folder(flags, imported)
    try:
        folder.refuse_false_words(tree)
        return folder.fold(tree, truth=True)
    except (TypeError, ArithmeticError, LookupError) as error:
        message = f"the condition {ast.unparse(tree)!r} cannot be worked out from these flags"
        raise InputError(f"{message}: {type(error).__name__}: {error}") from None


def _tested(node: ast.expr, truth: bool) -> Iterator[ast.expr]:
    """The parts whose truth is asked, even behind a part that already decides."""
    if truth:
        yield node
    negation = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.expr):
            yield from _tested(child, negation or (truth and isinstance(node, ast.BoolOp)))


def _syntax(part: Folded) -> ast.expr:
    return literal(part.value) if isinstance(part, Known) else part


def _values(parts: list[Folded]) -> list[Any] | None:
    values = [part.value for part in parts if isinstance(part, Known)]
    return values if len(values) == len(parts) else None


class _Folder:
    def __init__(self, flags: Mapping[str, Any], imported: Mapping[str, str]) -> None:
        self.flags, self.imported = flags, imported

    def refuse_false_words(self, tree: ast.expr) -> None:
        for node in _tested(tree, True):
            if isinstance(node, ast.Call):
                value = found.value if (found := self._lookup_call(node)) else None
            else:
                value, path = {FLAGS: self.flags}, attribute_path(node)
                for name in path:
                    value = value.get(name) if isinstance(value, dict) else None
            if isinstance(value, str) and value.strip().lower() in _READS_AS_FALSE:
                message = f"{ast.unparse(node)} is the text '{value}', which counts as true in a condition"
                raise InputError(Problem(message, fix="Set it to true or false, or compare it with ==."))

    def fold(self, node: ast.expr, truth: bool = False) -> Folded:
        """With `truth`, only whether the result is true has to be kept."""
        match node:
            case ast.Constant(value=value):
                return Known(value)
            case ast.Attribute():
                return self._attribute(node)
            case ast.BoolOp():
                return self._connective(node, truth)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                part = self.fold(operand, truth=True)
                return Known(not part.value) if isinstance(part, Known) else ast.UnaryOp(ast.Not(), part)
            case ast.UnaryOp() | ast.BinOp():
                return self._arithmetic(node)
            case ast.Compare():
                return self._compare(node)
            case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
                parts = [self.fold(item) for item in items]
                if (values := _values(parts)) is None:
                    return type(node)([_syntax(each) for each in parts])
                return Known(_CONTAINERS[type(node)](values))
            case ast.Subscript(value=base, slice=index):
                parts = [self.fold(base), self.fold(index)]
                if (values := _values(parts)) is None:
                    return ast.Subscript(_syntax(parts[0]), _syntax(parts[1]), ast.Load())
                return Known(values[0][values[1]])
            case ast.Call():
                return self._lookup_call(node) or self._call(node)
        return node

    def _attribute(self, node: ast.Attribute) -> Folded:
        root, *names = attribute_path(node) or [""]
        if root != FLAGS or names[0] not in self.flags:
            return node
        value: Any = self.flags
        for depth, name in enumerate(names):
            if not isinstance(value, Mapping) or name not in value:
                owner = ".".join([FLAGS, *names[:depth]])
                fix = suggest(name, map(str, value)) if isinstance(value, Mapping) else None
                raise InputError(Problem(f"{owner} has no '{name}'", fix=fix))
            value = value[name]
        return Known(value)

    def _connective(self, node: ast.BoolOp, truth: bool) -> Folded:
        deciding = isinstance(node.op, ast.Or)
        kept: list[Folded] = []
        for operand in node.values:
            part = self.fold(operand, truth)
            if isinstance(part, Known) and bool(part.value) == deciding:
                kept = [part] if truth else [*kept, part]
                break
            if not isinstance(part, Known) or (operand is node.values[-1] and not truth):
                kept.append(part)
        if len(kept) > 1:
            return ast.BoolOp(node.op, [_syntax(each) for each in kept])
        return kept[0] if kept else Known(not deciding)

    def _arithmetic(self, node: ast.UnaryOp | ast.BinOp) -> Folded:
        operands = [node.operand] if isinstance(node, ast.UnaryOp) else [node.left, node.right]
        parts = [self.fold(each) for each in operands]
        for part in parts:
            # Repeating text or a list could fill the memory.
            if isinstance(part, Known) and not isinstance(part.value, int | float):
                raise TypeError(f"{part.value!r} is not a number")
        if (values := _values(parts)) is not None:
            return Known(_OPERATORS[type(node.op)](*values))
        if isinstance(node, ast.UnaryOp):
            return ast.UnaryOp(node.op, _syntax(parts[0]))
        return ast.BinOp(_syntax(parts[0]), node.op, _syntax(parts[1]))

    def _compare(self, node: ast.Compare) -> Folded:
        """A chain is its links joined by `and`."""
        left, pending = self.fold(node.left), []
        for test, other in zip(node.ops, node.comparators, strict=True):
            right = self.fold(other)
            if (values := _values([left, right])) is None:
                pending.append(ast.Compare(_syntax(left), [test], [_syntax(right)]))
            elif not _OPERATORS[type(test)](*values):
                return Known(False)
            left = right
        if len(pending) > 1:
            return ast.BoolOp(ast.And(), [*pending])
        return pending[0] if pending else Known(True)

    def _lookup_call(self, node: ast.Call) -> Known | None:
        """`getattr(flags, "name", default)` and `hasattr(flags, "name")`, for a flag that is given."""
        match node.args:
            case [ast.Name(id="flags"), ast.Constant(value=str(name)), *_] if name in self.flags:
                results = {"builtins.getattr": Known(self.flags[name]), "builtins.hasattr": Known(True)}
                return results.get(self.imported[ast.unparse(node.func)])
        return None

    def _call(self, node: ast.Call) -> ast.Call:
        arguments = [_syntax(self.fold(each)) for each in node.args]
        keywords = [ast.keyword(each.arg, _syntax(self.fold(each.value))) for each in node.keywords]
        return ast.Call(node.func, arguments, keywords)
