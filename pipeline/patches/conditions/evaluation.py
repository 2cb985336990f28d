"""Work out as much of a condition as the flags given at build time decide."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ...errors import InputError, Problem, suggest
from ...pysource.bindings import dotted
from .syntax import FLAGS

_READS_AS_FALSE = {"off", "no", "n", "false", "f", "0", "none", "null", "disable", "disabled"}
_OPERATORS: dict[type, Callable[..., object]] = {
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
    """The value of a part that the given flags decide."""

    value: Any


Folded = Known | ast.expr


def fold(tree: ast.expr, flags: Mapping[str, object], imported: Mapping[str, str]) -> Folded:
    """Return the condition's value, or what is left of it for run time. Raises `InputError`."""
    evaluator = _PartialEvaluator(flags, imported)
    try:
        evaluator.refuse_false_words(tree)
        return evaluator.fold(tree, as_truth=True)
    except (TypeError, ArithmeticError, LookupError) as error:
        message = f"the condition {ast.unparse(tree)!r} cannot be worked out from these flags"
        raise InputError(f"{message}: {type(error).__name__}: {error}") from None


def literal(value: Any) -> ast.expr:
    """Return the syntax of a value that a configuration can hold."""
    if isinstance(value, Mapping):
        return ast.Dict([literal(key) for key in value], [literal(item) for item in value.values()])
    if isinstance(value, set):
        return ast.Set([literal(item) for item in sorted(value, key=repr)])
    if isinstance(value, list):
        return ast.List([literal(item) for item in value])
    if isinstance(value, tuple):
        return ast.Tuple([literal(item) for item in value])
    return ast.Constant(value)


def joined(connective: ast.boolop, parts: list[ast.expr]) -> ast.expr:
    """Join one or more expressions by `and` or `or`."""
    if len(parts) == 1:
        return parts[0]
    return ast.BoolOp(connective, parts)


def _truth_tested(node: ast.expr, *, is_tested: bool) -> Iterator[ast.expr]:
    """Yield the parts whose truth is asked, even behind a part that already decides."""
    if is_tested:
        yield node
    is_negation = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
    tests_operands = is_negation or (is_tested and isinstance(node, ast.BoolOp))
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.expr):
            yield from _truth_tested(child, is_tested=tests_operands)


def _syntax(part: Folded) -> ast.expr:
    if isinstance(part, Known):
        return literal(part.value)
    return part


