"""Find what still holds an original after late monkey patching, and point it at the patch.

Baked source has no such leftovers. If rebinding them makes the two models agree, they were the cause.
"""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from . import applier
from .classes import classes_of
from .members import function_of, kind_like, spell_key
from .sites import MonkeySite

_DEPTH = 4
_Setter = Callable[[object], object]


@dataclass
class StaleReference:
    """A place that still holds an original, with the means to change it."""

    kind: str
    place: str
    site: MonkeySite
    rebind: Callable[[], object]
    """Points the place at the patch."""


class _Slot(NamedTuple):
    """One value that a module, a table or an object holds."""

    kind: str
    step: str
    """The path to it from its holder."""
    value: Any
    setter: _Setter


def find_stale_references() -> list[StaleReference]:
    """Search every loaded module outside the standard library, a few levels deep."""
    search = _ReferenceSearch()
    patch_modules = {name for site in applier.sites for name in site.patch_modules}
    # Patch modules come last, so that a table which they only import is found where it belongs.
    for module, namespace in sorted(applier.namespaces(), key=lambda entry: entry[0] in patch_modules):
        if module.partition(".")[0] not in sys.stdlib_module_names and namespace is not globals():
            search.visit_module(module, namespace)
    found = search.found
    for site in applier.sites:
        found += _subclasses(site)
    return sorted(found, key=lambda reference: (reference.place, reference.site.name))


def _subclasses(site: MonkeySite) -> Iterator[StaleReference]:
    if not isinstance(site.original, type) or site.place.local or site.place.keys:
        return
    replacements = classes_of(site.value)
    if not replacements or replacements[-1] is site.original:
        return
    kept = {base for replacement in replacements for base in replacement.__mro__}
    child: type
    for child in type.__subclasses__(site.original):
        if child not in kept and child.__module__ not in site.patch_modules:
            bases = tuple(replacements[-1] if base is site.original else base for base in child.__bases__)
            rebind = functools.partial(setattr, child, "__bases__", bases)
            yield StaleReference("subclass", f"{child.__module__}.{child.__qualname__}", site, rebind)


class _ReferenceSearch:
    def __init__(self) -> None:
        self.found: list[StaleReference] = []
        self._module = ""
        self._by_original = {
            id(function_of(site.original)): site
            for site in applier.sites
            if callable(function_of(site.original)) and site.is_definition
        }
        # The applier's records, the patches and their wrappers hold originals on purpose.
        own: list[object] = [applier.sites]
        for site in applier.sites:
            own.append(site.value)
            for patch in site.patches:
                own += [patch.value, *patch.installed]
        # The values are kept so that no `id` is used again.
        self._seen = {id(function_of(value)): value for value in own}

    def visit_module(self, module: str, namespace: dict[str, object]) -> None:
        """Add the stale references that a module's globals lead to."""
        self._module = module
        for name, value in list(namespace.items()):
            if not str(name).startswith("__"):
                self._visit(module, _Slot("alias", f".{name}", value, _item_setter(namespace, name)), 0)

    def _visit(self, holder: str, slot: _Slot, depth: int) -> None:
        place = holder + slot.step
        value = slot.value
        self._check(place, slot)
        if depth < _DEPTH and id(value) not in self._seen and type(value) not in (str, int, float):
            for child in list(self._slots_in(value, slot.setter)):
                self._seen[id(value)] = value
                self._visit(place, child, depth + 1)

    def _check(self, place: str, slot: _Slot) -> None:
        value = slot.value
        if type(value) is MethodType:
            if site := self._by_original.get(id(value.__func__)):
                method = MethodType(function_of(site.value), value.__self__)
                self._note(slot.kind, place, site, functools.partial(slot.setter, method))
        elif site := self._by_original.get(id(_unwrapped(value))):
            patched = kind_like(value, function_of(site.value))
            self._note(slot.kind, place, site, functools.partial(slot.setter, patched))
        elif site := self._by_original.get(id(type(value))):
            classes = classes_of(site.value)
            if classes:
                rebind = functools.partial(setattr, value, "__class__", classes[-1])
                self._note("instance", place, site, rebind)

    def _note(self, kind: str, place: str, site: MonkeySite, rebind: Callable[[], object]) -> None:
        if self._module not in site.patch_modules or self._module == site.place.module:
            self.found.append(StaleReference(kind, place, site, rebind))

    def _slots_in(self, value: Any, setter: _Setter) -> Iterator[_Slot]:
        # By `type`, since a proxy may run code when it is asked for its class.
        cls = type(value)
        if issubclass(cls, dict):
            for key, item in dict.items(value):
                yield _Slot("table entry", f"[{spell_key(key)}]", item, _item_setter(value, key))
        elif cls in (list, tuple):
            for index, item_setter in enumerate(_setters(value, setter)):
                yield _Slot("table entry", f"[{index}]", value[index], item_setter)
        elif cls is FunctionType:
            yield from _captured(value)
        elif cls is functools.partial:
            yield _Slot(
                "alias", ".func", value.func, lambda new: setter(cls(new, *value.args, **value.keywords))
            )
        elif issubclass(cls, type):
            yield from self._members(value)
        elif not issubclass(cls, ModuleType) and cls.__dictoffset__:
            state = _state(value)
            for name, item in state.items():
                yield _Slot("attribute", f".{name}", item, _item_setter(state, name))

    def _members(self, owner: type) -> Iterator[_Slot]:
        if vars(owner).get("__module__") != self._module:
            return
        for name, member in vars(owner).items():
            site = self._by_original.get(id(_unwrapped(member)))
            # An alias in the class's own body is made before the patch in baked source too.
            if site is None or site.owner is not owner:
                yield _Slot("class attribute", f".{name}", member, functools.partial(setattr, owner, name))


def _state(instance: object) -> dict[str, object]:
    # Some types have room for a dict and do not show it, as `TypeVar` since Python 3.12.
    try:
        state = object.__getattribute__(instance, "__dict__")
    except AttributeError:
        return {}
    if isinstance(state, dict):
        return state
    return {}


def _unwrapped(value: object) -> object:
    if type(value) in (staticmethod, classmethod):
        return function_of(value)
    return value


def _captured(function: FunctionType) -> Iterator[_Slot]:
    """Yield a function's default arguments and closure variables."""
    defaults = function.__defaults__ or ()
    names = function.__code__.co_varnames[: function.__code__.co_argcount][::-1]
    setters = _setters(defaults, functools.partial(setattr, function, "__defaults__"))
    for name, item, setter in zip(names, reversed(defaults), reversed(setters), strict=False):
        yield _Slot("default argument", f"({name}=)", item, setter)
    for name, item in (function.__kwdefaults__ or {}).items():
        yield _Slot("default argument", f"({name}=)", item, _item_setter(function.__kwdefaults__, name))
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            item = cell.cell_contents
        except ValueError:
            continue
        # `__class__` is what `super()` reads: the class in which the method was written.
        if name != "__class__":
            setter = functools.partial(setattr, cell, "cell_contents")
            yield _Slot("closure variable", f"({name})", item, setter)


def _item_setter(container: Any, key: object) -> _Setter:
    return functools.partial(operator.setitem, container, key)


def _setters(items: list[object] | tuple[object, ...], replace_whole: _Setter) -> list[_Setter]:
    """Make a setter for each item of a list or a tuple. A tuple has to be replaced whole."""
    if isinstance(items, list):
        return [_item_setter(items, index) for index in range(len(items))]
    current = list(items)

    def put(index: int, new: object) -> None:
        current[index] = new
        replace_whole(tuple(current))

    return [functools.partial(put, index) for index in range(len(current))]
