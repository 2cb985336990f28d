"""Work out expressions as far as the source alone allows."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ...errors import InputError
from ..conditions.folding import Known, fold
from . import guards
from .guards import Guard
from .names import Names
from .values import (
    Choice,
    Constant,
    Flags,
    Formula,
    Function,
    Imported,
    Instance,
    Items,
    Scope,
    Value,
    either,
    one_of,
    options,
    syntax,
    truth,
)

_LONGEST_TEXT = 10_000


@dataclass(frozen=True)
class Exit:
    """A `return`, `break` or `continue`: what follows it runs only where its guard does not hold."""

    kind: type
    guard: Guard
    value: Value


@dataclass(frozen=True)
class Frame:
    scope: Scope
    guard: Guard = ()
    quiet: bool = False
    """Only names are wanted: nothing is recorded."""
    function: Function | None = None
    exits: list[Exit] = field(default_factory=list)
    heeded: int = 0
    """How many of them the guard already excludes."""

    def under(self, test: ast.expr) -> Frame | None:
        guard = guards.narrow(self.guard, test)
        return None if guard is None else replace(self, guard=guard)

    def unreadable(self, node: ast.expr) -> ast.expr:
        text = ast.unparse(node)
        text = text if len(text) <= 60 else f"{text[:57]}..."
        return guards.unreadable(f"`{text}` ({self.scope.module.label}:{node.lineno})")


class Expressions:
    def __init__(self, names: Names, call: Callable[[ast.Call, Frame], Value]) -> None:
        self.names, self._call = names, call

    def test(self, node: ast.expr, frame: Frame) -> ast.expr:
        """The condition under which an expression is true."""
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return guards.negate(self.test(node.operand, frame))
        if isinstance(node, ast.BoolOp):
            return self._connective(node, frame)
        return truth(self.value(node, frame), frame.unreadable(node))

    def _connective(self, node: ast.BoolOp, frame: Frame) -> ast.expr:
        parts: list[ast.expr] = []
        reached: Frame | None = frame
        for operand in node.values:
            if reached is not None:
                parts.append(self.test(operand, reached))
                reached = reached.under(
                    parts[-1] if isinstance(node.op, ast.And) else guards.negate(parts[-1])
                )
        return guards.join(node.op, parts)

    def value(self, node: ast.expr, frame: Frame) -> Value:
        found = self._value(node, frame)
        if isinstance(found, Formula):
            return replace(found, tree=guards.bounded(found.tree))
        return Formula(frame.unreadable(node)) if found is None else found

    def _value(self, node: ast.expr, frame: Frame) -> Value | None:
        match node:
            case ast.Constant(value=value):
                return Constant(value)
            case ast.Name(id=name):
                return _as_seen(self.names.look_up(frame.scope, name), frame)
            case ast.Attribute(value=base, attr=name):
                return _as_seen(self.attribute(self.value(base, frame), name), frame)
            case ast.Call():
                return self._call(node, frame)
            case ast.BoolOp():
                return self._first_deciding(node, frame)
            case ast.UnaryOp(op=ast.Not()):
                return _simplest(self.test(node, frame))
            case ast.IfExp():
                return self._conditional(node, frame)
            case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
                return self._sequence(items, frame)
            case ast.Dict(keys=keys, values=values):
                pairs = [[key, item] for key, item in zip(keys, values, strict=True) if key is not None]
                items_: list[tuple[Guard, Value]] = [((), self._sequence(pair, frame)) for pair in pairs]
                return Items(items_, is_dict=True, complete=len(pairs) == len(keys))
            case ast.JoinedStr(values=parts):
                return self._text(parts, frame)
            case ast.Compare() | ast.BinOp() | ast.UnaryOp() | ast.Subscript():
                return self._operation(node, frame)
        return None

    def attribute(self, owner: Value, name: str) -> Value | None:
        match owner:
            case Choice(options=choices):
                found = [(test, self.attribute(option, name)) for test, option in choices]
                known = tuple((test, value) for test, value in found if value is not None)
                return Choice(known) if len(known) == len(found) else None
            case Imported(dotted=dotted):
                defined = self.names.definition(owner)
                if isinstance(defined, Flags | Instance):
                    return self.attribute(defined, name)
                return Imported(f"{dotted}.{name}")
            case Flags():
                return Formula(ast.Attribute(ast.Name("flags", ast.Load()), name, ast.Load()))
            case Formula(tree=ast.Attribute() as tree):
                return Formula(ast.Attribute(tree, name, ast.Load()))
            case Formula(dotted=str(dotted)):
                return Imported(f"{dotted}.{name}")
            case Function(node=node) if name == "__name__":
                return Constant(node.name)
        return self.names.member(owner, name)

    def constant(self, value: Value) -> Value:
        """An imported constant or table by its value; anything else as it is."""
        defined = self.names.definition(value)
        return defined if isinstance(defined, Constant | Items | Flags) else value

    def _first_deciding(self, node: ast.BoolOp, frame: Frame) -> Value:
        first, *rest = node.values
        value = self.value(first, frame)
        test = truth(value, frame.unreadable(first))
        deciding = test if isinstance(node.op, ast.Or) else guards.negate(test)
        if (further := frame.under(guards.negate(deciding))) is None:
            return value
        remainder = ast.copy_location(ast.BoolOp(node.op, rest), node) if len(rest) > 1 else rest[0]
        other = self.value(remainder, further)
        if isinstance(value, Formula) and isinstance(other, Formula | Constant):
            return Formula(ast.BoolOp(node.op, [value.tree, syntax(other, frame.unreadable(node))]))
        return _as_seen(either(deciding, value, other), frame) or other

    def _conditional(self, node: ast.IfExp, frame: Frame) -> Value | None:
        test = self.test(node.test, frame)
        yes, no = frame.under(test), frame.under(guards.negate(test))
        if yes and no:
            return either(test, self.value(node.body, yes), self.value(node.orelse, no))
        return self.value(node.body if yes else node.orelse, frame)

    def _sequence(self, nodes: list[ast.expr], frame: Frame) -> Items:
        result = Items([])
        for node in nodes:
            if not isinstance(node, ast.Starred):
                result.items.append(((), self.value(node, frame)))
            elif isinstance(more := self.constant(self.value(node.value, frame)), Items) and not more.is_dict:
                result.items += more.items
                result.complete &= more.complete
            else:
                result.complete = False
        return result

    def _text(self, parts: list[ast.expr], frame: Frame) -> Value | None:
        text = ""
        for part in parts:
            if isinstance(part, ast.FormattedValue) and part.conversion == -1 and part.format_spec is None:
                part = part.value
            if not isinstance(value := self.constant(self.value(part, frame)), Constant):
                return None
            text += str(value.value)
        return Constant(text) if len(text) < _LONGEST_TEXT else None

    def _operation(self, node: ast.Compare | ast.BinOp | ast.UnaryOp | ast.Subscript, frame: Frame) -> Value:
        operands = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
        values = [self.value(each, frame) for each in operands]
        # A setting in another module may be changed before the adaptor runs, so a comparison keeps its name.
        if not isinstance(node, ast.Compare):
            values = [self.constant(each) for each in values]
        return self._combine(node, values, frame)

    def _combine(self, node: ast.expr, values: list[Value], frame: Frame) -> Value:
        for index, value in enumerate(values):
            if isinstance(value, Choice):
                ways = [(test, [*values[:index], each, *values[index + 1 :]]) for test, each in value.options]
                return one_of([(test, self._combine(node, way, frame)) for test, way in ways])
        if (known := _container_operation(node, values)) is not None:
            return known
        match node, values:
            case ast.Subscript(), [Flags(), Constant(value=str(name))] if name.isidentifier():
                return Formula(ast.Attribute(ast.Name("flags", ast.Load()), name, ast.Load()))
        first, *rest = [syntax(each, frame.unreadable(node)) for each in values]
        match node:
            case ast.Compare(ops=tests):
                return _simplest(ast.Compare(first, tests, rest))
            case ast.BinOp(op=operator):
                return _simplest(ast.BinOp(first, operator, rest[0]))
            case ast.UnaryOp(op=sign):
                return _simplest(ast.UnaryOp(sign, first))
        return Formula(ast.Subscript(first, rest[0], ast.Load()))


def _as_seen(value: Value | None, frame: Frame) -> Value | None:
    """A choice that the frame's guard has already made is no choice."""
    if isinstance(value, Choice):
        ways = list(options(value, frame.guard))
        if len(ways) == 1 and ways[0][0] == frame.guard:
            return ways[0][1]
    return value


def _container_operation(node: ast.expr, values: list[Value]) -> Value | None:
    match node, values:
        case ast.BinOp(op=ast.Add()), [Constant(value=str(left)), Constant(value=str(right))]:
            return Constant(left + right) if len(left) + len(right) < _LONGEST_TEXT else None
        case ast.BinOp(op=ast.Add()), [Items() as first, Items() as second]:
            items = (first.items + second.items)[:_LONGEST_TEXT]
            return Items(items, complete=first.complete and second.complete and len(items) < _LONGEST_TEXT)
        case ast.Subscript(), [Items(is_dict=True, complete=True) as table, Constant() as key]:
            for guard, pair in reversed(table.items):
                if isinstance(pair, Items) and pair.items[0][1] == key:
                    return None if guard else pair.items[1][1]
    return None


def _simplest(tree: ast.expr) -> Value:
    """A constant, if the tree holds no name."""
    if not any(isinstance(node, ast.Name) for node in ast.walk(tree)):
        try:
            # `fold` keeps only the truth of what it is given, so the value travels inside a tuple.
            result = fold(ast.Tuple([tree], ast.Load()), {}, {})
        except InputError:
            return Formula(tree)
        if isinstance(result, Known):
            return Constant(result.value[0])
    return Formula(tree)
