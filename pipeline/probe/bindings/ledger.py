"""Note what each module holds as its import ends, and find what has changed since."""

from __future__ import annotations

import importlib
import itertools
import operator
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from ..monkey.members import MISSING
from . import slots
from .slots import Contents, package_of

DEPTH = 5
"""How many tables and objects deep a module is searched."""
_HEAP_TYPE = 1 << 9


class SlotChange(NamedTuple):
    """An attribute or an entry that is no longer what it was. `MISSING` stands for none."""

    module: str
    """The module in which its holder was first seen."""
    holder: object
    key: Any
    is_entry: bool
    old: object
    new: object


@dataclass
class _ModuleRecord:
    module: object
    holders: list[tuple[object, int, Contents]] = field(default_factory=list)
    """The module itself, and the classes, tables and objects that were first seen in it, with their `id`."""
    functions: list[tuple[FunctionType, object, object]] = field(default_factory=list)
    """Each with its code and its defaults."""
    classes: list[tuple[type, tuple[type, ...]]] = field(default_factory=list)
    """Each with its bases."""


class ChangeLedger:
    """Follows the imports of a process."""

    def __init__(self, suppliers: Collection[str]) -> None:
        """`suppliers` are the port's packages. A module that another package makes by hand is its own."""
        self.records: dict[str, _ModuleRecord] = {}
        """In the order in which their imports ended."""
        self.loaded: list[str] = []
        """The modules imported while it was watching, in the order in which their imports began."""
        self._suppliers = suppliers
        self._seen: set[int] = set()
        self._made_by_libraries: set[str] = set()
        self._note_as_they_are(list(sys.modules))

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Note each module that is imported inside the block."""
        # No public hook runs after a module has loaded, short of replacing every loader.
        machinery: Any = importlib.import_module("importlib._bootstrap")
        load = machinery._load_unlocked

        def load_torch(spec: ModuleSpec) -> ModuleType:
            # What torch and its libraries do to each other as it loads is nobody's patch.
            before = set(sys.modules)
            machinery._load_unlocked = load
            try:
                module: ModuleType = load(spec)
            finally:
                machinery._load_unlocked = load_and_note
            self._note_as_they_are([name for name in sys.modules if name not in before])
            return module

        def load_and_note(spec: ModuleSpec) -> ModuleType:
            self.loaded.append(spec.name)
            if spec.name == "torch":
                return load_torch(spec)
            count = len(sys.modules)
            try:
                module: ModuleType = load(spec)
            finally:
                if package_of(spec.name) not in self._suppliers:
                    new = itertools.islice(reversed(sys.modules), max(0, len(sys.modules) - count))
                    self._made_by_libraries.update(list(new))
            self._note(spec.name, module)
            return module

        machinery._load_unlocked = load_and_note
        try:
            yield
        finally:
            machinery._load_unlocked = load

    def planted(self) -> list[str]:
        """List the entries of `sys.modules` that the port has made or replaced by hand."""
        found = []
        for name, module in list(sys.modules.items()):
            if name in self.records:
                by_hand = not _is_same_module(module, self.records[name].module) or _is_filled_stub(module)
            else:
                by_hand = name not in self._made_by_libraries
            if by_hand and not slots.is_probe(name):
                found.append(name)
        return sorted(found)

    def changes(self) -> Iterator[SlotChange]:
        """Yield each attribute and entry that has been set, replaced or deleted since it was noted."""
        for name, record in list(self.records.items()):
            for holder, identity, before in record.holders:
                if id(holder) != identity:
                    # Baked source puts the real object wherever its proxy was held, and so here too.
                    continue
                now = slots.contents(holder)
                for is_entry, old, new in zip((False, True), before, now, strict=True):
                    if len(old) != len(new) or not all(map(operator.is_, old.values(), new.values())):
                        yield from _differences(name, holder, is_entry, old, new)
            for function, code, defaults in record.functions:
                if function.__code__ is not code or function.__defaults__ is not defaults:
                    yield SlotChange(name, function, "__code__", False, function, function)
            for cls, bases in record.classes:
                if slots.bases_of(cls) is not bases:
                    yield SlotChange(name, cls, "__bases__", False, cls, cls)

    def holders_of(self, identities: set[int]) -> Iterator[str]:
        """Name the modules that hold one of these objects: as it is, as a base, or inside a function."""
        for name, record in list(self.records.items()):
            if not slots.is_standard(name) and not identities.isdisjoint(map(id, _held(record))):
                yield name

    def _note_as_they_are(self, names: list[str]) -> None:
        self._made_by_libraries.update(names)
        for name in names:
            self._note(name, sys.modules[name])

    def _note(self, name: str, module: object) -> None:
        record = self.records[name] = _ModuleRecord(module)
        if slots.kind_of(module) != "module" or slots.is_probe(name) or id(module) in self._seen:
            return
        # The standard library's tables are the interpreter's caches and settings.
        pending: list[tuple[object, int]] = [(module, 0 if slots.is_standard(name) else DEPTH)]
        self._seen.add(id(module))
        for holder, depth in pending:
            held = slots.contents(holder)
            record.holders.append((holder, id(holder), held))
            for key, value in itertools.chain(held.attributes.items(), held.entries.items()):
                kind = slots.kind_of(value)
                if kind == "data" or id(value) in self._seen:
                    continue
                if kind == "function":
                    assert isinstance(value, FunctionType)
                    record.functions.append((value, value.__code__, value.__defaults__))
                elif kind == "class" and vars(type)["__flags__"].__get__(value) & _HEAP_TYPE:
                    assert isinstance(value, type)
                    record.classes.append((value, slots.bases_of(value)))
                    pending.append((value, depth))
                elif kind in ("table", "object", "callable") and not _is_python_name(key, held):
                    pending += [(value, depth - 1)] * (depth > 0)
                else:
                    continue
                self._seen.add(id(value))


def _is_same_module(now: object, before: object) -> bool:
    """A library may load one of its own files again, as transformers does with its package."""
    if now is before:
        return True
    files = [slots.contents(module).attributes.get("__file__") for module in (now, before)]
    return files[0] is not None and files[0] == files[1]


def _is_filled_stub(module: object) -> bool:
    if slots.kind_of(module) != "stub":
        return False
    held = slots.contents(module).attributes
    return any(
        slots.is_code(value) and slots.kind_of(value) != "stub" and slots.is_binding(name, value)
        for name, value in held.items()
    )


def _is_python_name(key: object, held: Contents) -> bool:
    return type(key) is str and key.startswith("__") and key.endswith("__") and key in held.attributes


def _differences(
    module: str, holder: object, is_entry: bool, old: dict[Any, object], new: dict[Any, object]
) -> Iterator[SlotChange]:
    for key in {**old, **new}:
        was = old.get(key, MISSING)
        now = new.get(key, MISSING)
        if was is not now and (is_entry or slots.is_binding(key, was) or slots.is_binding(key, now)):
            yield SlotChange(module, holder, key, is_entry, was, now)


def _held(record: _ModuleRecord) -> Iterator[object]:
    for holder, _, _ in record.holders:
        yield type(holder)
        if isinstance(holder, type):
            yield from holder.__bases__
        attributes, entries = slots.contents(holder)
        yield from entries
        for value in itertools.chain(attributes.values(), entries.values()):
            yield value
            if slots.kind_of(value) == "adapter":
                yield from slots.captured(value).values()
    for function, _, _ in record.functions:
        if function.__closure__ or function.__defaults__ or function.__kwdefaults__:
            yield from slots.captured(function).values()
