"""A name whose patches cannot be imported yet, because their modules import this one."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .loading import Imported, Once, compiling, in_progress, running_modules
from .routing import each_meaning
from .standins import bases_for


class Timing(NamedTuple):
    after: Sequence[str]
    eager: bool
    subclassed_in: Sequence[str]


pending: list[Waiting] = []


class Waiting:
    """It is bound at its first use, or as soon as none of the modules in `after` is being imported."""

    def __init__(self, name: str, original: Any, code: Sequence[Imported], timing: Timing) -> None:
        self.name, self.original, self.code, self.timing = name, original, code, timing
        self.result: Once
        self.placeholder: type | None = None

    def start(self, make: Callable[[], Any], assign: Callable[[Any], None]) -> None:
        def settle(value: Any) -> None:
            pending.remove(self)
            if self.placeholder:
                self._move_subclasses(self.placeholder)
            # A trace guards on the stand-in that it has just read, and the stand-in goes on working.
            if not compiling():
                assign(value)

        self.result = Once(lambda *_: make(), *self.code)
        self.result.then(settle)
        pending.append(self)

    def try_now(self) -> None:
        loaded = all(each.module in sys.modules for each in self.code)
        if (self.timing.eager or loaded) and not any(map(in_progress, self.timing.after)):
            self.result.load()

    def pick(self) -> Once:
        self.result.load()
        return self.result

    def peek(self) -> Any:
        return self.original if not self.result.made and running_modules() else self.result.get()

    def bases(self) -> tuple[Any, ...]:
        if self.result.made or next(iter(running_modules()), None) not in self.timing.subclassed_in:
            return bases_for(self.result.get())
        if self.placeholder is None:
            names = {name for base in self.original.__mro__ for name in vars(base) if name[:2] != "__"}
            names -= {"_abc_impl", *getattr(self.original, "__abstractmethods__", ())}
            members = {name: _FirstUse(self, name) for name in ("__init__", *sorted(names))}
            self.placeholder = type("NotYetPatched", (), members)
        return self.placeholder, self.original

    def each(self, action: Callable[[Any], None]) -> None:
        self.result.then(lambda value: each_meaning(value, action))

    def _move_subclasses(self, placeholder: type) -> None:
        """They were made on the original, since the replacement could not be imported yet."""
        (new,) = self.bases()
        subclasses: list[type] = placeholder.__subclasses__()
        for subclass in subclasses:
            kept = (each for each in subclass.__bases__ if each is not placeholder)
            subclass.__bases__ = tuple(new if each is self.original else each for each in kept)


class _FirstUse:
    """A member of a subclass that waits for its real base. Reading it brings that base."""

    def __init__(self, waiting: Waiting, name: str) -> None:
        self.waiting, self.name = waiting, name

    def __get__(self, instance: Any, owner: type) -> Any:
        self.waiting.result.load()
        (base,) = self.waiting.bases()
        for each in owner.__mro__[owner.__mro__.index(base) :]:
            if self.name in vars(each):
                member = vars(each)[self.name]
                return member.__get__(instance, owner) if hasattr(type(member), "__get__") else member
        raise AttributeError(self.name)


def replace_everywhere(stand_in: Any, value: Any, package: str) -> None:
    """Give the real object to the modules that took the stand-in, and to the tables of its package."""
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        if issubclass(type(module), type(sys)) and (top == package or top not in sys.stdlib_module_names):
            namespace = object.__getattribute__(module, "__dict__")
            for key, items in list(namespace.items()) if top == package else ():
                if type(items) is tuple and id(stand_in) in map(id, items):
                    namespace[key] = tuple(value if each is stand_in else each for each in items)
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
