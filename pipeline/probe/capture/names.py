"""The names by which objects could be imported before any patch, and the module that is written with them."""

from __future__ import annotations

import builtins
import keyword
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from types import FunctionType, ModuleType
from typing import Any

from .snapshots import Snapshot, module_of
from .watch import Watch

ORIGINAL = "original"


class Inexpressible(Exception):
    """A value that no source can make again. The message says why."""


@dataclass(frozen=True)
class Name:
    module: str
    path: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ".".join((self.module, *self.path))


class Directory:
    def __init__(self, watch: Watch, changed: Collection[str]) -> None:
        """`changed` holds the names that no longer mean what they did, and will not in baked source."""
        self._names: dict[int, list[tuple[Snapshot, str]]] = {}
        self._watch, self._changed = watch, changed
        self.functions: set[Name] = set()
        """The names given out that mean plain functions."""
        for snapshot in watch.snapshots.taken.values():
            if snapshot.kind in ("module", "class") and snapshot.module != "__main__":
                for key, value in snapshot.entries.items():
                    # A static method is reached as its function; a class method or a property is not.
                    value = value.__func__ if type(value) is staticmethod else value
                    self._names.setdefault(id(value), []).append((snapshot, key))

    def name_of(self, value: Any) -> Name | None:
        if issubclass(type(value), ModuleType):
            modules = self._watch.snapshots.modules
            return next((Name(name) for name, each in modules.items() if each.holder is value), None)
        home = module_of(value)

        def distance(name: Name) -> tuple[bool, ...]:
            private = any(part.startswith("_") for part in name.module.split("."))
            return name.module != home, private, name.path[-1] != getattr(value, "__name__", None)

        names = (_name(snapshot, key) for snapshot, key in self._names.get(id(value), ()))
        usable = (name for name in names if name.path[-1].isidentifier() and str(name) not in self._changed)
        found = min(usable, key=lambda name: (distance(name), len(str(name))), default=None)
        if found and type(value) is FunctionType:
            self.functions.add(found)
        return found


def _name(snapshot: Snapshot, key: str) -> Name:
    outer = filter(None, snapshot.place.removeprefix(snapshot.module).split("."))
    return Name(snapshot.module, (*outer, str(key)))


@dataclass
class Glue:
    """The parts of a generated module, for patches that have no importable name."""

    imports: dict[Name, str] = field(default_factory=dict)
    definitions: list[str] = field(default_factory=list)
    taken: set[str] = field(default_factory=lambda: {ORIGINAL, *dir(builtins), *keyword.kwlist})

    def copy(self) -> Glue:
        return Glue(dict(self.imports), list(self.definitions), set(self.taken))

    def fresh(self, wish: str) -> str:
        wish = re.sub(r"\W+", "_", wish)
        name = next(each for each in _numbered(wish) if each not in self.taken)
        self.taken.add(name)
        return name

    def spell(self, name: Name) -> str:
        """An expression for a name, which is imported for it."""
        if name.module == "builtins" and name.path:
            return ".".join(name.path)
        first = Name(name.module, name.path[:1])
        if first not in self.imports:
            self.imports[first] = self.fresh(str(first).rpartition(".")[2])
        return ".".join((self.imports[first], *name.path[1:]))

    def source(self) -> str:
        lines = sorted((import_line(name, alias) for name, alias in self.imports.items()), key=_import_order)
        return "\n\n\n".join(filter(None, ["\n".join(lines), *self.definitions])) + "\n"


def import_line(name: Name, alias: str) -> str:
    line = f"from {name.module} import {name.path[0]}" if name.path else f"import {name.module}"
    return line if line.endswith(f" {alias}") else f"{line} as {alias}"


def _import_order(line: str) -> tuple[bool, str]:
    return line.startswith("from"), line


def _numbered(wish: str) -> Iterator[str]:
    yield wish
    number = 2
    while True:
        yield f"{wish}_{number}"
        number += 1
