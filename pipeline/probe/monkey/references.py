"""Find what still holds an original after late monkey patching, and point it at the patch.

Baked source has no such leftovers. If mending them makes the two models agree, they were the cause.
"""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FunctionType, MethodType, ModuleType
from typing import Any

from . import applier
from .classes import classes_of
from .members import function_of, kind_like
from .sites import Site

_DEPTH = 4
_Setter = Callable[[Any], Any]
_Child = tuple[str, str, Any, _Setter]
"""The kind of reference, its path from the parent, the value, and how to change it."""


@dataclass
class Reference:
    kind: str
    place: str
    site: Site
    mend: Callable[[], Any]


def find() -> list[Reference]:
    search = _Search()
    savers = {name for site in applier.sites for name in site.savers}
    # Patch modules come last, so that a table which they only import is found where it belongs.
    for module, namespace in sorted(applier.namespaces(), key=lambda entry: entry[0] in savers):
        if module.partition(".")[0] not in sys.stdlib_module_names and namespace is not globals():
            search.module = module
            for name, value in list(namespace.items()):
                if not str(name).startswith("__"):
                    search.visit("alias", f"{module}.{name}", value, _item_setter(namespace, name), 0)
    found = [*search.found, *(each for site in applier.sites for each in _subclasses(site))]
    return sorted(found, key=lambda each: (each.place, each.site.name))


def _subclasses(site: Site) -> Iterator[Reference]:
    if not isinstance(site.original, type):
        return
    replacements = classes_of(site.value)
    if not replacements or replacements[-1] is site.original:
        return
    kept = {base for each in replacements for base in each.__mro__}
    child: type
    for child in type.__subclasses__(site.original):
        if child not in kept and child.__module__ not in site.savers:
            bases = tuple(replacements[-1] if each is site.original else each for each in child.__bases__)
            mend = functools.partial(setattr, child, "__bases__", bases)
            yield Reference("subclass", f"{child.__module__}.{child.__qualname__}", site, mend)


class _Search:
    def __init__(self) -> None:
        self.module = ""
        self.found: list[Reference] = []
        self.stale = {
            id(function_of(site.original)): site
            for site in applier.sites
            if callable(function_of(site.original)) and not site.inherited
        }
        patches = [patch for site in applier.sites for patch in site.patches]
        own = [applier.sites, *(site.value for site in applier.sites)]
        own += [each for patch in patches for each in (patch.value, *patch.installed)]
        self.seen = {id(function_of(each)): each for each in own}

    def visit(self, kind: str, place: str, value: Any, setter: _Setter, depth: int) -> None:
        bound = type(value) is MethodType
        if site := self.stale.get(id(value.__func__ if bound else _unwrapped(value))):
            new = function_of(site.value)
            new = MethodType(new, value.__self__) if bound else kind_like(value, new)
            self._note(kind, place, site, functools.partial(setter, new))
        elif (site := self.stale.get(id(type(value)))) and (classes := classes_of(site.value)):
            self._note("instance", place, site, functools.partial(setattr, value, "__class__", classes[-1]))
        if depth < _DEPTH and id(value) not in self.seen and type(value) not in (str, int, float):
            for child_kind, step, child, child_setter in list(self._children(value, setter)):
                self.seen[id(value)] = value
                self.visit(child_kind, place + step, child, child_setter, depth + 1)

    def _note(self, kind: str, place: str, site: Site, mend: Callable[[], Any]) -> None:
        if self.module not in site.savers or self.module == site.module:
            self.found.append(Reference(kind, place, site, mend))

    def _children(self, value: Any, setter: _Setter) -> Iterator[_Child]:
        # By `type`, since a proxy may run code when it is asked for its class.
        kind = type(value)
        if issubclass(kind, dict):
            for key, item in dict.items(value):
                yield "table entry", f"[{_spelling(key)}]", item, _item_setter(value, key)
        elif kind in (list, tuple):
            for index, item_setter in enumerate(_setters(value, setter)):
                yield "table entry", f"[{index}]", value[index], item_setter
        elif kind is FunctionType:
            yield from _captured(value)
        elif kind is functools.partial:
            yield "alias", ".func", value.func, lambda new: setter(kind(new, *value.args, **value.keywords))
        elif issubclass(kind, type):
            yield from self._members(value)
        elif not issubclass(kind, ModuleType) and kind.__dictoffset__:
            state = _state(value)
            for name, item in state.items():
                yield "attribute", f".{name}", item, _item_setter(state, name)

    def _members(self, owner: type) -> Iterator[_Child]:
        if vars(owner).get("__module__") != self.module:
            return
        for name, member in vars(owner).items():
            site = self.stale.get(id(_unwrapped(member)))
            # An alias in the class's own body is made before the patch in baked source too.
            if site is None or site.owner is not owner:
                yield "class attribute", f".{name}", member, functools.partial(setattr, owner, name)


def _state(instance: Any) -> dict[str, Any]:
    # Some types have room for a dict and do not show it, as `TypeVar` since Python 3.12.
    try:
        state = object.__getattribute__(instance, "__dict__")
    except AttributeError:
        return {}
    return state if isinstance(state, dict) else {}


def _unwrapped(value: Any) -> Any:
    return value.__func__ if type(value) in (staticmethod, classmethod) else value


def _captured(function: FunctionType) -> Iterator[_Child]:
    defaults = function.__defaults__ or ()
    names = function.__code__.co_varnames[: function.__code__.co_argcount][::-1]
    setters = _setters(defaults, functools.partial(setattr, function, "__defaults__"))
    for name, item, setter in zip(names, reversed(defaults), reversed(setters), strict=False):
        yield "default argument", f"({name}=)", item, setter
    for name, item in (function.__kwdefaults__ or {}).items():
        yield "default argument", f"({name}=)", item, _item_setter(function.__kwdefaults__, name)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            item = cell.cell_contents
        except ValueError:
            continue
        # `__class__` is what `super()` reads: the class in which the method was written.
        if name != "__class__":
            yield "closure variable", f"({name})", item, functools.partial(setattr, cell, "cell_contents")


def _item_setter(container: Any, key: Any) -> _Setter:
    return functools.partial(operator.setitem, container, key)


def _setters(items: Any, replace_whole: _Setter) -> list[_Setter]:
    """One for each item of a list or a tuple."""
    current = items if isinstance(items, list) else list(items)

    def put(index: int, new: Any) -> None:
        current[index] = new
        if current is not items:
            replace_whole(tuple(current))

    return [functools.partial(put, index) for index in range(len(current))]


def _spelling(key: Any) -> str:
    """A key without a memory address in it."""
    if type(key) in (str, int, bool, float, type(None)):
        return repr(key)
    return key.__qualname__ if issubclass(type(key), type | FunctionType) else f"<{type(key).__name__}>"
