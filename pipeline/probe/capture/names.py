"""The names by which objects could be imported before any patch, and the module that is written with them."""

from __future__ import annotations

import builtins
import keyword
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from types import FunctionType, MethodDescriptorType, ModuleType

from .snapshots import Snapshot, SnapshotSet, module_of

ORIGINAL = "original"


class Inexpressible(Exception):
    """A value that no source can make again. The message says why."""


@dataclass(frozen=True)
class ImportableName:
    """A module, and the attributes that lead from it to an object."""

    module: str
    path: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ".".join((self.module, *self.path))


class NameDirectory:
    """Finds the name that an object had when its module was imported."""

    def __init__(self, snapshots: SnapshotSet, changed: Collection[str]) -> None:
        """`changed` holds the names that no longer mean what they did, and will not in baked source."""
        self.functions: set[ImportableName] = set()
        """The names given out that mean plain functions."""
        self._snapshots = snapshots
        self._changed = changed
        self._places: dict[int, list[tuple[Snapshot, object]]] = {}
        for snapshot in snapshots.taken.values():
            if snapshot.kind in ("module", "class") and snapshot.module != "__main__":
                for key, value in snapshot.entries.items():
                    # A static method is reached as its function; a class method or a property is not.
                    if type(value) is staticmethod:
                        value = value.__func__
                    self._places.setdefault(id(value), []).append((snapshot, key))

    def name_of(self, value: object) -> ImportableName | None:
        """Choose the most natural of an object's names, or return `None` if it has none."""
        if issubclass(type(value), ModuleType):
            return self._module_name(value)
        home = module_of(value)

        # Many classes may hold one method that is written in C.
        if isinstance(value, MethodDescriptorType) and (owner := self.name_of(value.__objclass__)):
            return ImportableName(owner.module, (*owner.path, value.__name__))

        def distance(name: ImportableName) -> tuple[bool, bool, bool, int]:
            private = any(part.startswith("_") for part in name.module.split("."))
            renamed = name.path[-1] != getattr(value, "__name__", None)
            return name.module != home, private, renamed, len(str(name))

        names = [_name(snapshot, key) for snapshot, key in self._places.get(id(value), ())]
        usable = [name for name in names if name.path[-1].isidentifier() and str(name) not in self._changed]
        found = min(usable, key=distance, default=None)
        if found and type(value) is FunctionType:
            self.functions.add(found)
        return found

    def _module_name(self, module: object) -> ImportableName | None:
        for name, snapshot in self._snapshots.modules.items():
            if snapshot.holder is module:
                return ImportableName(name)
        return None


def _name(snapshot: Snapshot, key: object) -> ImportableName:
    outer = filter(None, snapshot.place.removeprefix(snapshot.module).split("."))
    return ImportableName(snapshot.module, (*outer, str(key)))


@dataclass
class GlueModule:
    """One target's part of a generated module, for patches that have no importable name."""

    imports: set[ImportableName] = field(default_factory=set)
    definitions: list[str] = field(default_factory=list)
    aliases: dict[ImportableName, str] = field(default_factory=dict)
    """The name of each import, in this part and in the earlier ones."""
    taken: set[str] = field(default_factory=lambda: {ORIGINAL, *dir(builtins), *keyword.kwlist})

    def sequel(self) -> GlueModule:
        """Begin the part of the module for one more target. Names that are in use keep their meaning."""
        return GlueModule(aliases=dict(self.aliases), taken=set(self.taken))

    def fresh(self, wish: str) -> str:
        """Reserve a name that is as close to `wish` as the names in use allow."""
        stem = name = re.sub(r"\W+", "_", wish)
        number = 1
        while name in self.taken:
            number += 1
            name = f"{stem}_{number}"
        self.taken.add(name)
        return name

    def spell(self, name: ImportableName) -> str:
        """Write an expression for a name, and add its import."""
        if name.module == "builtins" and name.path:
            return ".".join(name.path)
        first = ImportableName(name.module, name.path[:1])
        self.imports.add(first)
        if first not in self.aliases:
            self.aliases[first] = self.fresh(str(first).rpartition(".")[2])
        return ".".join((self.aliases[first], *name.path[1:]))

    def import_lines(self) -> list[str]:
        """Write the imports that this part needs."""
        return sorted(import_line(name, self.aliases[name]) for name in self.imports)


def import_line(name: ImportableName, alias: str) -> str:
    """Write the statement that imports a module, or one of its globals, as `alias`."""
    line = f"import {name.module}"
    if name.path:
        line = f"from {name.module} import {name.path[0]}"
    if not line.endswith(f" {alias}"):
        line += f" as {alias}"
    return line
