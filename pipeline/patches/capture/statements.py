"""Walk statements in the order they would run, keeping the condition under which each does."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...errors import InputError
from ...pysource.aliases import callee_name
from ...pysource.bindings import STAR, import_bindings, imported_module
from ...pysource.importtime import loaded_modules
from ...pysource.source import is_standard, top_package
from . import guards
from .expressions import Expressions
from .frames import EarlyExit, WalkFrame
from .match_cases import as_branches
from .records import PatchRecorder
from .stores import Stores
from .values import (
    ClassValue,
    Constant,
    FunctionValue,
    ImportedName,
    Instance,
    Items,
    Namespace,
    Value,
    either,
    options,
)

MOST_STEPS = 200_000


class Statements:
    """Walks blocks. The methods that return a `bool` say whether control can come out at the end."""

    def __init__(
        self, expressions: Expressions, recorder: PatchRecorder, load: Callable[[str, WalkFrame], None]
    ) -> None:
        """`load` is told of each module that an import may run."""
        self.listed: set[Instance] = set()
        """The objects that a loop has gone through."""
        self.stores = Stores(expressions, recorder)
        self._expressions = expressions
        self._lookup = expressions.lookup
        self._recorder = recorder
        self._load = load
        self._steps = 0

    def block(self, statements: Sequence[ast.stmt], frame: WalkFrame) -> bool:
        """Walk some statements, and say whether control can come out at their end."""
        for statement in statements:
            for early in frame.exits[frame.heeded :]:
                rest = frame.unless(early.guard)
                if rest is None:
                    return False
                frame = replace(rest, heeded=frame.heeded + 1)
            self._count_step(frame)
            if not self._statement(statement, frame):
                return False
        return True

    def _count_step(self, frame: WalkFrame) -> None:
        # The work on a statement grows with the condition that it runs under.
        self._steps += 1 + sum(len(test.text) for test in frame.guard) // 50
        if self._steps > MOST_STEPS:
            raise InputError(f"reading these sources takes more than the limit of {MOST_STEPS:,} steps")

    def _statement(self, node: ast.stmt, frame: WalkFrame) -> bool:
        match node:
            case ast.If(test=test, body=body, orelse=otherwise):
                return self._branch(self._expressions.test(test, frame), body, otherwise, frame)
            case ast.Try():
                return self._try(node, frame)
            case ast.With(items=[ast.withitem(ast.Call(manager))]) if callee_name(manager).endswith(
                "suppress"
            ):
                handler = ast.ExceptHandler(None, None, [])
                return self._try(ast.copy_location(ast.Try(node.body, [handler], [], []), node), frame)
            case ast.With(body=body):
                return self.block(body, frame)
            case ast.For():
                self._for(node, frame)
            case ast.While(body=body):
                runs = guards.unreadable(f"whether the loop at {frame.file}:{node.lineno} runs")
                self._repeat(runs, body, frame)
            case ast.Match():
                return self.block(as_branches(node), frame)
            case ast.Return(value=ast.expr() as result):
                frame.exits.append(EarlyExit(ast.Return, frame.guard, self._expressions.value(result, frame)))
                return False
            case ast.Return() | ast.Break() | ast.Continue():
                frame.exits.append(EarlyExit(type(node), frame.guard, Constant(None)))
                return False
            case ast.Raise():
                # The program ends here, so what follows needs no condition against it.
                return False
            case _:
                self._simple(node, frame)
        return True

    def _simple(self, node: ast.stmt, frame: WalkFrame) -> None:
        namespace = frame.namespace
        match node:
            case ast.Import() | ast.ImportFrom():
                self._import(node, frame)
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                namespace.names[name] = FunctionValue(node, _enclosing(namespace), namespace.dotted(name))
                self._recorder.decorated(node, frame)
            case ast.ClassDef(name=name, body=body):
                members = Namespace(namespace.module, namespace.dotted(name), namespace, is_class=True)
                self.block(body, replace(frame, namespace=members))
                bases = [self._expressions.value(base, frame) for base in node.bases]
                namespace.names[name] = ClassValue(node, namespace.dotted(name), bases, members)
                self._recorder.decorated(node, frame)
            case ast.Assign(targets=targets, value=assigned):
                self.stores.assignment(targets, assigned, frame)
            case ast.AnnAssign(target=target, value=ast.expr() as assigned):
                self.stores.assignment([target], assigned, frame)
            case ast.AugAssign(target=target, op=operator, value=operand):
                operation = ast.copy_location(ast.BinOp(target, operator, operand), node)
                self.stores.assignment([target], operation, frame)
            case ast.Delete(targets=targets):
                for deleted in targets:
                    if not isinstance(deleted, ast.Name):
                        self._recorder.deletion(self._expressions.value(deleted, frame), frame)
            case ast.Expr(value=expression):
                self._expressions.value(expression, frame)

    def _import(self, node: ast.Import | ast.ImportFrom, frame: WalkFrame) -> None:
        package = frame.namespace.module.package
        for module in loaded_modules(node, package):
            self._load(module, frame)
        for binding in import_bindings(node, package):
            if binding.name == STAR:
                self._lookup.import_star(frame.namespace, binding.module)
            else:
                frame.namespace.names[binding.name] = ImportedName(binding.imported_name)
                frame.namespace.times[binding.name] = self._recorder.time

    def _branch(
        self, test: ast.expr, body: list[ast.stmt], otherwise: list[ast.stmt], frame: WalkFrame
    ) -> bool:
        before = frame.namespace.names
        first = self._names_after(body, test, before, frame)
        second = self._names_after(otherwise, guards.negate(test), before, frame)
        if first is None or second is None:
            frame.namespace.names = first or second or before
            return first is not None or second is not None
        frame.namespace.names = {
            name: either(test, first.get(name), second.get(name)) for name in first | second
        }
        return True

    def _names_after(
        self, body: list[ast.stmt], test: ast.expr, before: dict[str, Value], frame: WalkFrame
    ) -> dict[str, Value] | None:
        """Walk one branch on a copy of the names. `None`: it is never taken, or never comes to its end."""
        frame.namespace.names = dict(before)
        inner = frame.under(test)
        if inner and self.block(body, inner):
            return frame.namespace.names
        return None

    def _try(self, node: ast.Try, frame: WalkFrame) -> bool:
        usual_way = [*node.body, *node.orelse]
        succeeds = self._imports_succeed(node.body, frame) if node.handlers else True
        if succeeds:
            goes_on = self.block(usual_way, frame)
        elif succeeds is False:
            goes_on = self.block(node.handlers[0].body, frame)
        else:
            raises = guards.unreadable(f"whether the `try` at {frame.file}:{node.lineno} raises")
            # An import of a package that is not here is what such a `try` is written for.
            inner = frame.under(guards.negate(raises)) if self._imports_absent(node.body, frame) else frame
            goes_on = inner is not None and self.block(usual_way, inner)
            for handler in node.handlers:
                goes_on |= self._branch(raises, handler.body, [], frame)
        # It runs also after a `return` in the body.
        return self.block(node.finalbody, replace(frame, heeded=len(frame.exits))) and goes_on

    def _imports_succeed(self, body: list[ast.stmt], frame: WalkFrame) -> bool | None:
        """Whether a block of nothing but imports finds its modules, if the sources can tell."""
        modules = []
        for node in body:
            if isinstance(node, ast.ImportFrom):
                modules.append(imported_module(node, frame.namespace.module.package))
            elif isinstance(node, ast.Import):
                modules += [alias.name for alias in node.names]
            else:
                return None
        port = self._lookup.port
        if not all(port.has_source(top_package(module)) for module in modules):
            return None
        return all(port.has_module(module) for module in modules)

    def _imports_absent(self, body: list[ast.stmt], frame: WalkFrame) -> bool:
        imports = (node for node in body if isinstance(node, ast.Import | ast.ImportFrom))
        modules = [name for node in imports for name in loaded_modules(node, frame.namespace.module.package)]
        packages = {top_package(name) for name in modules if not is_standard(name)}
        return not all(map(self._lookup.port.libraries.has_source, packages))

    def _for(self, node: ast.For, frame: WalkFrame) -> None:
        first_exit = len(frame.exits)
        iterable = self._expressions.constant(self._expressions.value(node.iter, frame))
        for guard, sequence in options(iterable, frame.guard):
            reached = replace(frame, guard=guard)
            if isinstance(sequence, Items):
                self._unroll(node, sequence, reached, first_exit)
            if not isinstance(sequence, Items) or not sequence.complete:
                self.stores.assign(node.target, frame.unknown(node.target), node.target, frame)
                self._repeat(frame.unreadable(node.iter), node.body, reached)
        self.block(node.orelse, frame)
        _forget_exits(frame, first_exit, ast.Break)

    def _unroll(self, node: ast.For, sequence: Items, frame: WalkFrame, first_exit: int) -> None:
        # A copy, since the body may add to the list.
        for guard, item in list(sequence.items):
            if inner := frame.under(guards.as_test(guard)):
                if sequence.is_dict and isinstance(item, Items):
                    item = item.at(0)
                if isinstance(item, Instance) and not frame.quiet:
                    self.listed.add(item)
                self.stores.assign(node.target, item, node.target, inner)
                self.block(node.body, inner)
                _forget_exits(frame, first_exit, ast.Continue)

    def _repeat(self, runs: ast.expr, body: list[ast.stmt], frame: WalkFrame) -> None:
        """Walk once the body of a loop that may or may not run."""
        first_exit = len(frame.exits)
        self._branch(runs, body, [], frame)
        _forget_exits(frame, first_exit, ast.Break, ast.Continue)


def _forget_exits(frame: WalkFrame, start: int, *kinds: type[ast.stmt]) -> None:
    frame.exits[start:] = [early for early in frame.exits[start:] if early.kind not in kinds]


def _enclosing(namespace: Namespace) -> Namespace:
    """The namespace that a function sees, which skips the body of its class."""
    while namespace.is_class and namespace.outer:
        namespace = namespace.outer
    return namespace
