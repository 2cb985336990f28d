"""Work out expressions as far as the source alone allows."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import replace

from ...errors import InputError
from ...pysource.source import top_package
from ..conditions.evaluation import Known, fold
from . import guards
from .frames import WalkFrame
from .literals import LONGEST, container_operation
from .lookup import ValueLookup
from .values import (
    Alternatives,
    Constant,
    FlagsObject,
    Formula,
    FunctionValue,
    ImportedName,
    Instance,
    Items,
    TableItem,
    Value,
    either,
    flag,
    one_of,
    options,
    syntax,
    truth,
)


class Expressions:
    """Gives the values of expressions, and the conditions under which they are true."""

    def __init__(self, lookup: ValueLookup, call: Callable[[ast.Call, WalkFrame], Value]) -> None:
        """`call` gives the value of a call."""
        self.lookup = lookup
        self._call = call

    def test(self, node: ast.expr, frame: WalkFrame) -> ast.expr:
        """Give the condition under which an expression is true."""
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return guards.negate(self.test(node.operand, frame))
        if isinstance(node, ast.BoolOp):
            return self._connective(node, frame)
        return truth(self.value(node, frame), frame.unreadable(node))

    def value(self, node: ast.expr, frame: WalkFrame) -> Value:
        """Give the value of an expression, walking the calls in it."""
        found = self._value(node, frame)
        if found is None:
            return frame.unknown(node)
        if isinstance(found, Formula):
            return replace(found, tree=guards.bounded(found.tree))
        return found

    def attribute(self, owner: Value, name: str) -> Value | None:
        """Give the value of `owner.name`; `None` if it cannot be read."""
        match owner:
            case Alternatives(options=choices):
                found = [(test, self.attribute(option, name)) for test, option in choices]
                known = tuple((test, value) for test, value in found if value is not None)
                return Alternatives(known) if len(known) == len(found) else None
            case ImportedName(dotted=dotted):
                defined = self.lookup.definition(owner)
                if isinstance(defined, FlagsObject | Instance):
                    return self.attribute(defined, name)
                return ImportedName(f"{dotted}.{name}")
            case FlagsObject():
                return flag(name)
            case Formula(tree=ast.Attribute() as tree):
                return Formula(ast.Attribute(tree, name, ast.Load()))
            case Formula(dotted=str(dotted)):
                return ImportedName(f"{dotted}.{name}")
            case FunctionValue(node=node) if name == "__name__":
                return Constant(node.name)
        return self.lookup.member(owner, name)

    def constant(self, value: Value) -> Value:
        """Give an imported constant or table by its value, and anything else as it is."""
        defined = self.lookup.definition(value)
        if isinstance(defined, Constant | Items | FlagsObject):
            return defined
        return value

    def _value(self, node: ast.expr, frame: WalkFrame) -> Value | None:
        match node:
            case ast.Constant(value=value):
                return Constant(value)
            case ast.Name(id=name):
                return _as_seen(self.lookup.variable(frame.namespace, name), frame)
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
            case ast.Dict():
                return self._table(node, frame)
            case ast.JoinedStr(values=parts):
                return self._text(parts, frame)
            case ast.Compare() | ast.BinOp() | ast.UnaryOp() | ast.Subscript():
                return self._operation(node, frame)
        return None

    def _connective(self, node: ast.BoolOp, frame: WalkFrame) -> ast.expr:
        """Each operand is walked under the condition that those before it have not decided."""
        tests = []
        for operand in node.values:
            test = self.test(operand, frame)
            tests.append(test)
            further = frame.under(test if isinstance(node.op, ast.And) else guards.negate(test))
            if further is None:
                break
            frame = further
        return guards.join(node.op, tests)

    def _first_deciding(self, node: ast.BoolOp, frame: WalkFrame) -> Value | None:
        """The value of `a or b` or `a and b`, which is one of the operands."""
        first, remainder, *more = node.values
        if more:
            remainder = ast.copy_location(ast.BoolOp(node.op, [remainder, *more]), node)
        value = self.value(first, frame)
        deciding = truth(value, frame.unreadable(first))
        if isinstance(node.op, ast.And):
            deciding = guards.negate(deciding)
        further = frame.under(guards.negate(deciding))
        if further is None:
            return value
        other = self.value(remainder, further)
        if isinstance(value, Formula) and isinstance(other, Formula | Constant):
            return Formula(ast.BoolOp(node.op, [value.tree, syntax(other, frame.unreadable(node))]))
        return _as_seen(either(deciding, value, other), frame)

    def _conditional(self, node: ast.IfExp, frame: WalkFrame) -> Value:
        test = self.test(node.test, frame)
        where_true = frame.under(test)
        where_false = frame.under(guards.negate(test))
        if where_true is None:
            return self.value(node.orelse, frame)
        if where_false is None:
            return self.value(node.body, frame)
        return either(test, self.value(node.body, where_true), self.value(node.orelse, where_false))

    def _sequence(self, nodes: list[ast.expr], frame: WalkFrame) -> Items:
        sequence = Items([])
        for node in nodes:
            if not isinstance(node, ast.Starred):
                sequence.items.append(((), self.value(node, frame)))
                continue
            unpacked = self.constant(self.value(node.value, frame))
            if isinstance(unpacked, Items) and not unpacked.is_dict:
                sequence.items += unpacked.items
                sequence.complete &= unpacked.complete
            else:
                sequence.complete = False
        return sequence

    def _table(self, node: ast.Dict, frame: WalkFrame) -> Items:
        table = Items([], is_dict=True)
        for key, item in zip(node.keys, node.values, strict=True):
            if key is None:
                # `**other`, which is not followed.
                table.complete = False
            else:
                table.items.append(((), self._sequence([key, item], frame)))
        return table

    def _text(self, parts: list[ast.expr], frame: WalkFrame) -> Value | None:
        text = ""
        for part in parts:
            if isinstance(part, ast.FormattedValue) and part.conversion == -1 and part.format_spec is None:
                part = part.value
            value = self.constant(self.value(part, frame))
            if not isinstance(value, Constant):
                return None
            text += str(value.value)
        return Constant(text) if len(text) < LONGEST else None

    def _operation(self, node: ast.expr, frame: WalkFrame) -> Value:
        operands = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
        values = [self.value(operand, frame) for operand in operands]
        if known := self._about_library(node, values, frame):
            return known
        # A setting in another module may be changed before the adaptor runs, so a comparison keeps its name.
        if not isinstance(node, ast.Compare):
            values = [self.constant(value) for value in values]
        return _combine(node, values, frame)

    def _about_library(self, node: ast.expr, operands: list[Value], frame: WalkFrame) -> Value | None:
        """Read `imported is None`, and an entry of a library's table."""
        port = self.lookup.port
        match node, operands:
            case ast.Compare(ops=[ast.Is() | ast.IsNot() as test]), [ImportedName(name), Constant(None)]:
                if port.libraries.is_code(name):
                    return Constant(isinstance(test, ast.IsNot))
            case ast.Subscript(), [ImportedName("sys.modules"), Constant(str(module))]:
                return ImportedName(module)
            case ast.Subscript(), [ImportedName(name) | TableItem(name) as table, Constant(key)]:
                if top_package(name) not in {top_package(module.name) for module in port.adaptors}:
                    tree = ast.Subscript(syntax(table, frame.unreadable(node)), ast.Constant(key), ast.Load())
                    return TableItem(f"{name}[{key!r}]", tree)
        return None


