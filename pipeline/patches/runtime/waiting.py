"""A name whose patches cannot be imported yet, because their modules import this one."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

from .loading import Imported, Once, compiling, in_progress, running_modules
from .members import MISSING
from .routing import each_meaning
from .standins import meaning_of

pending: list[Waiting] = []


class Waiting:
    """It is bound at its first use, or as soon as none of the modules in `after` is being imported."""

    def __init__(
        self, name: str, original: Any, code: Sequence[Imported], after: Sequence[str], eager: bool
    ) -> None:
        self.name, self.original, self.code, self.after, self.eager = name, original, code, after, eager
        self.result: Once
        self.stand_in: Any
        self.extended = False

    def start(self, make: Callable[[], Any], stand_in: Any, assign: Callable[[Any], None]) -> None:
        def settle(value: Any) -> None:
            pending.remove(self)
            if self.extended:
                self._move_subclasses()
            # A trace guards on the stand-in that it has just read, and the stand-in goes on working.
            if not compiling():
                assign(value)

        self.result, self.stand_in = Once(lambda *_: make(), *self.code), stand_in
        self.result.then(settle)
        pending.append(self)

    def blocked(self) -> bool:
        return any(map(in_progress, self.after))

    def try_now(self) -> None:
        loaded = all(each.module in sys.modules for each in self.code)
        if (self.eager or self.extended or loaded) and not self.blocked():
            self.result.load()

    def pick(self) -> Once:
        self.result.load()
        return self.result

    def peek(self) -> Any:
        return self.original if not self.result.made and running_modules() else self.result.get()

    def base(self) -> Any:
        if not self.result.made and self.blocked() and self.original is not MISSING:
            self.extended = True
            return self.original
        value = self.result.get()
        return inner.base() if (inner := meaning_of(value)) else value

    def each(self, action: Callable[[Any], None]) -> None:
        self.result.then(lambda value: each_meaning(value, action))

    def _move_subclasses(self) -> None:
        """They were made on the original, since the replacement was not defined yet."""
        new, old = self.base(), self.original
        for subclass in type.__subclasses__(old):
            if any(each is self.stand_in for each in vars(subclass).get("__orig_bases__", ())):
                if not isinstance(subclass, type(new)) or _subclass_hooks(new) != _subclass_hooks(old):
                    raise ImportError(
                        f"{subclass.__module__}.{subclass.__qualname__} extends {self.name} before its "
                        f"replacement is defined; import {self.name.partition(':')[0]} first"
                    )
                subclass.__bases__ = tuple(new if each is old else each for each in subclass.__bases__)


def _subclass_hooks(cls: type) -> list[type]:
    return [each for each in cls.__mro__ if "__init_subclass__" in vars(each)]


def replace_everywhere(stand_in: Any, value: Any, package: str) -> None:
    """Give the real object to the modules that took the stand-in, and to the tables of its package."""
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        if issubclass(type(module), type(sys)) and (top == package or top not in sys.stdlib_module_names):
            namespace = object.__getattribute__(module, "__dict__")
            for table in (namespace, *(namespace.values() if top == package else ())):
                _replace_in(table, stand_in, value)


def _replace_in(table: Any, old: Any, new: Any) -> None:
    if type(table) is dict and id(old) in map(id, (*table, *table.values())):
        items = [(new if key is old else key, new if each is old else each) for key, each in table.items()]
        if id(old) in map(id, table):
            table.clear()
        table.update(items)
    elif type(table) is list and id(old) in map(id, table):
        table[:] = [new if each is old else each for each in table]
    elif type(table) is set and id(old) in map(id, table):
        table.remove(old)
        table.add(new)
