"""Tell the changes that may be patches from those that libraries make to themselves as they load."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ...formats.bindings import CODE_KINDS, BindingQuestion
from ..monkey.members import MISSING
from ..patcher import name_of
from . import slots
from .ledger import ChangeLedger, SlotChange
from .slots import package_of


class ChangeFilter:
    """Judges changes by whose code they put where."""

    def __init__(self, question: BindingQuestion, ledger: ChangeLedger) -> None:
        self._ledger = ledger
        self._suppliers = set(question.suppliers)
        self._patched = {package_of(target.text) for target in question.targets}
        self._port = (self._suppliers - self._patched) | {package_of(name_of(question.port.patcher))}
        self._order: dict[str, int] = {}

    def counts(self, change: SlotChange, resolve: Callable[[object], object]) -> bool:
        """Say whether a change is to be compared."""
        kinds = {slots.kind_of(value) for value in (change.old, change.new) if value is not MISSING}
        if change.old is MISSING and "module" in kinds:
            return False
        if kinds <= {"data"} and change.old is not MISSING and change.new is not MISSING:
            if slots.text_of(change.old) == slots.text_of(change.new):
                return False
        elif change.old is not MISSING and resolve(change.old) is not change.old:
            # Baked source has put the real object in the place of its proxy.
            return resolve(change.old) is not resolve(change.new)
        if slots.is_standard(change.module):
            return not kinds.isdisjoint(CODE_KINDS)
        return not self.is_registration(change)

    def is_registration(self, change: SlotChange) -> bool:
        """Say whether something was added by a library's own means: to a cache, or to a registry."""
        if change.old is not MISSING:
            return False
        homes = _homes(change.new) | _homes(change.key)
        package = package_of(change.module)
        if package in self._suppliers or not self._suppliers.isdisjoint(map(package_of, homes)):
            return False
        if not slots.is_code(change.new):
            # What lies deeper in a new table or object is not searched for a patch.
            is_named = slots.kind_of(change.holder) in ("module", "class")
            return not (is_named and package in self._patched)
        if package in self._patched and package != "torch":
            return False
        if len(self._order) != len(self._ledger.records):
            self._order = {name: place for place, name in enumerate(self._ledger.records)}
        # A module registers its own code, and so with a module that was imported before it.
        holder_place = self._order[change.module]
        return any(self._order.get(home, holder_place) >= holder_place for home in homes)

    def port_packages(self, changes: Iterable[SlotChange]) -> set[str]:
        """Find the packages whose import may patch: the port's, and any that has replaced another's code."""
        packages = set(self._port)
        for change in changes:
            if slots.is_code(change.old) and slots.kind_of(change.new) in ("function", "class"):
                home = package_of(slots.module_of(change.new))
                is_library = home in (package_of(change.module), "torch", *self._patched)
                if not is_library and not slots.is_standard(home):
                    packages.add(home)
        return packages

    def port_modules(self, changes: Iterable[SlotChange]) -> list[str]:
        """List the port's modules that hold a patch in use, or in which code was replaced."""
        found = set()
        for change in changes:
            is_in_port = package_of(change.module) in self._port
            if is_in_port and slots.is_code(change.old):
                found.add(change.module)
            if not is_in_port or slots.is_code(change.old):
                found |= {home for home in _homes(change.new) if package_of(home) in self._suppliers}
        return [name for name in self._ledger.records if name in found]


def _homes(value: object) -> set[str]:
    """Name the modules whose code a value runs, or that of a table's or an object's own parts."""
    values = [value]
    if value is not MISSING and slots.kind_of(value) in ("table", "object"):
        attributes, entries = slots.contents(value)
        values = [type(value), *attributes.values(), *entries.values()]
    kinds = ("function", "class", "callable")
    layers = (layer for part in values for layer in slots.layers(part))
    return {slots.module_of(layer) for layer in layers if slots.kind_of(layer) in kinds}
