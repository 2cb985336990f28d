"""Work out as much of a condition as the flags and the assumptions of a build decide."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Mapping

from ...errors import InputError, Problem, suggest
from ...pysource.bindings import dotted
from .assumptions import Assumptions, imported_use
from .pure_builtins import call_builtin, is_safe_call, pure_builtin
from .syntax import FLAGS, looked_up_flag, truth_tested
from .values import Folded, Known, known_as, syntax_of

__all__ = ["Known", "fold", "joined"]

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
_EQUALITIES = (ast.Eq, ast.NotEq, ast.In, ast.NotIn)
_ERRORS = (TypeError, ValueError, ArithmeticError, LookupError, AttributeError)


def fold(
    tree: ast.expr,
    flags: Mapping[str, object],
    imported: Mapping[str, str],
    assumptions: Assumptions | None = None,
    *,
    has_all_flags: bool = False,
) -> Folded:
    """Return the condition's value, or what is left of it for run time. Raises `InputError`."""
    evaluator = _PartialEvaluator(flags, imported, assumptions or Assumptions({}), has_all_flags)
    try:
        evaluator.refuse_false_words(tree)
        return evaluator.fold(tree, as_truth=True)
    except _ERRORS as error:
        message = f"the condition {ast.unparse(tree)!r} cannot be worked out from these flags"
        raise InputError(f"{message}: {type(error).__name__}: {error}") from None


def joined(connective: ast.boolop, parts: list[ast.expr]) -> ast.expr:
    """Join one or more expressions by `and` or `or`."""
    if len(parts) == 1:
        return parts[0]
    return ast.BoolOp(connective, parts)


def _as_tuple(value: object) -> object:
    return tuple(value) if isinstance(value, list) else value