class _PartialEvaluator:
    def __init__(self, flags: Mapping[str, object], imported: Mapping[str, str]) -> None:
        self.flags = flags
        self.imported = imported

    def refuse_false_words(self, tree: ast.expr) -> None:
        """Refuse a flag such as `"off"` where its truth is asked."""
        for node in _truth_tested(tree, is_tested=True):
            value = self._given_value(node)
            if isinstance(value, str) and value.strip().lower() in _READS_AS_FALSE:
                message = f"{ast.unparse(node)} is the text '{value}', which counts as true in a condition"
                raise InputError(Problem(message, fix="Set it to true or false, or compare it with ==."))

    def _given_value(self, node: ast.expr) -> object:
        """Return the given flag that a node reads, or `None`."""
        if isinstance(node, ast.Call) and (known := self._lookup_call(node)):
            return known.value
        value: object = {FLAGS: self.flags}
        for name in dotted(node):
            if not isinstance(value, dict):
                return None
            value = value.get(name)
        return value

    def fold(self, node: ast.expr, *, as_truth: bool = False) -> Folded:
        """Fold a node. With `as_truth`, only whether the result is true has to be kept."""
        match node:
            case ast.Constant(value=value):
                return Known(value)
            case ast.Attribute():
                return self._attribute(node)
            case ast.BoolOp():
                return self._connective(node, as_truth)
            case ast.UnaryOp(op=ast.Not()):
                return self._negation(node)
            case ast.UnaryOp() | ast.BinOp():
                return self._arithmetic(node)
            case ast.Compare():
                return self._comparison(node)
            case ast.Tuple() | ast.List() | ast.Set():
                return self._container(node)
            case ast.Subscript():
                return self._subscript(node)
            case ast.Call():
                return self._lookup_call(node) or self._call(node)
        return node

    def _attribute(self, node: ast.Attribute) -> Folded:
        path = dotted(node)
        if not path or path[0] != FLAGS or path[1] not in self.flags:
            return node
        value: object = self.flags
        for depth, name in enumerate(path[1:], 1):
            message = f"{'.'.join(path[:depth])} has no '{name}'"
            if not isinstance(value, Mapping):
                raise InputError(message)
            if name not in value:
                raise InputError(Problem(message, fix=suggest(name, map(str, value))))
            value = value[name]
        return Known(value)

    def _connective(self, node: ast.BoolOp, as_truth: bool) -> Folded:
        # A true operand decides an `or`, and a false one an `and`.
        deciding = isinstance(node.op, ast.Or)
        kept: list[Folded] = []
        for operand in node.values:
            part = self.fold(operand, as_truth=as_truth)
            if not isinstance(part, Known):
                kept.append(part)
            elif bool(part.value) == deciding:
                if as_truth:
                    return part
                kept.append(part)
                break
            elif operand is node.values[-1] and not as_truth:
                # If no operand decides, the last one is the value.
                kept.append(part)
        if not kept:
            return Known(not deciding)
        if len(kept) == 1:
            return kept[0]
        return ast.BoolOp(node.op, [_syntax(part) for part in kept])

    def _negation(self, node: ast.UnaryOp) -> Folded:
        operand = self.fold(node.operand, as_truth=True)
        if isinstance(operand, Known):
            return Known(not operand.value)
        return ast.UnaryOp(ast.Not(), operand)

    def _arithmetic(self, node: ast.UnaryOp | ast.BinOp) -> Folded:
        if isinstance(node, ast.UnaryOp):
            parts = [self.fold(node.operand)]
        else:
            parts = [self.fold(node.left), self.fold(node.right)]
        values = [part.value for part in parts if isinstance(part, Known)]
        for value in values:
            # Repeating text or a list could fill the memory.
            if not isinstance(value, int | float):
                raise TypeError(f"{value!r} is not a number")
        if len(values) == len(parts):
            return Known(_OPERATORS[type(node.op)](*values))
        if isinstance(node, ast.UnaryOp):
            return ast.UnaryOp(node.op, _syntax(parts[0]))
        return ast.BinOp(_syntax(parts[0]), node.op, _syntax(parts[1]))

    def _comparison(self, node: ast.Compare) -> Folded:
        """A chain is its links joined by `and`."""
        undecided: list[ast.expr] = []
        left = self.fold(node.left)
        for test, operand in zip(node.ops, node.comparators, strict=True):
            right = self.fold(operand)
            if not (isinstance(left, Known) and isinstance(right, Known)):
                undecided.append(ast.Compare(_syntax(left), [test], [_syntax(right)]))
            elif not _OPERATORS[type(test)](left.value, right.value):
                return Known(False)
            left = right
        if not undecided:
            return Known(True)
        return joined(ast.And(), undecided)

    def _container(self, node: ast.Tuple | ast.List | ast.Set) -> Folded:
        parts = [self.fold(item) for item in node.elts]
        values = [part.value for part in parts if isinstance(part, Known)]
        if len(values) == len(parts):
            return Known(_CONTAINERS[type(node)](values))
        return type(node)([_syntax(part) for part in parts])

    def _subscript(self, node: ast.Subscript) -> Folded:
        container = self.fold(node.value)
        index = self.fold(node.slice)
        if isinstance(container, Known) and isinstance(index, Known):
            return Known(container.value[index.value])
        return ast.Subscript(_syntax(container), _syntax(index), ast.Load())

    def _lookup_call(self, node: ast.Call) -> Known | None:
        """Fold `getattr(flags, "name", default)` and `hasattr(flags, "name")`, for a flag that is given."""
        match node.args:
            case [ast.Name(id="flags"), ast.Constant(value=str(name)), *_] if name in self.flags:
                function = self.imported[ast.unparse(node.func)]
                if function == "builtins.getattr":
                    return Known(self.flags[name])
                if function == "builtins.hasattr":
                    return Known(True)
        return None

    def _call(self, node: ast.Call) -> ast.Call:
        arguments = [_syntax(self.fold(argument)) for argument in node.args]
        keywords = [ast.keyword(keyword.arg, _syntax(self.fold(keyword.value))) for keyword in node.keywords]
        return ast.Call(node.func, arguments, keywords)
