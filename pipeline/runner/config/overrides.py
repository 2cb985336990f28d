"""Overrides as people type them, checked against the schema and spelt as Hydra's grammar needs."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Collection, Iterator
from typing import Any, get_args, get_origin

from hydra.core.override_parser.types import Quote, QuotedString

from ...errors import InputError, Problem, nearest, suggest
from ...files import limits
from ...schema import check_partial, field_types, without_none
from .schema import Config

_OVERRIDE = re.compile(
    r"(?P<prefix>\+\+|\+|~)?\s*(?P<key>[\w.@/$-]+)\s*(?:=(?P<value>.*))?", re.DOTALL | re.ASCII
)
_LEFT_TO_HYDRA = re.compile(
    r"""null|'.*'|".*"|\{.*\}|\$\{[^}]*\}|(glob|range|choice|sort|shuffle|int|float|str|bool)\(.*\)"""
)
_WORDS = ("true", "false", "inf", "nan", "null")
_BARE = re.compile(r"[\w.:/+*@?%$|-]+", re.ASCII)


def normalise(overrides: list[str], groups: Collection[str], *, sweep: bool) -> list[str]:
    """`groups` are the top-level config groups, whose options Hydra checks."""
    result = []
    problems: list[Problem] = []
    for text in overrides:
        try:
            result.append(_normalise(text.strip(), groups, sweep))
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    return result


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def option(name: str) -> str:
    """A config's name, spelt so that Hydra reads it as that text."""
    return (
        name
        if re.fullmatch(r"[a-zA-Z][\w.-]*", name, re.ASCII) and name.lower() not in _WORDS
        else quoted(name)
    )


def _normalise(text: str, groups: Collection[str], sweep: bool) -> str:
    match = _OVERRIDE.fullmatch(text)
    if not match or (match["value"] is None and match["prefix"] != "~"):
        raise InputError(
            Problem(f"'{text}' is not an override", fix="Write KEY=VALUE, such as variant=llama.")
        )
    prefix, key, value = match["prefix"] or "", match["key"], match["value"]
    is_group = key in groups or "/" in key or "@" in key
    hint = str if is_group else Any if key.startswith("hydra.") else _type_of(key)
    if prefix == "~":
        # A key of the schema cannot be deleted.
        return f"{key}=[]" if get_origin(hint) is list and value is None else text
    if not is_group and not key.startswith("hydra.") and (hint is Any or get_origin(hint) is dict):
        prefix = prefix or "++"
    choices = _split(value.strip())
    if get_origin(hint) is list:
        return f"{prefix}{key}={_lists(choices, get_args(hint)[0], sweep)}"
    if len(choices) > 1 and not sweep:
        fix = "Add -m to sweep over them, or quote the value if it is one text."
        raise InputError(Problem(f"'{text}' gives several values", fix=fix))
    if key == "variant":
        return f"variant={','.join(map(_variant, choices))}"
    for choice in choices:
        if hint is not Any and not is_group and not _LEFT_TO_HYDRA.fullmatch(choice):
            check_partial(hint, choice, key=key)
    return f"{prefix}{key}={','.join(_value(choice, hint) for choice in choices)}"


def _variant(choice: str) -> str:
    """By its name, or by its file as the shell completes it."""
    if choice.startswith("["):
        fix = "Sweep with `-m variant=a,b`, or combine them in one variant with `extends: [a, b]`."
        raise InputError(Problem(f"variant: '{choice}' is a list", fix=fix))
    name = re.sub(r"^(\./)?conf/variant/|\.ya?ml$", "", choice)
    return "none" if name == "null" else _value(name, str)


def _type_of(key: str) -> Any:
    hint: Any = Config
    parts = key.split(".")
    for depth, part in enumerate(parts):
        if hint is Any or get_origin(hint) is dict:
            return Any
        if get_origin(hint) is list and part.isdigit():
            hint = get_args(hint)[0]
            continue
        fields = field_types(hint) if isinstance(hint, type) and dataclasses.is_dataclass(hint) else {}
        if part not in fields:
            raise InputError(Problem(f"unknown key '{key}'", fix=_advice(parts, depth, fields)))
        hint = without_none(fields[part])
    return hint


def _advice(parts: list[str], depth: int, fields: Collection[str]) -> str | None:
    """The same key at another level, as `variant.flags.x` for `flags.x`, or else the nearest spelling."""
    for dotted in _dotted_keys(Config):
        if dotted.endswith(f".{parts[depth]}"):
            return f"Did you mean '{'.'.join([dotted, *parts[depth + 1 :]])}'?"
    if match := nearest(parts[depth], fields):
        return f"Did you mean '{'.'.join([*parts[:depth], match, *parts[depth + 1 :]])}'?"
    return suggest(parts[depth], fields)


def _dotted_keys(cls: type, prefix: str = "") -> Iterator[str]:
    for name, hint in field_types(cls).items():
        yield prefix + name
        if isinstance(hint, type) and dataclasses.is_dataclass(hint):
            yield from _dotted_keys(hint, f"{prefix}{name}.")


def _lists(choices: list[str], item: Any, sweep: bool) -> str:
    """One name is a list of one. Commas make a list, except in a sweep, where they part its jobs."""
    if len(choices) > 1 and not sweep:
        choices = [f"[{','.join(choices)}]"]
    lists = []
    for choice in choices:
        is_list = choice.startswith("[") and choice.endswith("]")
        is_computed = choice[-1:] in (")", "}") and _LEFT_TO_HYDRA.fullmatch(choice)
        wrapped = "[]" if choice in ("", "null") else choice if is_list or is_computed else f"[{choice}]"
        lists.append(_value(wrapped, list[item]))
    return ",".join(lists)


def _value(text: str, hint: Any) -> str:
    if text.startswith("[") and text.endswith("]"):
        item = get_args(hint)[0] if get_origin(hint) is list else hint
        return f"[{','.join(_value(each, item) for each in _split(text[1:-1]) if each)}]"
    if _LEFT_TO_HYDRA.fullmatch(text):
        return text
    # Where text is wanted, `3.10` and `010` must not be read as numbers first.
    looks_typed = not text[:1].isalpha() or text.lower() in _WORDS
    return text if _BARE.fullmatch(text) and not (hint is str and looks_typed) else quoted(text)


def _split(text: str) -> list[str]:
    """At the commas outside brackets and quotes."""
    parts, depth, quote, escaped = [""], 0, "", False
    for character in text:
        if character == "," and depth == 0 and not quote:
            parts.append("")
            continue
        if quote:
            quote = "" if character == quote and not escaped else quote
        elif character in "'\"" and parts[-1].rstrip()[-1:] in ("", "[", "(", "{", ",", ":", "="):
            quote = character
        else:
            depth += (character in "[({") - (character in "])}")
            if depth > limits.CONFIG_NESTING:
                raise InputError(f"an override is nested deeper than {limits.CONFIG_NESTING} levels")
        escaped = character == "\\" and not escaped
        parts[-1] += character
    return [part.strip() for part in parts]
