"""Say what a plain assignment to something imported amounts to: a replacement, a wrapper, or an undoing."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...errors import InputError
from ...pysource.importtime import reached_statements
from ..kinds import KindName
from .expressions import Expressions
from .frames import WalkFrame
from .glue import SourceGlue, reads_at_once, statements_behind
from .patch_names import UnnamedPatch, dotted_name_of
from .values import ImportedName, TableItem, Value

METHOD_KINDS = ("staticmethod", "classmethod", "property")


@dataclass(frozen=True)
class AssignedLayer:
    """How a record spells what is assigned."""

    kind: KindName
    patch: str
    since: int | None = None
    """The time at which it read the target, if it builds on what was there."""
    is_glued: bool = False


class AssignmentReader:
    """Finds the name of an assigned patch, and whatever it has kept of the target's earlier value."""

    def __init__(self, expressions: Expressions, glue: SourceGlue | None) -> None:
        self._expressions = expressions
        self._lookup = expressions.lookup
        self._library = expressions.lookup.port.libraries
        self._glue = glue

    def is_target(self, value: Value | None, target: str) -> bool:
        """Say whether a value was read from the target, under any of its names."""
        if not isinstance(value, ImportedName | TableItem):
            return False
        names = (value.dotted, target)
        if len({name.rpartition(".")[2] for name in names}) > 1:
            return False
        return len({self._library.definition_name(name) for name in names}) == 1

    def layer(
        self, target: str, value: Value, site: ast.expr, frame: WalkFrame, *, now: int, first: int | None
    ) -> AssignedLayer:
        """Read one assignment. `first` is the time of the target's first patch. Raises `InputError`."""
        frame = replace(frame, quiet=True)
        module = frame.namespace.module
        savers = self._savers(target, [site], frame)
        kind: KindName = "replace"
        since = None
        written = site
        match site:
            case ast.Call(ast.Name(name), [function], []) if name in METHOD_KINDS:
                if self._library.is_decorated_with(target, name):
                    written = function
            case ast.Call(factory, [original], []) if self._reads_target(original, target, frame):
                kind = "wrap"
                written = factory
                since = self._time_of(original, frame, now)
                savers = self._savers(target, [factory], frame)
        if written is not site:
            value = self._expressions.value(written, frame)
        # Baking keeps what the module of a patch has saved, but only of the original.
        is_chained = first is not None and any(time > first for time in savers.values())
        try:
            dotted = dotted_name_of(self._lookup, value, written)
        except UnnamedPatch:
            if self._glue is None or isinstance(getattr(site, "ctx", None), ast.Store):
                raise
        else:
            if not is_chained:
                return AssignedLayer(kind, dotted, since)
        if self._glue is None:
            raise InputError("it builds on an earlier patch, which takes a glue module")

        made = written if kind == "replace" else site
        statements = statements_behind(made, frame)
        self._refuse_changing_names([*statements, made], target, frame)
        originals = [
            node for node in reads_at_once([*statements, made]) if self._reads_target(node, target, frame)
        ]
        savers = self._savers(target, [*statements, made], frame, but=originals)
        times = [*savers.values(), *(self._time_of(node, frame, now) for node in originals)]
        wish = "_".join(target.split(".")[-2:])
        dotted = self._glue.add(module, wish, statements, made, originals, list(savers))
        return AssignedLayer("wrap" if times else "replace", dotted, max(times, default=None), is_glued=True)

    def copy_of(self, target: str, written: ast.expr, frame: WalkFrame) -> str:
        """Name a glue module's copy of a registered function or class. Raises `InputError`."""
        assert self._glue is not None
        module = frame.namespace.module
        statements = statements_behind(written, frame)
        quiet = replace(frame, quiet=True)
        self._refuse_changing_names([*statements, written], target, quiet)
        if any(self._reads_target(node, target, quiet) for node in reads_at_once(statements)):
            raise InputError("it is defined inside a function, and keeps the original")
        return self._glue.add(module, "_".join(target.split(".")[-2:]), statements, written)

    def _reads_target(self, node: ast.expr, target: str, frame: WalkFrame) -> bool:
        if isinstance(node, ast.Call) and ast.unparse(node.func) != "getattr":
            return False
        return self.is_target(self._expressions.value(node, frame), target)

    def _time_of(self, node: ast.expr, frame: WalkFrame, now: int) -> int:
        if isinstance(node, ast.Name):
            return frame.namespace.time_of(node.id, now)
        return now

    def _savers(
        self, target: str, code: list[ast.AST], frame: WalkFrame, but: Sequence[ast.expr] = ()
    ) -> dict[str, int]:
        """Find the globals that hold the target and that the code may read, with the time of each."""
        top_level = frame.namespace.top_level
        names = [node for part in code for node in ast.walk(part) if isinstance(node, ast.Name)]
        reached = reached_statements(top_level.module, [node.id for node in names if node not in but])
        return {
            name: top_level.time_of(name, 0)
            for name in sorted(reached)
            if self.is_target(top_level.names.get(name), target)
        }

    def _refuse_changing_names(self, code: list[ast.AST], target: str, frame: WalkFrame) -> None:
        """The glue runs once its module is imported, and no longer inside any function of the port."""
        bindings = frame.namespace.module.scope.names
        for node in reads_at_once(code):
            if not isinstance(node, ast.Name) or self._reads_target(node, target, frame):
                continue
            own = bindings.get(node.id, [])
            in_loop = any(isinstance(binding.statement, ast.For | ast.While) for binding in own)
            if in_loop or sum(binding.kind != "import" for binding in own) > 1:
                raise InputError(f"it uses `{node.id}`, which is set more than once")
        outer = frame.namespace.outer
        names = {node.id for part in code for node in ast.walk(part) if isinstance(node, ast.Name)}
        if outer and outer.outer and not names.isdisjoint(outer.names):
            raise InputError("it is defined in a function inside a function, and uses the outer one's names")
