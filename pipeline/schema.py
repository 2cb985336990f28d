"""What users write, as dataclasses, with every mismatch reported by file, line and key."""

from __future__ import annotations

import dataclasses
import enum
import functools
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from .errors import InputError, Problem, suggest
from .files import line_of, text_of

T = TypeVar("T")

_NAMES = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class _Verbatim(str):
    """The hint for text whose outer spaces count, such as a word of a command line."""


def choice(default: str, *others: str) -> str:
    """Declare a config field that takes one of a few words. OmegaConf has no `Literal`."""
    return dataclasses.field(default=default, metadata={"choices": (default, *others)})


def from_data(
    cls: type[T], data: Any, *, file: str | None = None, key: str = "", line: int | None = None
) -> T:
    """Build a dataclass, or a list or dict of them. One value where a list is expected is a list of one."""
    return cast(T, _Converter(file, partial=False).run(cls, data, key, line))


def check_partial(hint: Any, data: Any, *, file: str | None = None, key: str = "") -> Any:
    """Check one layer of a configuration: keys may be left out, and `${...}` is left for later."""
    return _Converter(file, partial=True).run(hint, data, key, None)


@functools.cache
def field_types(cls: type) -> dict[str, Any]:
    """Give the type of each field of a dataclass, with `choice` fields as `Literal`."""
    hints = get_type_hints(cls)
    literal: Any = Literal
    result = {}
    for field in dataclasses.fields(cls):
        hint = hints[field.name]
        choices = field.metadata.get("choices")
        if field.metadata.get("verbatim"):
            hint = list[_Verbatim]
        elif choices and get_origin(hint) is list:
            hint = types.GenericAlias(list, literal[choices])
        elif choices and without_none(hint) is not hint:
            hint = literal[choices] | None
        elif choices:
            hint = literal[choices]
        result[field.name] = hint
    return result


def without_none(hint: Any) -> Any:
    """Give `X` for `X | None`."""
    if get_origin(hint) not in (Union, types.UnionType):
        return hint
    options = [option for option in get_args(hint) if option is not type(None)]
    return options[0] if len(options) == 1 else Any


