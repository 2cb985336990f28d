"""Store a value in a name, an attribute or an item, and record the stores that are patches."""

from __future__ import annotations

import ast
from dataclasses import replace

from ...pysource.bindings import Function, dotted
from . import guards
from .expressions import Expressions
from .frames import WalkFrame
from .records import PatchRecorder
from .values import (
    Constant,
    Formula,
    ImportedName,
    Instance,
    Items,
    TableItem,
    Value,
    either,
    options,
)


class Stores:
    """Carries out the assignments of a walk."""

    def __init__(self, expressions: Expressions, recorder: PatchRecorder) -> None:
        self._expressions = expressions
        self._lookup = expressions.lookup
        self._recorder = recorder

    def assignment(self, targets: list[ast.expr], assigned: ast.expr, frame: WalkFrame) -> None:
        """Do `first = second = assigned`."""
        value = self._expressions.value(assigned, frame)
        for target in targets:
            self.assign(target, value, assigned, frame)

    def assign(self, target: ast.expr, value: Value, site: ast.expr, frame: WalkFrame) -> None:
        """Store a value in one target. `site` gives the value."""
        match target:
            case ast.Name(id=name):
                if isinstance(value, Formula):
                    value = Formula(value.tree, frame.namespace.dotted(name) or value.dotted)
                if not frame.quiet and frame.function and _declares_global(frame.function.node, name):
                    # As in `global done` with `done = True`, by which a second call returns at once.
                    frame.namespace.top_level.names[name] = value
                frame.namespace.names[name] = value
                now = self._recorder.time
                is_copy = isinstance(site, ast.Name)
                frame.namespace.times[name] = (
                    frame.namespace.time_of(ast.unparse(site), now) if is_copy else now
                )
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                items: list[Value] = [frame.unknown(part) for part in parts]
                if isinstance(value, Items) and value.is_fixed and len(value.items) == len(parts):
                    items = [item for _, item in value.items]
                for part, item in zip(parts, items, strict=True):
                    self.assign(part, item, part, frame)
            case ast.Starred(value=rest):
                self.assign(rest, frame.unknown(rest), rest, frame)
            case ast.Attribute(value=base, attr=name):
                self.set_attribute(base, name, value, site, frame)
            case ast.Subscript(ast.Attribute(base, "__dict__"), ast.Constant(str(name))):
                self.set_attribute(base, name, value, site, frame)
            case ast.Subscript(value=base):
                self._set_item(target, self._owner(base, frame), value, site, frame)

    def set_attribute(
        self, base: ast.expr, name: str, value: Value, site: ast.expr, frame: WalkFrame
    ) -> None:
        """Do `base.name = value`, which is a patch if the base is imported. `site` gives the value."""
        owner = self._owner(base, frame)
        read_at = frame.namespace.time_of(base.id, 0) if isinstance(base, ast.Name) else self._recorder.time
        for guard, option in options(owner, frame.guard):
            if isinstance(option, Instance):
                test = guards.as_test(tuple(test for test in guard if test not in option.made_under))
                if isinstance(test, ast.Constant):
                    option.attributes[name] = value
                else:
                    option.attributes[name] = either(test, value, option.attributes.get(name))
            elif isinstance(option, ImportedName):
                self._recorder.assignment(
                    f"{option.dotted}.{name}", value, site, replace(frame, guard=guard), read_at
                )
            elif isinstance(option, Formula | TableItem):
                self._recorder.unknown_owner(name, value, site, frame)

    def _owner(self, node: ast.expr, frame: WalkFrame) -> Value:
        """What lies below a variable that is computed at run time is no name to patch."""
        path = dotted(node)
        if path and isinstance(self._lookup.variable(frame.namespace, path[0]), Formula):
            return frame.unknown(node)
        return self._expressions.value(node, frame)

    def _set_item(
        self, target: ast.Subscript, table: Value, value: Value, site: ast.expr, frame: WalkFrame
    ) -> None:
        if isinstance(table, Items) and table.is_dict:
            pair = Items([((), self._expressions.value(target.slice, frame)), ((), value)])
            table.items.append((frame.guard, pair))
        elif isinstance(table, Items) and not frame.quiet:
            # A quiet walk is made at any time, so it must not undo what a later module has put there.
            is_whole = ast.unparse(target.slice) == ":" and not frame.guard
            table.items = list(value.items) if is_whole and isinstance(value, Items) else []
            table.complete = is_whole and isinstance(value, Items) and value.complete
        elif isinstance(table, ImportedName | TableItem):
            key = self._expressions.constant(self._expressions.value(target.slice, frame))
            if isinstance(key, Constant) and table != ImportedName("sys.modules"):
                self._recorder.assignment(f"{table.dotted}[{key.value!r}]", value, site, frame, 0)
            else:
                self._recorder.computed_name(target, frame)
        elif isinstance(table, Formula):
            self._recorder.unknown_owner(ast.unparse(target.slice), value, site, frame)


def _declares_global(function: Function, name: str) -> bool:
    return any(isinstance(node, ast.Global) and name in node.names for node in function.body)
