"""Patches, and the choice among them that the flags make at each call."""

from __future__ import annotations

import copyreg
import pkgutil
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .loading import Imported, Once, ready, running_modules
from .members import MISSING, function_of, kind_like
from .standins import bases_for, meaning_of, shape_of, stand_in

Test = Callable[[Any], Any]


class Replace:
    """`code` is `module:attribute`. `shape` says what it is before it is imported."""

    def __init__(self, code: str, *, when: Test | None = None, shape: str = "function") -> None:
        self.code, self.when, self.shape = Imported(code), when, shape


class Wrap(Replace):
    """`code` is a function from the original to its wrapper, whose shape is `shape`."""


class Flags:
    """The flags of `given`, then those of `rest`, as attributes."""

    def __init__(self, given: Mapping[str, Any], rest: Any = None) -> None:
        self._given, self._rest = given, rest

    def __getattr__(self, name: str) -> Any:
        if name in self._given:
            return self._given[name]
        if self._rest is None:
            raise AttributeError(f"nothing supplies the flag '{name}'")
        return getattr(self._rest, name)


class Router:
    """The first option whose test holds, or else the default."""

    def __init__(
        self, name: str, options: Sequence[tuple[Test, Once]], default: Any, flags_from: Imported | None
    ) -> None:
        self.name, self.options, self.default, self.flags_from = name, options, ready(default), flags_from

    def choose(self) -> Once:
        flags = None
        if self.flags_from is not None:
            self.flags_from.load()
            flags = self.flags_from.value()
            if hasattr(flags, "__getitem__") and isinstance(flags, Mapping):
                flags = Flags(flags)
        for holds, option in self.options:
            if holds(flags):
                return option
        return self.default

    def pick(self) -> Once:
        try:
            chosen = self.choose()
        except Exception as error:
            # An import must not need the flags, whatever way their source has of saying "not yet".
            if not running_modules():
                raise
            message = f"{self.name} is used during an import, without its conditional patches: {error!r}"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
            chosen = self.default
        chosen.load()
        if chosen.value is MISSING:
            raise AttributeError(f"{self.name} exists only while the condition of its patch holds")
        return chosen

    def peek(self) -> Any:
        try:
            chosen = self.default if running_modules() else self.choose()
        except Exception:  # noqa: BLE001 - looking at a function must not need the flags
            chosen = self.default
        return chosen.get()

    def bases(self) -> tuple[Any, ...]:
        return bases_for(self.peek())

    def each(self, action: Callable[[Any], None]) -> None:
        for option in (self.default, *(option for _, option in self.options)):
            option.then(lambda value: each_meaning(value, action))


def each_meaning(value: Any, action: Callable[[Any], None]) -> None:
    if meaning := meaning_of(value):
        meaning.each(action)
    elif value is not MISSING:
        action(value)


def compose(name: str, original: Any, patches: Sequence[Replace], flags_from: Imported | None) -> Any:
    """The replacement innermost, then each wrapper. A conditional patch is loaded when first chosen."""

    def route(options: list[tuple[Test, Once]], default: Any, shapes: set[str]) -> Any:
        shapes |= set() if default is MISSING else {shape_of(default)}
        return stand_in(Router(name, options, default, flags_from), default, shapes)

    def wrapped(inner: Any, wrapper: Replace) -> Once:
        return Once(lambda factory: kind_like(inner, factory(function_of(inner))), wrapper.code)

    value, options, shapes = original, [], set()
    for each in (each for each in patches if not isinstance(each, Wrap)):
        replacement = Once(lambda code: kind_like(original, code), each.code)
        if each.when is None:
            value = replacement.get()
        else:
            options.append((each.when, replacement))
            shapes.add(each.shape)
    value = route(options, value, shapes) if options else value
    for each in (each for each in patches if isinstance(each, Wrap)):
        wrapper = wrapped(value, each)
        value = route([(each.when, wrapper)], value, {each.shape}) if each.when else wrapper.get()
    return value


def keep_picklable(original: type, where: str) -> None:
    """pickle finds a class by its name, which now holds a stand-in. `where` still holds the class."""

    def reduce(instance: Any) -> Any:
        reduced = instance.__reduce_ex__(2)
        if isinstance(reduced, str):
            return reduced
        make, arguments, *state = reduced
        return (
            _rebuild,
            (where, *(... if each is original else each for each in (make, *arguments))),
            *state,
        )

    if original not in copyreg.dispatch_table:
        copyreg.pickle(original, reduce)


def _rebuild(where: str, *parts: Any) -> Any:
    make, *arguments = (pkgutil.resolve_name(where) if each is ... else each for each in parts)
    return make(*arguments)
