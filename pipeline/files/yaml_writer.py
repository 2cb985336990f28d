"""The one YAML writer."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

import yaml

from .output import write_text
from .yaml_reader import EXPONENT

if TYPE_CHECKING or yaml.__with_libyaml__:
    from yaml import CSafeDumper as SafeDumper
else:
    from yaml import SafeDumper

_STRING_TAG = "tag:yaml.org,2002:str"
# No number, date or other typed scalar of YAML 1.1 or 1.2 starts with a letter, but for these words.
_WORD = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)[A-Za-z_][A-Za-z0-9_@./:;,|+=-]*(?<!:)")
_NO_WRAP = 2**30


def dump_yaml(data: object, *, wrap: bool = True, portable: bool = False) -> str:
    """Turn plain data into block-style YAML, with keys in the order given.

    Without `wrap`, long text stays on one line. `portable` is for other tools, which may assume another
    encoding or version of YAML: the result is ASCII, and all text but single words has double quotes.
    """
    dumper = _PortableDumper if portable else _Dumper
    width = None if wrap else _NO_WRAP
    return yaml.dump(data, Dumper=dumper, sort_keys=False, allow_unicode=not portable, width=width)


def write_yaml(path: Path, data: object) -> None:
    """Write plain data to a YAML file."""
    write_text(path, dump_yaml(data))


class _Dumper(SafeDumper):
    def needs_double_quotes(self, text: str) -> bool:
        # Unescaped, the first is read as a space, and our reader takes the second for a typing mistake.
        # In a config, `1e3` is read as a number.
        return "\x85" in text or ":\xa0" in text or EXPONENT.fullmatch(text) is not None

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # A file name that is not UTF-8 holds lone surrogates, which YAML forbids.
        text = text.encode("utf-8", "backslashreplace").decode()
        if self.needs_double_quotes(text):
            return yaml.ScalarNode(_STRING_TAG, text, style='"')
        return yaml.ScalarNode(_STRING_TAG, text)


class _PortableDumper(_Dumper):
    def needs_double_quotes(self, text: str) -> bool:
        return not _WORD.fullmatch(text)


_Dumper.add_representer(str, _Dumper.represent_text)
