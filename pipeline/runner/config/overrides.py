"""Overrides as people type them, checked against the schema and spelt as Hydra's grammar needs."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin

from hydra.core.override_parser.types import Quote, QuotedString

from ...errors import InputError, Problem, nearest, suggest
from ...files import limits
from ...schema import check_partial, field_types, without_none
from . import documents
from .primary import PrimaryConfig
from .schema import TARGET, Config, is_stage_key
from .stage_groups import ANY_SETTINGS, StageGroups

_OVERRIDE = re.compile(
    r"(?P<prefix>\+\+|\+|~)?\s*(?P<key>[\w.@/$-]+)\s*(?:=(?P<value>.*))?", re.DOTALL | re.ASCII
)
_LEFT_TO_HYDRA = re.compile(
    r"""null|'.*'|".*"|\{.*\}|\$\{[^}]*\}|(glob|range|choice|sort|shuffle|int|float|str|bool)\(.*\)"""
)
_WORDS = ("true", "false", "inf", "nan", "null")
_BARE = re.compile(r"[\w.:/+*@?%$|-]+", re.ASCII)


class OverrideChecker:
    """Knows the keys and the config groups of one project."""

    def __init__(self, folders: Sequence[Path], stages: StageGroups, primary: PrimaryConfig) -> None:
        self._groups = {name for folder in folders for name in documents.groups_in(folder)}
        self._stages = stages
        self._primary = primary

    def normalise(self, overrides: list[str], *, sweep: bool) -> list[str]:
        """Spell each override for Hydra, or raise an `InputError` with all that are wrong."""
        if not overrides:
            return []
        top_level = self._top_level_keys(overrides)
        result = []
        problems: list[Problem] = []
        for text in overrides:
            try:
                result.append(self._normalise(text.strip(), top_level, sweep))
            except InputError as error:
                problems += error.problems
        if problems:
            raise InputError(*problems)
        return result

    def _top_level_keys(self, overrides: list[str]) -> dict[str, Any]:
        """The type of each, the stages included."""
        targets = dict(self._primary.targets)
        for text in overrides:
            key, _, value = text.strip().lstrip("+").partition("=")
            name, _, setting = key.partition(".")
            if setting == TARGET and is_stage_key(name):
                targets[name] = value
        names = [*self._stages.names, *targets]
        return field_types(Config) | {
            name: self._stages.settings_type(name, targets.get(name)) for name in names
        }

    def _normalise(self, text: str, top_level: Mapping[str, Any], sweep: bool) -> str:
        match = _OVERRIDE.fullmatch(text)
        if not match or (match["value"] is None and match["prefix"] != "~"):
            fix = "Write KEY=VALUE, such as variant=llama."
            raise InputError(Problem(f"'{text}' is not an override", fix=fix))
        prefix, key, value = match["prefix"] or "", match["key"], match["value"]
        if key in self._groups or "/" in key or "@" in key:
            return self._group_choice(text, prefix, key, value, sweep)
        if key.startswith("hydra."):
            return _assignment(text, prefix, key, value, Any, sweep)
        name = key.partition(".")[0]
        if name not in top_level:
            self._stages.refuse_broken(name)
        hint = _type_of(key, top_level)
        # Open mappings take new keys, and the file of a project's stage need not list every setting.
        if hint is Any or get_origin(hint) is dict or top_level.get(name, ANY_SETTINGS) == ANY_SETTINGS:
            prefix = prefix or "++"
        return _assignment(text, prefix, key, value, hint, sweep)

    def _group_choice(self, text: str, prefix: str, key: str, value: str | None, sweep: bool) -> str:
        """Hydra checks that the option exists."""
        is_ours = key == "variant" or key in self._stages.names
        if is_ours and self._primary.is_saved:
            fix = f"Override single keys, as in {key}.KEY=VALUE, or build without --config-name."
            raise InputError(Problem(f"'{text}': a saved config has its own {key}", fix=fix))
        if prefix == "~" or value is None:
            return text
        choices = _choices(text, value, sweep)
        if key == "variant":
            return f"variant={','.join(map(_variant, choices))}"
        if is_ours:
            prefix = ""
        return f"{prefix}{key}={','.join(_value(choice, str) for choice in choices)}"


def quoted(text: str) -> str:
    """Put text in the quotes of Hydra's override grammar."""
    return QuotedString(text, Quote.single).with_quotes()


def option(name: str) -> str:
    """Spell a config's name so that Hydra reads it as that text."""
    if re.fullmatch(r"[a-zA-Z][\w.-]*", name, re.ASCII) and name.lower() not in _WORDS:
        return name
    return quoted(name)