class _PartialEvaluator:
    def __init__(
        self,
        flags: Mapping[str, object],
        imported: Mapping[str, str],
        assumptions: Assumptions,
        has_all_flags: bool,
    ) -> None:
        self.flags = flags
        self.imported = imported
        self.assumptions = assumptions
        self.has_all_flags = has_all_flags
        self._may_be_skipped = False
        """Whether a part that is left for run time decides if the present one is evaluated at all."""

    def refuse_false_words(self, tree: ast.expr) -> None:
        """Refuse a flag such as `"off"` where its truth is asked."""
        for node in truth_tested(tree):
            value = self._given_value(node)
            if isinstance(value, str) and value.strip().lower() in _READS_AS_FALSE:
                message = f"{ast.unparse(node)} is the text '{value}', which counts as true in a condition"
                raise InputError(Problem(message, fix="Set it to true or false, or compare it with ==."))

    def _given_value(self, node: ast.expr) -> object:
        """Return the given flag or the assumption that a node reads, or `None`."""
        if known := self._assumed(node):
            return known.value
        if name := looked_up_flag(node, self.imported):
            return self.flags.get(name)
        value: object = {FLAGS: self.flags}
        for name in dotted(node):
            if not isinstance(value, dict):
                return None
            value = value.get(name)
        return value

    def fold(self, node: ast.expr, *, as_truth: bool = False) -> Folded:
        """Fold a node. With `as_truth`, only whether the result is true has to be kept."""
        if known := self._assumed(node):
            return known
        match node:
            case ast.Constant(value=value):
                return Known(value)
            case ast.Name():
                return self._name(node)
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
        if path and path[0] != FLAGS and isinstance(owner := self.fold(node.value), Known) and owner.assumed:
            raise InputError(f"variant.assume gives {owner.assumed} a value, which has no '{node.attr}'")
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
        may_be_skipped = self._may_be_skipped
        for operand in node.values:
            self._may_be_skipped = may_be_skipped or bool(kept)
            part = self.fold(operand, as_truth=as_truth)
            self._may_be_skipped = may_be_skipped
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
        return ast.BoolOp(node.op, [syntax_of(part) for part in kept])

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
            return ast.UnaryOp(node.op, syntax_of(parts[0]))
        return ast.BinOp(syntax_of(parts[0]), node.op, syntax_of(parts[1]))

    def _comparison(self, node: ast.Compare) -> Folded:
        """A chain is its links joined by `and`."""
        undecided: list[ast.expr] = []
        parts = [self.fold(node.left)]
        for test, operand in zip(node.ops, node.comparators, strict=True):
            parts.append(self.fold(operand))
            left, right = parts[-2:]
            if not (isinstance(left, Known) and isinstance(right, Known)):
                self._refuse_half_assumed(test, left, right)
                undecided.append(ast.Compare(syntax_of(left), [test], [syntax_of(right)]))
                continue
            values = [left.value, right.value]
            if left.assumed or right.assumed:
                # YAML cannot say that a sequence is a tuple.
                values = [_as_tuple(value) for value in values]
            if not _OPERATORS[type(test)](*values):
                return Known(False)
        if len(undecided) == len(node.ops):
            return ast.Compare(syntax_of(parts[0]), node.ops, [syntax_of(part) for part in parts[1:]])
        if not undecided:
            return Known(True)
        return joined(ast.And(), undecided)

    def _refuse_half_assumed(self, test: ast.cmpop, left: Folded, right: Folded) -> None:
        """Refuse `chip() == Chip.A2` with `chip` alone assumed: no text equals a member of an enum."""
        known, other = (left, right) if isinstance(left, Known) else (right, left)
        if not isinstance(known, Known) or not known.assumed or not isinstance(test, _EQUALITIES):
            return
        for node in getattr(other, "elts", [other]):
            if isinstance(node, ast.Attribute) and (use := imported_use(node, self.imported)):
                message = f"the assumed {known.assumed} is compared with {use}, which is not assumed"
                raise InputError(Problem(message, fix=f"Give {use} a value in variant.assume too."))

    def _container(self, node: ast.Tuple | ast.List | ast.Set) -> Folded:
        parts = [self.fold(item) for item in node.elts]
        values = [part.value for part in parts if isinstance(part, Known)]
        display = type(node)([syntax_of(part) for part in parts])
        if len(values) == len(parts):
            return Known(_CONTAINERS[type(node)](values), display)
        return display

    def _subscript(self, node: ast.Subscript) -> Folded:
        container = self.fold(node.value)
        index = self.fold(node.slice)
        if isinstance(container, Known) and isinstance(index, Known):
            return Known(container.value[index.value])
        return ast.Subscript(syntax_of(container), syntax_of(index), ast.Load())

    def _assumed(self, node: ast.expr) -> Known | None:
        use = imported_use(node, self.imported)
        key = self.assumptions.key_for(use) if use else None
        if key is None:
            return None
        return Known(self.assumptions.value(key), assumed=key)

    def _name(self, node: ast.Name) -> Folded:
        if function := pure_builtin(self.imported.get(node.id, "")):
            return Known(function, node)
        return node

    def _lookup_call(self, node: ast.Call) -> Folded | None:
        """Fold `getattr(flags, "name", default)` and `hasattr(flags, "name")`."""
        name = looked_up_flag(node, self.imported)
        if name is None or (name not in self.flags and not self.has_all_flags):
            return None
        if self.imported[ast.unparse(node.func)] == "builtins.hasattr":
            return Known(name in self.flags)
        if name in self.flags:
            return Known(self.flags[name])
        if len(node.args) < 3:
            raise InputError(f"nothing supplies the flag '{name}'")
        return self.fold(node.args[2])

    def _call(self, node: ast.Call) -> Folded:
        arguments = [self.fold(argument) for argument in node.args]
        keywords = {str(keyword.arg): self.fold(keyword.value) for keyword in node.keywords}
        named = [ast.keyword(name, syntax_of(part)) for name, part in keywords.items()]
        call = ast.Call(node.func, [syntax_of(part) for part in arguments], named)
        function = pure_builtin(self.imported[ast.unparse(node.func)])
        values = [part.value for part in arguments if isinstance(part, Known)]
        named_values = {name: part.value for name, part in keywords.items() if isinstance(part, Known)}
        is_known = len(values) == len(arguments) and len(named_values) == len(keywords)
        if function is None or not is_known or not is_safe_call(function, values, named_values):
            return call
        try:
            return known_as(call_builtin(function, values, named_values), call)
        except _ERRORS:
            if self._may_be_skipped:
                return call
            raise
