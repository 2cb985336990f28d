"""The calls of Python's own functions that a walk works out."""

from __future__ import annotations

import ast
from collections.abc import Callable

from ...pysource.source import top_package
from .calls import FILLING_METHODS
from .expressions import Expressions
from .frames import WalkFrame
from .records import PatchRecorder
from .stores import Stores
from .values import ClassValue, Constant, FlagsObject, ImportedName, Instance, Items, Value

RECORD_TYPES = ("argparse.Namespace", "types.SimpleNamespace")


class KnownCalls:
    """Gives the results of the few functions with which adaptors find and set their targets."""

    def __init__(
        self,
        expressions: Expressions,
        stores: Stores,
        recorder: PatchRecorder,
        load: Callable[[str, WalkFrame], None],
    ) -> None:
        self._expressions = expressions
        self._stores = stores
        self._recorder = recorder
        self._library = expressions.lookup.port.libraries
        self._load = load

    def result(
        self, dotted: str, node: ast.Call, given: list[Value], named: dict[str, Value], frame: WalkFrame
    ) -> Value | None:
        """Do a call of the function with this dotted name; `None` if it is left to run time."""
        match dotted, given:
            case "builtins.setattr", [_, Constant(value=str(name)), value]:
                self._stores.set_attribute(node.args[0], name, value, node.args[2], frame)
                return Constant(None)
            case "builtins.setattr", [ImportedName(), _, _]:
                self._recorder.computed_name(node, frame)
            case "builtins.delattr", [ImportedName(owner_name), Constant(value=str(name))]:
                self._recorder.deletion(ImportedName(f"{owner_name}.{name}"), frame)
            case _, _ if dotted.endswith(FILLING_METHODS):
                self._recorder.filled_table(node, [*given, *named.values()], frame)
            case "sys.modules.get", _:
                # What is loaded by then is no question for a condition, which is asked much later.
                return frame.unknown(node)
            case "importlib.import_module", [Constant(value=str(name))] if not name.startswith("."):
                self._load(name, frame)
                return ImportedName(name)
            case "builtins.bool" | "builtins.list" | "builtins.tuple", [Items() | FlagsObject() as same]:
                return same
            case "collections.namedtuple", _:
                return ImportedName(RECORD_TYPES[0])
            case _, [] if dotted in RECORD_TYPES:
                return Instance(None, named, frame.guard)
        return self._answer(dotted, given, frame)

    def _answer(self, dotted: str, given: list[Value], frame: WalkFrame) -> Value | None:
        """Work out a question about an object."""
        match dotted, given:
            case "builtins.getattr", [owner, Constant(value=str(name)), *default]:
                is_there = self._has_attribute(owner, name) if default else True
                if is_there or isinstance(owner, Instance):
                    return self._expressions.attribute(owner, name)
                if is_there is False:
                    return default[0]
            case "builtins.hasattr", [owner, Constant(value=str(name))]:
                if (is_there := self._has_attribute(owner, name)) is not None:
                    return Constant(is_there)
            case "builtins.isinstance", [ImportedName(name), ClassValue()]:
                # Only a patch can have put an object of the adaptor's own class into a library.
                is_own = top_package(name) == top_package(frame.namespace.module.name)
                if not is_own and not self._recorder.has_patched(name):
                    return Constant(False)
        return None

    def _has_attribute(self, owner: Value, name: str) -> bool | None:
        """Ask the library's source. A port that guards against patching twice asks before its first time."""
        if not isinstance(owner, ImportedName) or not self._library.is_code(owner.dotted):
            return None
        if self._recorder.has_patched(owner.dotted) or self._recorder.has_patched(f"{owner.dotted}.{name}"):
            return None
        return self._library.has_attribute(owner.dotted, name)