def _combine(node: ast.expr, values: list[Value], frame: WalkFrame) -> Value:
    """The result of an operator or a subscript, given its operands."""
    for place, value in enumerate(values):
        if isinstance(value, Alternatives):
            before, after = values[:place], values[place + 1 :]
            return one_of(
                [(test, _combine(node, [*before, way, *after], frame)) for test, way in value.options]
            )
    if known := container_operation(node, values):
        return known
    match node, values:
        case ast.Subscript(), [FlagsObject(), Constant(value=str(name))] if name.isidentifier():
            return flag(name)
    first, *rest = [syntax(value, frame.unreadable(node)) for value in values]
    match node:
        case ast.Compare(ops=comparisons):
            return _simplest(ast.Compare(first, comparisons, rest))
        case ast.BinOp(op=operator):
            return _simplest(ast.BinOp(first, operator, rest[0]))
        case ast.UnaryOp(op=sign):
            return _simplest(ast.UnaryOp(sign, first))
    return Formula(ast.Subscript(first, rest[0], ast.Load()))


def _as_seen(value: Value | None, frame: WalkFrame) -> Value | None:
    """Alternatives between which the frame's guard has already chosen are just the chosen one."""
    if isinstance(value, Alternatives):
        match list(options(value, frame.guard)):
            case [(guard, chosen)] if guard == frame.guard:
                return chosen
    return value


def _simplest(tree: ast.expr) -> Value:
    """A constant, if the tree holds no name."""
    if any(isinstance(node, ast.Name) for node in ast.walk(tree)):
        return Formula(tree)
    try:
        # `fold` keeps only the truth of what it is given, so the value travels inside a tuple.
        result = fold(ast.Tuple([tree], ast.Load()), {}, {})
    except InputError:
        return Formula(tree)
    if isinstance(result, Known):
        return Constant(result.value[0])
    return Formula(tree)
