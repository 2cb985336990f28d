"""Convert between dataclasses and the JSON that they are stored or sent as."""

from __future__ import annotations

import dataclasses
import enum
import functools
import json
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

T = TypeVar("T")

_Loader = Callable[[Any], Any]

_LARGEST = 1e30
_NAMES = {str: "text", bool: "true or false", int: "a whole number", float: "a number"}


def optional() -> Any:
    """Declare a field that is `None` by default, and whose key is then left out of the JSON."""
    return dataclasses.field(default=None, metadata={"optional": True})


def stored_as(key: str) -> Any:
    """Declare a field whose JSON key is no valid Python name, such as `class`."""
    return dataclasses.field(metadata={"key": key})


class Mismatch(Exception):
    """A value in the JSON is not what its dataclass declares."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message
        self.key = ""

    def __str__(self) -> str:
        return f"{self.key.lstrip('.') or 'the document'} {self.message}"

    def below(self, step: str) -> Mismatch:
        self.key = step + self.key
        return self


def load(kind: type[T], data: Any) -> T:
    """Build a dataclass from JSON that may be damaged, or raise `Mismatch`.

    A later release may add keys, which are passed over, and words such as a status, which are kept.
    A key with a default may be absent, unless its class sets `stores_every_key` and it is not `optional`.
    """
    return cast(T, _loader(cast(Any, kind), True)(data))


def restore(kind: type[T], data: Any) -> T:
    """Build a dataclass from JSON that `dump` has just made of one, without checking its values."""
    return cast(T, _loader(cast(Any, kind), False)(data))


def dump(value: Any) -> Any:
    """Turn dataclasses, at any depth, into plain JSON data."""
    return json.loads(json.dumps(value, default=encode))


def encode(value: Any) -> Any:
    """Give the JSON keys and values of one dataclass. This is the `default` hook of `json.dumps`."""
    if not dataclasses.is_dataclass(value) or isinstance(value, type):
        raise TypeError(f"a {type(value).__name__} is not a JSON type")
    data = {}
    for name, key, is_optional in _keys(type(value)):
        item = getattr(value, name)
        if item is not None or not is_optional:
            data[key] = item
    return data


@functools.cache
def _keys(cls: Any) -> list[tuple[str, str, bool]]:
    return [
        (field.name, field.metadata.get("key", field.name), "optional" in field.metadata)
        for field in dataclasses.fields(cls)
    ]


@functools.cache
def _loader(hint: Any, checked: bool) -> _Loader:
    origin, arguments = get_origin(hint), get_args(hint)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return _dataclass_loader(hint, checked)
    if origin in (Union, UnionType):
        return _union_loader(arguments, checked)
    if origin is tuple and arguments and arguments[-1] is not Ellipsis:
        return _row_loader(arguments, checked)
    if origin in (list, tuple) and arguments:
        return _list_loader(origin, arguments[0], checked)
    if origin is dict and arguments:
        return _dict_loader(arguments[1], checked)
    if isinstance(hint, enum.EnumMeta) and issubclass(hint, str):
        return _enum_loader(hint)
    if checked and origin is Literal:
        return _scalar_loader(type(arguments[0]))
    if checked and hint in _NAMES:
        return _scalar_loader(hint)
    return _unchanged


def _unchanged(value: Any) -> Any:
    return value


def _unexpected(value: Any, message: str, checked: bool) -> Any:
    """A project's stage may hand on a result that its annotations describe only loosely."""
    if checked:
        raise Mismatch(message)
    return value


def _exact_type(hint: Any) -> Any:
    """The type whose values need no further look, which spares most of them a call."""
    return hint if hint in (str, bool) else None


def _dataclass_loader(cls: Any, checked: bool) -> _Loader:
    @functools.cache
    def fields() -> list[tuple[str, str, Any, _Loader, bool]]:
        """Found at the first use, since a dataclass may hold others of its own kind."""
        hints = get_type_hints(cls)
        needs_every_key = checked and getattr(cls, "stores_every_key", False)
        return [
            (
                field.name,
                field.metadata.get("key", field.name),
                _exact_type(hints[field.name]),
                _loader(hints[field.name], checked),
                (needs_every_key and "optional" not in field.metadata) or not _has_default(field),
            )
            for field in dataclasses.fields(cls)
            if field.init
        ]

    def load_dataclass(data: Any) -> Any:
        if not isinstance(data, dict):
            return _unexpected(data, "is not a mapping", checked)
        values = {}
        try:
            for name, key, exact, load_field, required in fields():
                if key in data:
                    value = data[key]
                    values[name] = value if type(value) is exact else load_field(value)
                elif required:
                    raise Mismatch("is missing")
        except Mismatch as mismatch:
            raise mismatch.below(f".{key}") from None
        return cls(**values)

    return load_dataclass


def _has_default(field: dataclasses.Field[Any]) -> bool:
    return field.default is not dataclasses.MISSING or field.default_factory is not dataclasses.MISSING


def _union_loader(options: tuple[Any, ...], checked: bool) -> _Loader:
    """`X | None` is an `X` or nothing. A union of several types is left as the JSON has it."""
    others = [option for option in options if option is not NoneType]
    if len(others) > 1:
        return _unchanged
    load_value = _loader(others[0], checked)
    return lambda value: None if value is None else load_value(value)


def _list_loader(kind: Any, item_hint: Any, checked: bool) -> _Loader:
    exact, load_item = _exact_type(item_hint), _loader(item_hint, checked)

    def load_list(data: Any) -> Any:
        if not isinstance(data, list):
            return _unexpected(data, "is not a list", checked)
        items: list[Any] = []
        try:
            for item in data:
                items.append(item if type(item) is exact else load_item(item))
        except Mismatch as mismatch:
            raise mismatch.below(f"[{len(items)}]") from None
        return items if kind is list else tuple(items)

    return load_list


def _row_loader(hints: tuple[Any, ...], checked: bool) -> _Loader:
    loaders = [_loader(hint, checked) for hint in hints]

    def load_row(data: Any) -> Any:
        if not isinstance(data, list) or len(data) != len(loaders):
            row = _unexpected(data, f"is not a list of {len(loaders)}", checked)
            return tuple(row) if isinstance(row, list) else row
        return tuple(load_item(item) for load_item, item in zip(loaders, data, strict=True))

    return load_row


def _dict_loader(item_hint: Any, checked: bool) -> _Loader:
    exact, load_item = _exact_type(item_hint), _loader(item_hint, checked)

    def load_dict(data: Any) -> Any:
        if not isinstance(data, dict):
            return _unexpected(data, "is not a mapping", checked)
        items = {}
        try:
            for key, item in data.items():
                items[key] = item if type(item) is exact else load_item(item)
        except Mismatch as mismatch:
            raise mismatch.below(f"[{key!r}]") from None
        return items

    return load_dict


def _enum_loader(kind: Any) -> _Loader:
    members = {member.value: member for member in kind}

    def load_member(value: Any) -> Any:
        if not isinstance(value, str):
            raise Mismatch("is not text")
        if value in members:
            return members[value]
        unknown = str.__new__(kind, value)
        unknown._name_ = unknown._value_ = value
        return unknown

    return load_member


def _scalar_loader(kind: type) -> _Loader:
    accepted = (int, float) if kind is float else (kind,)

    def load_scalar(value: Any) -> Any:
        if type(value) not in accepted:
            raise Mismatch(f"is not {_NAMES[kind]}")
        if kind in (int, float) and not abs(value) < _LARGEST:
            raise Mismatch("is out of range")
        return value

    return load_scalar
