"""Check JSON against a `TypedDict`, in place.

Unlike `schema.from_data`, it converts nothing and allows unknown keys: a later release may add some.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, is_typeddict

from ..errors import InputError, Problem

Check = Callable[[Any], None]

_LARGEST = 1e30
_NAMES = {str: "text", bool: "true or false", int: "a whole number", float: "a number"}


class _Mismatch(Exception):
    def __init__(self, message: str) -> None:
        self.message, self.key = message, ""

    def below(self, step: str) -> _Mismatch:
        self.key = step + self.key
        return self


def check_shape(shape: type, data: Any, file: str) -> None:
    try:
        _checker(shape)(data)
    except _Mismatch as mismatch:
        message = f"{mismatch.key.lstrip('.') or 'the document'} {mismatch.message}"
        raise InputError(Problem(message, file, fix="The file is damaged: build the run again.")) from None


@functools.cache
def _checker(hint: Any) -> Check:
    origin, arguments = get_origin(hint), get_args(hint)
    if is_typeddict(hint):
        return _record(hint)
    if origin in (Union, UnionType):
        (check,) = (_checker(each) for each in arguments if each is not NoneType)
        return lambda value: None if value is None else check(value)
    if origin in (list, dict):
        return _container(origin, arguments[-1])
    return (lambda value: None) if hint is Any else _scalar(hint)


def _record(shape: Any) -> Check:
    fields = [(key, _exact(hint), _checker(hint)) for key, hint in shape.__annotations__.items()]
    required = shape.__required_keys__

    def check(value: Any) -> None:
        if not isinstance(value, dict):
            raise _Mismatch("is not a mapping")
        try:
            for key, exact, check_field in fields:
                if key not in value:
                    if key in required:
                        raise _Mismatch("is missing")
                elif type(value[key]) is not exact:
                    check_field(value[key])
        except _Mismatch as mismatch:
            raise mismatch.below(f".{key}") from None

    return check


def _container(kind: Any, item_hint: Any) -> Check:
    exact, check_item = _exact(item_hint), _checker(item_hint)

    def check(value: Any) -> None:
        if not isinstance(value, kind):
            raise _Mismatch("is not a list" if kind is list else "is not a mapping")
        for key, item in enumerate(value) if kind is list else value.items():
            if type(item) is not exact:
                try:
                    check_item(item)
                except _Mismatch as mismatch:
                    raise mismatch.below(f"[{key!r}]") from None

    return check


def _exact(hint: Any) -> Any:
    """The type that needs no further look, which spares most values a call."""
    return hint if hint in (str, bool) else None


def _scalar(kind: type) -> Check:
    kinds = (int, float) if kind is float else (kind,)

    def check(value: Any) -> None:
        if type(value) not in kinds:
            raise _Mismatch(f"is not {_NAMES[kind]}")
        if kind in (int, float) and not abs(value) < _LARGEST:
            raise _Mismatch("is out of range")

    return check
