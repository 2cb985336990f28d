"""The built-in functions that a build may call itself, since their arguments alone decide the result."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Mapping, Sequence
from typing import Any

_PURE = {
    *("bool", "dict", "float", "frozenset", "int", "list", "range", "set", "str", "tuple", "type"),
    *("abs", "divmod", "max", "min", "pow", "round", "sum"),
    *("all", "any", "len", "sorted"),
    *("ascii", "bin", "chr", "hex", "oct", "ord", "repr"),
    *("callable", "getattr", "hasattr", "isinstance", "issubclass"),
}
_GROW_WITH_NUMBERS = (pow, range, round)
_LARGEST_NUMBER = 10_000


def pure_builtin(dotted_name: str) -> Callable[..., object] | None:
    """Return the built-in that a name such as `builtins.int` means, if it is pure."""
    module, _, name = dotted_name.partition(".")
    if module != "builtins" or name not in _PURE:
        return None
    function: Callable[..., object] = getattr(builtins, name)
    return function


def is_safe_call(function: object, arguments: Sequence[object], keywords: Mapping[str, object]) -> bool:
    """Return whether a call of a pure built-in ends soon, and reaches nothing but the given data."""
    values = [*arguments, *keywords.values()]
    if function in _GROW_WITH_NUMBERS:
        return all(abs(value) <= _LARGEST_NUMBER for value in values if isinstance(value, int))
    if function is getattr:
        return len(arguments) > 1 and not str(arguments[1]).startswith("__")
    if function is type:
        return len(values) == 1
    return not callable(keywords.get("key")) or keywords["key"] not in (getattr, *_GROW_WITH_NUMBERS)


def call_builtin(function: Any, arguments: Sequence[Any], keywords: Mapping[str, object]) -> object:
    """Call a pure built-in. The keys of a mapping count as its attributes, as they do in `flags.a.b`."""
    if function in (getattr, hasattr) and len(arguments) > 1 and isinstance(arguments[0], Mapping):
        mapping, name, *default = arguments
        if function is hasattr:
            return name in mapping
        if default:
            return mapping.get(name, *default)
        return mapping[name]
    return function(*arguments, **keywords)