class _Converter:
    def __init__(self, file: str | None, *, partial: bool) -> None:
        self.file, self.partial = file, partial
        self.problems: list[Problem] = []

    def run(self, hint: Any, data: Any, key: str, line: int | None) -> Any:
        value = self._convert(hint, data, data, key, line)
        if self.problems:
            raise InputError(*self.problems)
        return value

    def _complain(self, key: str, line: int | None, message: str, fix: str | None = None) -> None:
        self.problems.append(Problem(f"{key}: {message}" if key else message, self.file, line, fix))

    def _entry(self, hint: Any, container: Any, index: Any, key: str, line: int | None) -> Any:
        line = line_of(container, index) or line
        return self._convert(hint, container[index], text_of(container, index), key, line)

    def _convert(self, hint: Any, value: Any, spelt: Any, key: str, line: int | None) -> Any:
        inner = without_none(hint)
        origin = get_origin(inner) or inner
        if inner is Any:
            return _plain(value)
        if value is None and inner is not hint:
            return None
        if origin in (list, tuple):
            return self._sequence(inner, value, spelt, key, line)
        if self.partial and isinstance(value, str) and "${" in value:
            return value
        if origin is dict or dataclasses.is_dataclass(inner):
            return self._mapping(inner, {} if value is None else value, key, line)
        if origin is Literal:
            return self._word(get_args(inner), spelt, key, line)
        if isinstance(inner, enum.EnumMeta):
            return self._member(inner, spelt, key, line)
        if inner is _Verbatim:
            return spelt if isinstance(spelt, str) else self._scalar(str, value, spelt, key, line)
        if inner is Path:
            text = self._scalar(str, value, spelt, key, line)
            return Path(text) if isinstance(text, str) and not self.partial else text
        return self._scalar(inner, value, spelt, key, line)

    def _sequence(self, hint: Any, value: Any, spelt: Any, key: str, line: int | None) -> Any:
        item = (get_args(hint) or (Any,))[0]
        if self.partial and isinstance(value, str) and value.startswith("${") and value.endswith("}"):
            return value
        if value is None:
            items = []
        elif get_origin(hint) is tuple and get_args(hint)[1:] not in ((), (...,)):
            return self._row(get_args(hint), value, key, line)
        elif isinstance(value, list | tuple):
            items = [self._entry(item, value, i, f"{key}[{i}]", line) for i in range(len(value))]
        else:
            items = [self._convert(item, value, spelt, key, line)]
        return tuple(items) if get_origin(hint) is tuple else items

    def _row(self, hints: tuple[Any, ...], value: Any, key: str, line: int | None) -> Any:
        if not isinstance(value, list | tuple) or len(value) != len(hints):
            return self._complain(key, line, f"expected a list of {len(hints)} values")
        return tuple(self._entry(hint, value, i, f"{key}[{i}]", line) for i, hint in enumerate(hints))

    def _member(self, kind: Any, value: Any, key: str, line: int | None) -> Any:
        """By its name, as OmegaConf takes it, or by its value."""
        members = {str(member.value): member for member in kind} | kind.__members__
        return members.get(self._word(tuple(members), str(value), key, line))

    def _mapping(self, hint: Any, value: Any, key: str, line: int | None) -> Any:
        if not isinstance(value, Mapping):
            return self._complain(key, line, f"expected keys and values, not {_describe(value)}")
        prefix = f"{key}." if key else ""
        fields = None
        if isinstance(hint, type) and dataclasses.is_dataclass(hint):
            fields = field_types(hint)
        result = {}
        for name in value:
            at = line_of(value, name) or line
            if fields is not None and name not in fields:
                self._complain("", at, f"unknown key '{prefix}{name}'", suggest(str(name), fields))
            elif not isinstance(name, str):
                self._complain(key, at, f"a key reads as {name!r}, not as text", "Put it in quotes.")
            elif fields is None:
                _, item_hint = get_args(hint) or (Any, Any)
                result[name] = self._entry(item_hint, value, name, prefix + name, line)
            else:
                result[name] = self._entry(fields[name], value, name, prefix + name, line)
        if fields is None or self.partial:
            return result
        return self._instance(hint, result, key, line)

    def _instance(self, cls: Any, values: dict[str, Any], key: str, line: int | None) -> Any:
        for field in dataclasses.fields(cls):
            required = field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING
            if required and field.name not in values:
                self._complain(key, line, f"the key '{field.name}' is missing")
        if self.problems:
            return None
        return cls(**values)

    def _word(self, choices: tuple[Any, ...], value: Any, key: str, line: int | None) -> Any:
        word = value.strip() if isinstance(value, str) else value
        if word not in choices:
            fix = suggest(str(word), map(str, choices))
            self._complain(key, line, f"{_describe(value)} is not a valid choice", fix)
        return word

    def _scalar(self, kind: type, value: Any, spelt: Any, key: str, line: int | None) -> Any:
        if kind is str and isinstance(spelt, str | int | float) and not isinstance(spelt, bool):
            return str(spelt).strip()
        if kind is bool and isinstance(value, str):
            value = _TRUTH.get(value.strip().lower(), value)
        elif kind in (int, float) and type(value) in (str, int):
            # PyYAML reads `1e-5` as text.
            try:
                value = kind(value)
            except (ValueError, OverflowError):
                value = spelt
        if type(value) is not kind:
            self._complain(key, line, f"expected {_NAMES.get(kind, kind.__name__)}, not {_describe(spelt)}")
        return value


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    # YAML makes dates of some text, which neither OmegaConf nor JSON can hold.
    if value is None or isinstance(value, str | int | float):
        return value
    return str(value)


def _describe(value: Any) -> str:
    if isinstance(value, Mapping):
        return "a mapping"
    if isinstance(value, list | tuple):
        return "a list"
    if value is None:
        return "an empty value"
    return f"'{str(value)[:60]}'"
