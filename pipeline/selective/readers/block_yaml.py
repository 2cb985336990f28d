"""A fast way to read block-style YAML whose entries repeat, as those of a selection do.

The text is cut at the keys of its block mappings, and each distinct piece goes to the reference reader
once. A cut is right because YAML ends a block or plain scalar at a line as shallow as its key; inside a
quoted scalar or a bracket it leaves a piece that does not parse. Whenever in doubt, this reader gives up.
"""

from __future__ import annotations

import functools
import re
from typing import Any

from ...errors import InputError
from ...files import limits, parse_yaml
from ..yaml_writer import PLAIN_TEXT

_KEY = r"[A-Za-z_][A-Za-z0-9_./:-]{0,500}"
_TYPED_WORDS = ("yes", "no", "on", "off", "true", "false", "null")
_TYPED_KEYS = frozenset(form(word) for word in _TYPED_WORDS for form in (str.lower, str.title, str.upper))
_WORD = re.compile(rf" +{PLAIN_TEXT}\n*")
_COMMENTS = r"(?: *(?:#[ -~]*)?\n)*"
_START = re.compile(rf"{_COMMENTS}(?:---\n{_COMMENTS})?")
_FIRST_LINE = re.compile(r" *(?:(?<= )#[ -~]*)?\n(?: *(?:#[ -~]*)?\n)*( *)")
_WORD_LIST = re.compile(rf"\n( *)- {PLAIN_TEXT}(?:\n\1- {PLAIN_TEXT})*\n*")
_DOUBTFUL = ("\x85", "\u2028", "\u2029", "\ufeff", "\r")
_DEEPEST_CUT = 3
_DEEPEST_PIECE = 10
_MOST_ANCHORS = 32
_MOST_REMEMBERED = 50_000
_LONGEST_REMEMBERED = 1000
_SHORT_TEXT = 100_000


class Unsure(Exception):
    """The reference reader must read this text."""


class BlockReader:
    """Remembers pieces from file to file. Its results share their parts, and have no lines."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, int], dict[str, Any]] = {}
        self._anchors: list[str] = []
        self._aliased: dict[tuple[int, int, int], dict[str, Any]] = {}
        self._room_for_alias = 0

    def parse(self, text: str) -> Any:
        """What `parse_yaml` gives for this text, or else `Unsure`."""
        self._anchors, self._aliased = [], {}
        room = limits.VALUES - _most_values(text)
        self._room_for_alias = room // text.count("*") if "*" in text else room
        if room < 0 or any(mark in text for mark in _DOUBTFUL):
            raise Unsure
        # Only a block scalar can tell whether the last line has its line end.
        if not text.endswith("\n") and re.search(r"\s[|>]", text):
            raise Unsure
        if sum(map(len, self._known.values())) > _MOST_REMEMBERED:
            self._known.clear()
        body = "\n" + _START.sub("", text, count=1).removesuffix("\n")
        return _words(body, 0) or self._mapping(body, 0, 1)

    def _mapping(self, text: str, indent: int, depth: int) -> dict[str, Any]:
        """`text` is whole lines, each with its line end in front."""
        before, *parts = _splitter(indent).split(text)
        keys, bodies = parts[1::3], parts[2::3]
        if before or not keys or not _TYPED_KEYS.isdisjoint(keys):
            raise Unsure
        known = self._known.setdefault((indent, depth), {})
        values = [
            known[body] if body in known else self._value(body, indent, depth, known) for body in bodies
        ]
        result = dict(zip(keys, values, strict=True))
        if len(result) != len(keys):
            raise Unsure
        return result

    def _value(self, body: str, indent: int, depth: int, known: dict[str, Any]) -> Any:
        """`body` is all that follows the colon of a key."""
        if "&" in body or len(body) > _LONGEST_REMEMBERED:
            return self._read(body, indent, depth)
        if "*" in body:
            # What an alias means depends on the anchors before it in this file.
            known = self._aliased.setdefault((len(self._anchors), indent, depth), {})
        if body not in known:
            known[body] = self._read(body, indent, depth)
        return known[body]

    def _read(self, body: str, indent: int, depth: int) -> Any:
        if _WORD.fullmatch(body):
            return body.strip()
        if depth < _DEEPEST_CUT and (first := _FIRST_LINE.match(body)):
            inner, start = len(first[1]), first.start(1) - 1
            if inner > indent and _splitter(inner).match(body, start):
                return self._mapping(body[start:], inner, depth + 1)
        return _words(body, indent) or self._piece(body, indent)

    def _piece(self, body: str, indent: int) -> Any:
        if "*" not in body:
            if "&" in body:
                self._anchors.append(_entry(f"a{len(self._anchors)}", body, indent))
            return _reference("", body, indent)
        # No anchor holds an alias, so none can expand to more than its own text.
        too_many = len(self._anchors) > _MOST_ANCHORS
        if too_many or "&" in body or max(map(_most_values, self._anchors), default=0) > self._room_for_alias:
            raise Unsure
        return _reference("".join(self._anchors), body, indent)


def _most_values(text: str) -> int:
    """No fewer than the reference reader counts: each value follows one of these marks, or is a key."""
    if len(text) < _SHORT_TEXT:
        return 3 * len(text) + 1
    return 1 + len(text) // 100 + 2 * sum(map(text.count, ("\n", ",", "[", "{", "?", "- ", ": ")))


@functools.cache
def _splitter(indent: int) -> re.Pattern[str]:
    return re.compile(rf"""\n{" " * indent}(["']?)({_KEY})\1:(?![^ \n])""")


def _words(body: str, indent: int) -> list[str] | None:
    """A list of plain words, one on each line."""
    match = _WORD_LIST.fullmatch(body)
    return body.split()[1::2] if match and len(match[1]) >= indent else None


def _entry(name: str, body: str, indent: int) -> str:
    """A top-level entry that holds `body` at its own indentation."""
    return f"{name}:\n{' ' * indent}value:{body}\n" if indent else f"{name}:{body}\n"


def _reference(anchors: str, body: str, indent: int) -> Any:
    # A line as shallow as the key may hold a key of another style, or merge some in.
    if re.search(rf"\n {{0,{indent}}}(?:[^ \n#\]}}-]|-[^ \n])", body):
        raise Unsure
    try:
        document = parse_yaml(anchors + _entry("piece", body, indent), "")
    except InputError:
        raise Unsure from None
    return _plain(document["piece"]["value"] if indent else document["piece"], _DEEPEST_PIECE)


def _plain(value: Any, room: int) -> Any:
    if room == 0:
        raise Unsure
    if isinstance(value, dict):
        return {key: _plain(item, room - 1) for key, item in value.items()}
    return [_plain(item, room - 1) for item in value] if isinstance(value, list) else value