def _assignment(text: str, prefix: str, key: str, value: str | None, hint: Any, sweep: bool) -> str:
    is_list = get_origin(hint) is list
    if prefix == "~" and is_list and value is None:
        # A key of the schema cannot be deleted.
        return f"{key}=[]"
    if prefix == "~" or value is None:
        return text
    if is_list:
        return f"{prefix}{key}={_lists(_split(value.strip()), get_args(hint)[0], sweep)}"
    choices = _choices(text, value, sweep)
    for choice in choices:
        if hint is not Any and not _LEFT_TO_HYDRA.fullmatch(choice):
            check_partial(hint, choice, key=key)
    return f"{prefix}{key}={','.join(_value(choice, hint) for choice in choices)}"


def _choices(text: str, value: str, sweep: bool) -> list[str]:
    choices = _split(value.strip())
    if len(choices) > 1 and not sweep:
        fix = "Add -m to sweep over them, or quote the value if it is one text."
        raise InputError(Problem(f"'{text}' gives several values", fix=fix))
    return choices


def _variant(choice: str) -> str:
    """By its name, or by its file as the shell completes it."""
    if choice.startswith("["):
        fix = "Sweep with `-m variant=a,b`, or combine them in one variant with `extends: [a, b]`."
        raise InputError(Problem(f"variant: '{choice}' is a list", fix=fix))
    name = re.sub(r"^(\./)?conf/variant/|\.ya?ml$", "", choice)
    if name == "null":
        return "none"
    return _value(name, str)


def _type_of(key: str, top_level: Mapping[str, Any]) -> Any:
    parts = key.split(".")
    if parts[1:] == [TARGET] and is_stage_key(parts[0]):
        return str
    hint: Any = Config
    for depth, part in enumerate(parts):
        if hint is Any or get_origin(hint) is dict:
            return Any
        if get_origin(hint) is list and part.isdigit():
            hint = get_args(hint)[0]
            continue
        fields = _fields_of(hint) if depth else top_level
        if part not in fields:
            raise InputError(Problem(f"unknown key '{key}'", fix=_advice(parts, depth, fields, top_level)))
        hint = without_none(fields[part])
    return hint


def _fields_of(hint: Any) -> Mapping[str, Any]:
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return field_types(hint)
    return {}


def _advice(
    parts: list[str], depth: int, fields: Mapping[str, Any], top_level: Mapping[str, Any]
) -> str | None:
    """The same key at another level, as `variant.flags.x` for `flags.x`, or else the nearest spelling."""
    for dotted in _dotted_keys(top_level):
        if dotted.endswith(f".{parts[depth]}"):
            return f"Did you mean '{'.'.join([dotted, *parts[depth + 1 :]])}'?"
    if match := nearest(parts[depth], fields):
        return f"Did you mean '{'.'.join([*parts[:depth], match, *parts[depth + 1 :]])}'?"
    return suggest(parts[depth], fields)


def _dotted_keys(fields: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, hint in fields.items():
        yield prefix + name
        yield from _dotted_keys(_fields_of(hint), f"{prefix}{name}.")


def _lists(choices: list[str], item: Any, sweep: bool) -> str:
    """One name is a list of one. Commas make a list, except in a sweep, where they part its jobs."""
    if len(choices) > 1 and not sweep:
        choices = [f"[{','.join(choices)}]"]
    lists = []
    for choice in choices:
        is_list = choice.startswith("[") and choice.endswith("]")
        is_computed = choice[-1:] in (")", "}") and _LEFT_TO_HYDRA.fullmatch(choice)
        if choice in ("", "null"):
            lists.append("[]")
        elif is_list or is_computed:
            lists.append(_value(choice, list[item]))
        else:
            lists.append(_value(f"[{choice}]", list[item]))
    return ",".join(lists)


def _value(text: str, hint: Any) -> str:
    if text.startswith("[") and text.endswith("]"):
        item = get_args(hint)[0] if get_origin(hint) is list else hint
        return f"[{','.join(_value(part, item) for part in _split(text[1:-1]) if part)}]"
    if _LEFT_TO_HYDRA.fullmatch(text):
        return text
    # Where text is wanted, `3.10` and `010` must not be read as numbers first.
    looks_typed = not text[:1].isalpha() or text.lower() in _WORDS
    if not _BARE.fullmatch(text) or (hint is str and looks_typed):
        return quoted(text)
    return text


def _split(text: str) -> list[str]:
    """At the commas outside brackets and quotes."""
    parts, depth, quote, escaped = [""], 0, "", False
    for character in text:
        if character == "," and depth == 0 and not quote:
            parts.append("")
            continue
        if quote:
            if character == quote and not escaped:
                quote = ""
        elif character in "'\"" and parts[-1].rstrip()[-1:] in ("", "[", "(", "{", ",", ":", "="):
            quote = character
        elif character in "])}":
            depth -= 1
        elif character in "[({":
            depth += 1
            if depth > limits.CONFIG_NESTING:
                raise InputError(f"an override is nested deeper than {limits.CONFIG_NESTING} levels")
        escaped = character == "\\" and not escaped
        parts[-1] += character
    return [part.strip() for part in parts]
