"""The places in which a patch keeps what it replaced, to call it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from types import FunctionType, ModuleType

from ..monkey.members import MISSING, function_of, is_among
from ..nested_code import codes_in
from .function_copies import closure_of, global_names
from .names import ORIGINAL, ImportableName, import_line
from .snapshots import ObservedChange, Snapshot, SnapshotSet, is_code, module_of, package_of


@dataclass
class Saver:
    """One entry that holds what a target was before a patch."""

    snapshot: Snapshot
    key: object
    value: object
    module: str | None
    """The module whose top level puts it there, if one does."""

    @property
    def place(self) -> str:
        """Where it is."""
        return self.snapshot.place_of(self.key)

    def lines(self) -> str:
        """Write the lines of a wrapper factory that put its argument here.

        They import the owner late, since it may be loading still.
        """
        module = self.snapshot.module
        owner = ImportableName(module)
        path = self.place.removeprefix(module)
        if self.snapshot.kind != "module":
            # A module that is loading is no attribute of its package yet, so a name is imported from it.
            first = re.split(r"[.\[]", path)[1]
            owner = ImportableName(module, (first,))
            path = path.removeprefix(f".{first}")
        value = ORIGINAL
        if type(self.value) in (staticmethod, classmethod, property):
            value = f"{type(self.value).__name__}({ORIGINAL})"
        return f"    {import_line(owner, 'owner')}\n\n    owner{path} = {value}"


def can_save(change: ObservedChange) -> bool:
    """Say whether source can name a changed place, and it held no code of its own."""
    assignable = change.snapshot.kind != "table" or type(change.snapshot.holder) is dict
    return assignable and "[<" not in change.place and not is_code(change.original)


def saved_on_import(snapshots: SnapshotSet, patch: object, earlier: object) -> Iterator[Saver]:
    """Yield the places that a patch's code names, and that have held `earlier` since they were imported."""
    for function in _functions_run_by(patch, earlier):
        home = snapshots.modules.get(str(module_of(function)))
        if home is None:
            continue
        attributes = {name for code in codes_in(function.__code__) for name in code.co_names}
        names = global_names(function.__code__)
        yield from _holding(home, names, earlier)
        for name in sorted(names):
            value = function.__globals__.get(name)
            inner = snapshots.taken.get(id(value))
            if inner is None or inner.module.partition(".")[0] != home.module.partition(".")[0]:
                continue
            if type(value) is dict:
                yield from _holding(inner, {key for key in inner.entries if type(key) is str}, earlier)
            elif isinstance(value, ModuleType | type):
                yield from _holding(inner, attributes, earlier)


def may_read(patch: object, earlier: object, table: Snapshot) -> bool:
    """Say whether a patch's code names a table. A patch manager has one too, to take its patches off."""
    name = table.place.partition("[")[0].rpartition(".")[2]
    for function in _functions_run_by(patch, earlier):
        if any(name in code.co_names for code in codes_in(function.__code__)):
            return True
        named = [function.__globals__.get(name) for name in global_names(function.__code__)]
        if is_among(table.holder, [*named, *closure_of(function)]):
            return True
    return False


def _holding(snapshot: Snapshot, keys: set[str], earlier: object) -> Iterator[Saver]:
    now = snapshot.holder if snapshot.kind == "table" else vars(snapshot.holder)
    for key in sorted(keys):
        value = snapshot.entries.get(key, MISSING)
        if function_of(value) is earlier and now.get(key) is value:
            yield Saver(snapshot, key, value, snapshot.module)


def _functions_run_by(patch: object, earlier: object) -> list[FunctionType]:
    """List a patch's functions, with those that they hold and those of their packages that they name."""
    seen: list[object] = [earlier]
    functions = []
    waiting = [patch]
    while waiting:
        value = function_of(waiting.pop())
        if not isinstance(value, FunctionType | type) or is_among(value, seen):
            continue
        seen.append(value)
        if isinstance(value, type):
            waiting += vars(value).values()
            continue
        functions.append(value)
        waiting += closure_of(value)
        named = [value.__globals__.get(name) for name in sorted(global_names(value.__code__))]
        waiting += [other for other in named if package_of(other) == package_of(value)]
    return functions
