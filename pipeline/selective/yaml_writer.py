"""A selection as YAML. The layout is fixed, so it is written directly: PyYAML's emitter takes seconds."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from .selection import Selection

# No number, date or other typed scalar of YAML 1.1 starts with a letter, but for these words.
_PLAIN = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)[A-Za-z_][A-Za-z0-9_@./:;,|+=-]*(?<!:)")
_LONGEST_KEY = 1000


def dump_yaml(selection: Selection) -> str:
    """ASCII only, as torchgen opens the file in the locale's encoding."""
    return "".join(_mapping(selection.to_dict(), ""))


def _mapping(data: Mapping[str, Any], indent: str) -> Iterator[str]:
    for name, value in data.items():
        key = _scalar(name)
        # YAML cannot find the colon of a longer key unless the key is announced.
        start = f"{indent}? {key}\n{indent}:" if len(key) > _LONGEST_KEY else f"{indent}{key}:"
        if isinstance(value, bool):
            yield f"{start} {'true' if value else 'false'}\n"
        elif not value:
            yield f"{start} {value}\n"
        elif isinstance(value, list):
            item = f"\n{indent}- "
            yield f"{start}{item}{item.join(map(_scalar, value))}\n"
        else:
            yield f"{start}\n"
            yield from _mapping(value, indent + "  ")


@functools.lru_cache(maxsize=2**16)
def _scalar(text: str) -> str:
    if _PLAIN.fullmatch(text):
        return text
    return yaml.safe_dump(text, default_style='"', width=2**31).rstrip("\n")
