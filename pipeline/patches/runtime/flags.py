"""What a baked condition is given: the flags, and the names that it imports."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .lazy_values import Imported

Test = Callable[[object], object]
"""A condition, as a function of the flags."""


class Flags:
    """The flags of `given`, then those of `rest`, as attributes."""

    def __init__(self, given: Mapping[str, object], rest: object = None) -> None:
        self._given = given
        self._rest = rest

    def __getattr__(self, name: str) -> object:
        if name in self._given:
            return self._given[name]
        if self._rest is None:
            raise AttributeError(f"nothing supplies the flag '{name}'")
        return getattr(self._rest, name)


def as_attributes(flags: object) -> object:
    """Return flags that a condition can read, given an object or a mapping."""
    # The first test spares most calls the second, which is slow.
    if hasattr(flags, "__getitem__") and isinstance(flags, Mapping):
        return Flags(flags)
    return flags


class _LateName:
    """A name in a condition. It is imported only if the condition gets that far."""

    def __init__(self, name: str) -> None:
        self._kiln_imported = Imported(name)

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        return self._kiln_imported.get()(*args, **kwargs)

    def __getattr__(self, name: str) -> object:
        return getattr(self._kiln_imported.get(), name)

    def __bool__(self) -> bool:
        return bool(self._kiln_imported.get())


def value_of(name: _LateName) -> Any:
    """Return an imported name's own object, for a condition that compares it or passes it on."""
    return name._kiln_imported.get()


def make_test(when: Callable[..., object], imports: Sequence[str], given: Mapping[str, object]) -> Test:
    """Return a condition that takes the flags alone. `when` takes `imports` after them."""
    names = tuple(map(_LateName, imports))
    if given:
        return lambda flags: when(Flags(given, flags), *names)
    if names:
        return lambda flags: when(flags, *names)
    return when
