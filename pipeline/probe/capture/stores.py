"""The assignments that a patcher makes on its way, which a comparison of before and after cannot show."""

from __future__ import annotations

import dis
import inspect
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FrameType

from ..monkey.members import MISSING
from .snapshots import ObservedChange, Snapshot, SnapshotSet, entries_of

_Names = tuple[str, ...]

_STORES = ("STORE_ATTR", "STORE_SUBSCR", "DELETE_ATTR", "DELETE_SUBSCR")
_STORE_OPCODES = {dis.opmap[name] for name in _STORES}
_STORING_CALLS = {"setattr", "delattr", "update", "setdefault", "pop", "__setitem__"}
_STATEMENT_ENDS = ("POP_TOP", "RETURN_VALUE", "LIST_APPEND", "STORE_")
_VARIABLE_LOADS = ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_FAST", "LOAD_DEREF", "STORE_FAST_LOAD_FAST")
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")


@dataclass(frozen=True)
class SeenStore:
    """A value that a place was seen to get."""

    value: object
    module: str | None = None
    """The module of the statement that put it there, if that was seen."""
    is_top_level: bool = False
    """Whether that statement is outside any function."""
    importing: str | None = None
    """The module that was being imported, the innermost if there were several."""
    spells_key: bool = False
    """Whether the statement's code has the name or key written out, unlike a patch manager's."""


class StoreLog:
    """Looks at the modules, classes and tables that a storing statement names, before and after it runs."""

    def __init__(self, snapshots: SnapshotSet) -> None:
        self._snapshots = snapshots
        self._storing_lines: dict[int, dict[int, set[_Names]]] = {}
        """By the `id` of the code, whose hash is slow."""
        self._codes: list[CodeType] = []
        """Kept, so that no `id` is used again."""
        self._latest: dict[int, dict[object, object]] = {}
        self._stores: dict[int, dict[object, list[SeenStore]]] = {}
        """By the `id` of the holder, and then by key."""
        self._running: dict[FrameType, list[Snapshot]] = {}
        """The holders that the current line of a frame may change."""

    def may_store(self, code: CodeType) -> bool:
        """Say whether the lines of some code are worth following."""
        if id(code) not in self._storing_lines:
            self._storing_lines[id(code)] = _storing_lines(code)
            self._codes.append(code)
        return bool(self._storing_lines[id(code)])

    def begin_line(self, frame: FrameType) -> None:
        """Note what the holders on a frame's next line hold before it runs."""
        names = self._storing_lines[id(frame.f_code)].get(frame.f_lineno)
        if not names:
            return
        holders = self._holders(frame, names)
        for snapshot in holders:
            for key, value in self._news(snapshot):
                self._add(snapshot, key, SeenStore(value))
        self._running[frame] = holders

    def end_line(self, frame: FrameType, importing: str | None) -> None:
        """Note what the line that a frame has just run has stored."""
        for snapshot in self._running.pop(frame, ()):
            for key, value in self._news(snapshot):
                code = frame.f_code
                store = SeenStore(
                    value,
                    module=str(frame.f_globals.get("__name__")),
                    is_top_level=code.co_name == "<module>",
                    importing=importing,
                    spells_key=type(key) in (str, int) and key in (*code.co_names, *code.co_consts),
                )
                self._add(snapshot, key, store)

    def of(self, change: ObservedChange) -> list[SeenStore]:
        """List the stores at a changed place, oldest first. The last has the value that it holds now."""
        stores = self._stores.get(id(change.snapshot.holder), {}).get(change.key, [])
        if stores and stores[-1].value is change.new:
            return stores
        return [*stores, SeenStore(change.new)]

    def undone(self) -> Iterator[ObservedChange]:
        """Yield each change that a statement was seen to make at a place that is now as it was."""
        for holder, by_key in self._stores.items():
            snapshot = self._snapshots.taken[holder]
            now = entries_of(snapshot.kind, snapshot.holder)
            for key, stores in by_key.items():
                old = snapshot.entries.get(key, MISSING)
                if now.get(key, MISSING) is old and stores[0].module:
                    yield ObservedChange(snapshot, key, old, stores[0].value)

    def _add(self, snapshot: Snapshot, key: object, store: SeenStore) -> None:
        self._stores.setdefault(id(snapshot.holder), {}).setdefault(key, []).append(store)

    def _news(self, snapshot: Snapshot) -> list[tuple[object, object]]:
        """List the entries that differ from the last look."""
        before = self._latest.get(id(snapshot.holder), snapshot.entries)
        now = self._latest[id(snapshot.holder)] = entries_of(snapshot.kind, snapshot.holder)
        changed = [(key, value) for key, value in now.items() if before.get(key, MISSING) is not value]
        return changed + [(key, MISSING) for key in before if key not in now]

    def _holders(self, frame: FrameType, names: set[_Names]) -> list[Snapshot]:
        found = {}
        values = [value for name in names for value in _values_along(frame, name)]
        while values:
            value = values.pop()
            snapshot = self._snapshots.taken.get(id(value))
            if snapshot is None or id(value) in found or snapshot.kind in ("instance", "function"):
                continue
            if isinstance(value, list | set):
                continue
            found[id(value)] = snapshot
            if snapshot.kind == "table":
                values += [inner for inner in snapshot.entries.values() if type(inner) is dict]
        return list(found.values())


def _values_along(frame: FrameType, name: _Names) -> Iterator[object]:
    """Yield what `a`, `a.b` and `a.b.c` mean in a frame, without running any code."""
    first, *rest = name
    value: object = frame.f_globals.get(first, MISSING)
    if first.startswith("'"):
        value = first[1:]
    elif frame.f_code.co_name != "<module>" and first in frame.f_locals:
        value = frame.f_locals[first]
    if type(value) is str:
        # As in `sys.modules[name].f = g`.
        value = sys.modules.get(value)
    yield value
    for attribute in rest:
        value = inspect.getattr_static(value, attribute, MISSING)
        yield value


def _storing_lines(code: CodeType) -> dict[int, set[_Names]]:
    """Find the lines that store into some object, each with the dotted names in its statement.

    A text in the statement counts as a name that starts with a quote.
    """
    found: dict[int, set[_Names]] = {}
    # Most code stores nothing, and to take it apart is slow.
    if _STORE_OPCODES.isdisjoint(code.co_code[::2]) and _STORING_CALLS.isdisjoint(code.co_names):
        return found
    line_starts = dict(dis.findlinestarts(code))
    line = code.co_firstlineno
    names: list[_Names] = []
    for step in dis.get_instructions(code):
        line = line_starts.get(step.offset) or line
        if step.opname.startswith((*_STORES, *_STATEMENT_ENDS)):
            if step.opname in _STORES or any(name[-1] in _STORING_CALLS for name in names):
                found.setdefault(line, set()).update(names)
            names = []
        if step.opname.startswith(_VARIABLE_LOADS):
            # From Python 3.13, one instruction may name two variables.
            variables = step.argval if isinstance(step.argval, tuple) else [step.argval]
            names += [(variable,) for variable in variables]
        elif step.opname in _ATTRIBUTE_LOADS and names:
            names[-1] += (step.argval,)
        elif step.opname == "LOAD_CONST" and isinstance(step.argval, str):
            names.append((f"'{step.argval}",))
    return found
