"""Walk statements in the order they would run, keeping the condition under which each does."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...errors import InputError
from . import guards
from .expressions import Exit, Expressions, Frame
from .records import Recorder
from .values import (
    Class,
    Constant,
    Formula,
    Function,
    Imported,
    Instance,
    Items,
    Scope,
    Value,
    either,
    options,
)

MOST_STEPS = 200_000


class Statements:
    def __init__(
        self, expressions: Expressions, recorder: Recorder, load: Callable[[str, Frame], None]
    ) -> None:
        self.expressions, self.recorder, self._load = expressions, recorder, load
        self._steps = 0

    def block(self, statements: Sequence[ast.stmt], frame: Frame) -> bool:
        """Whether control can come out at the end."""
        for statement in statements:
            for each in frame.exits[frame.heeded :]:
                if (rest := frame.under(guards.negate(guards.as_test(each.guard)))) is None:
                    return False
                frame = replace(rest, heeded=frame.heeded + 1)
            self._count_step(frame)
            if not self._statement(statement, frame):
                return False
        return True

    def _count_step(self, frame: Frame) -> None:
        # The work on a statement grows with the condition that it runs under.
        self._steps += 1 + sum(len(test.text) for test in frame.guard) // 50
        if self._steps > MOST_STEPS:
            raise InputError(f"reading these sources takes more than the limit of {MOST_STEPS:,} steps")

    def _statement(self, node: ast.stmt, frame: Frame) -> bool:
        match node:
            case ast.If(test=test, body=body, orelse=otherwise):
                return self._branch(self.expressions.test(test, frame), body, otherwise, frame)
            case ast.Try():
                return self._try(node, frame)
            case ast.With(body=body):
                return self.block(body, frame)
            case ast.For():
                self._for(node, frame)
            case ast.While(body=body):
                self._repeat(_whether(frame, node, "the loop at {} runs"), body, frame)
            case ast.Match():
                return self.block(_as_branches(node), frame)
            case ast.Return() | ast.Break() | ast.Continue():
                result = node.value if isinstance(node, ast.Return) else None
                value = self.expressions.value(result, frame) if result else Constant(None)
                frame.exits.append(Exit(type(node), frame.guard, value))
                return False
            case ast.Raise():
                # The program ends here, so what follows needs no condition against it.
                return False
            case _:
                self._simple(node, frame)
        return True

    def _simple(self, node: ast.stmt, frame: Frame) -> None:
        scope = frame.scope
        match node:
            case ast.Import() | ast.ImportFrom():
                _bind_import(node, scope)
                for name in scope.module.imported_by(node):
                    self._load(name, frame)
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                scope.names[name] = Function(node, _enclosing(scope), scope.dotted(name))
            case ast.ClassDef(name=name, bases=bases, body=body):
                members = Scope(scope.module, scope.dotted(name), scope, is_class=True)
                self.block(body, replace(frame, scope=members))
                parents = [self.expressions.value(each, frame) for each in bases]
                scope.names[name] = Class(node, scope.dotted(name), parents, members)
            case ast.Assign(targets=targets, value=source):
                self._assignment(targets, source, frame)
            case ast.AnnAssign(target=target, value=ast.expr() as source):
                self._assignment([target], source, frame)
            case ast.AugAssign(target=target, op=operator, value=source):
                self._assignment(
                    [target], ast.copy_location(ast.BinOp(target, operator, source), node), frame
                )
            case ast.Expr(value=source):
                self.expressions.value(source, frame)

    def _assignment(self, targets: list[ast.expr], source: ast.expr, frame: Frame) -> None:
        value = self.expressions.value(source, frame)
        for target in targets:
            self._assign(target, value, source, frame)

    def _assign(self, target: ast.expr, value: Value, source: ast.expr, frame: Frame) -> None:
        match target:
            case ast.Name(id=name):
                if isinstance(value, Formula):
                    value = Formula(value.tree, frame.scope.dotted(name) or value.dotted)
                frame.scope.names[name] = value
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                items = value.items if isinstance(value, Items) and value.complete else []
                fits = len(items) == len(parts) and not any(guard for guard, _ in items)
                for index, part in enumerate(parts):
                    item = items[index][1] if fits else Formula(frame.unreadable(part))
                    self._assign(part, item, part, frame)
            case ast.Starred(value=rest):
                self._assign(rest, Formula(frame.unreadable(rest)), rest, frame)
            case ast.Attribute(value=base, attr=name):
                self.set_attribute(self.expressions.value(base, frame), name, value, source, frame)
            case ast.Subscript(value=base, slice=key):
                table = self.expressions.value(base, frame)
                if isinstance(table, Items) and table.is_dict:
                    pair = Items([((), self.expressions.value(key, frame)), ((), value)])
                    table.items.append((frame.guard, pair))
                elif isinstance(table, Imported):
                    self.recorder.table_entry(target, frame)

    def set_attribute(self, owner: Value, name: str, value: Value, source: ast.expr, frame: Frame) -> None:
        for guard, each in options(owner, frame.guard):
            if isinstance(each, Instance):
                test = guards.as_test(tuple(test for test in guard if test not in each.made_under))
                old = each.attributes.get(name)
                each.attributes[name] = value if isinstance(test, ast.Constant) else either(test, value, old)
            elif isinstance(each, Imported):
                self.recorder.assignment(f"{each.dotted}.{name}", value, source, replace(frame, guard=guard))

    def _branch(self, test: ast.expr, body: list[ast.stmt], otherwise: list[ast.stmt], frame: Frame) -> bool:
        scope, outcomes = frame.scope, []
        before = scope.names
        for holds, statements in ((test, body), (guards.negate(test), otherwise)):
            scope.names = dict(before)
            inner = frame.under(holds)
            outcomes.append(scope.names if inner and self.block(statements, inner) else None)
        first, second = outcomes
        if first is None or second is None:
            scope.names = first or second or before
            return first is not None or second is not None
        scope.names = {name: either(test, first.get(name), second.get(name)) for name in first | second}
        return True

    def _try(self, node: ast.Try, frame: Frame) -> bool:
        importable = self._importable(node.body, frame) if node.handlers else True
        if importable is None:
            # The body is taken as the usual way, and a handler as one that no flag selects.
            goes_on = self.block([*node.body, *node.orelse], frame)
            for handler in node.handlers:
                raises = _whether(frame, node, "the `try` at {} raises")
                goes_on |= self._branch(raises, handler.body, [], frame)
        else:
            goes_on = self.block([*node.body, *node.orelse] if importable else node.handlers[0].body, frame)
        return self.block(node.finalbody, frame) and goes_on

    def _importable(self, body: list[ast.stmt], frame: Frame) -> bool | None:
        """Whether a block of nothing but imports finds its modules, if the sources can tell."""
        wanted = []
        for node in body:
            if isinstance(node, ast.ImportFrom):
                wanted.append(frame.scope.module.absolute(node))
            elif isinstance(node, ast.Import):
                wanted += [each.name for each in node.names]
            else:
                return None
        find = self.expressions.names.modules.path_of
        return all(map(find, wanted)) if all(find(name.partition(".")[0]) for name in wanted) else None

    def _for(self, node: ast.For, frame: Frame) -> None:
        start = len(frame.exits)
        source = self.expressions.constant(self.expressions.value(node.iter, frame))
        for guard, sequence in options(source, frame.guard):
            for item_guard, item in list(sequence.items) if isinstance(sequence, Items) else []:
                if inner := replace(frame, guard=guard).under(guards.as_test(item_guard)):
                    is_pair = isinstance(sequence, Items) and sequence.is_dict
                    element = item.items[0][1] if is_pair and isinstance(item, Items) else item
                    self._assign(node.target, element, node.target, inner)
                    self.block(node.body, inner)
                    _forget(frame, start, ast.Continue)
            if not isinstance(sequence, Items) or not sequence.complete:
                self._assign(node.target, Formula(frame.unreadable(node.target)), node.target, frame)
                self._repeat(frame.unreadable(node.iter), node.body, replace(frame, guard=guard))
        self.block(node.orelse, frame)
        _forget(frame, start, ast.Break)

    def _repeat(self, runs: ast.expr, body: list[ast.stmt], frame: Frame) -> None:
        start = len(frame.exits)
        self._branch(runs, body, [], frame)
        _forget(frame, start, ast.Break, ast.Continue)


def _forget(frame: Frame, start: int, *kinds: type) -> None:
    frame.exits[start:] = [each for each in frame.exits[start:] if each.kind not in kinds]


def _whether(frame: Frame, node: ast.stmt, what: str) -> ast.expr:
    return guards.unreadable("whether " + what.format(f"{frame.scope.module.label}:{node.lineno}"))


def _enclosing(scope: Scope) -> Scope:
    """The scope that a function sees, which skips the body of its class."""
    return _enclosing(scope.outer) if scope.is_class and scope.outer else scope


def _bind_import(node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
    for each in node.names:
        if isinstance(node, ast.Import):
            top = each.name.partition(".")[0]
            scope.names[each.asname or top] = Imported(each.name if each.asname else top)
        elif each.name == "*":
            scope.stars.append(scope.module.absolute(node))
        else:
            scope.names[each.asname or each.name] = Imported(f"{scope.module.absolute(node)}.{each.name}")


def _as_branches(node: ast.Match) -> list[ast.stmt]:
    """A `match` as `if` and `elif`. A pattern other than literals and `_` becomes an unreadable test."""

    def test(pattern: ast.pattern) -> ast.expr:
        match pattern:
            case ast.MatchValue(value=value):
                return ast.Compare(node.subject, [ast.Eq()], [value])
            case ast.MatchSingleton(value=singleton):
                return ast.Compare(node.subject, [ast.Is()], [ast.Constant(singleton)])
            case ast.MatchOr(patterns=patterns):
                return ast.BoolOp(ast.Or(), [test(each) for each in patterns])
            case ast.MatchAs(pattern=None, name=None):
                return ast.Constant(True)
        return ast.Name(f"case {ast.unparse(pattern)}", ast.Load())

    rest: list[ast.stmt] = []
    for case in reversed(node.cases):
        holds = ast.BoolOp(ast.And(), [test(case.pattern), case.guard or ast.Constant(True)])
        rest = [ast.fix_missing_locations(ast.copy_location(ast.If(holds, case.body, rest), case.pattern))]
    return rest
