"""A fast way to read block-style YAML whose entries repeat, as those of a selection do.

The text is cut into sections, entries and fields, and each distinct piece goes to the reference reader
once. A cut is right because YAML ends a block or plain scalar at a line as shallow as its key; inside a
quoted scalar or a bracket it leaves a piece that does not parse. Whenever in doubt, this reader gives up.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from itertools import repeat
from typing import Any

from ...errors import InputError
from ...files import limits, parse_yaml

_KEY = r"[A-Za-z_][A-Za-z0-9_./:-]{0,500}(?<!:)"
_TYPED_WORDS = ("yes", "no", "on", "off", "true", "false", "null")
_TYPED = frozenset(form(word) for word in _TYPED_WORDS for form in (str.lower, str.title, str.upper))
# No typed scalar of YAML 1.1 starts with a letter, but for the words above.
_PHRASE = r"[A-Za-z_][A-Za-z0-9_@./:;,|+=() -]*(?<![: ])"
_FLOW_WORD = r"[A-Za-z_][A-Za-z0-9_@./-]*(?:::[A-Za-z0-9_.]+)?"
_FLOW_TEXT = rf"""(?:{_FLOW_WORD}|'{_FLOW_WORD}'|"{_FLOW_WORD}")"""
_INLINE = re.compile(rf" +(?:({_FLOW_TEXT})|\[({_FLOW_TEXT}(?:,\n? +{_FLOW_TEXT})*)\])\n*")
_FIELD = re.compile(rf"({_KEY}):(?![^ \n])")
_FLOW_COMMA = re.compile(r",\n? +(?=[a-z_]+: )")
_COMMENTS = r"(?: *(?:#[ -~]*)?\n)*"
_START = re.compile(rf"{_COMMENTS}(?:---\n{_COMMENTS})?")
_FIRST_LINE = re.compile(r" *(?:(?<= )#[ -~]*)?\n(?: *(?:#[ -~]*)?\n)*( *)")
_PHRASE_LIST = re.compile(rf"(\n *- ){_PHRASE}(?:\1{_PHRASE})*\n*")
_OWN_KEY = "itsOwnKey"
_DOUBTFUL = ("\x85", "\u2028", "\u2029", "\ufeff", "\r", _OWN_KEY)
_SECTIONS, _ENTRIES, _FIELDS = 1, 2, 3
_DEEPEST_PIECE = 10
_MOST_ANCHORS = 32
_MOST_REMEMBERED = 20_000
_LONGEST_REMEMBERED = 1000
_SHORT_TEXT = 100_000


class Unsure(Exception):
    """The reference reader must read this text."""


class _Fields(dict[str, tuple[str, Any]]):
    """The key and value of each field's text. A subclass, so that a known field costs no Python call."""

    def __init__(self, read: Callable[[str], tuple[str, Any]]) -> None:
        self._read = read

    def __missing__(self, text: str) -> tuple[str, Any]:
        field = self._read(text)
        if "*" not in text and "&" not in text and len(text) <= _LONGEST_REMEMBERED:
            self[text] = field
        return field


class BlockReader:
    """Remembers pieces from file to file. Its results share their parts, and have no lines."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, int], dict[str, Any]] = {}
        self._fields: dict[tuple[int, bool], _Fields] = {}
        self._anchors: list[str] = []
        self._aliased: dict[tuple[int, int, int], dict[str, Any]] = {}
        self._room_for_alias = 0

    def parse(self, text: str) -> Any:
        """What `parse_yaml` gives, or else `Unsure`. An entry may lack a `name` that repeats its key."""
        self._anchors, self._aliased = [], {}
        room = limits.VALUES - _most_values(text)
        self._room_for_alias = room // text.count("*") if "*" in text else room
        if room < 0 or any(mark in text for mark in _DOUBTFUL):
            raise Unsure
        # Only a block scalar can tell whether the last line has its line end.
        if not text.endswith("\n") and re.search(r"\s[|>]", text):
            raise Unsure
        for memory in (*self._known.values(), *self._fields.values()):
            if len(memory) > _MOST_REMEMBERED:
                memory.clear()
        body = "\n" + _START.sub("", text, count=1).removesuffix("\n")
        return _phrases(body, 0) or self._mapping(body, 0, _SECTIONS)

    def _mapping(self, text: str, indent: int, depth: int) -> dict[str, Any]:
        """`text` is whole lines, each with its line end in front."""
        before, *parts = _splitter(indent).split(text)
        keys, bodies = parts[1::3], parts[2::3]
        if before or not keys or not _TYPED.isdisjoint(keys):
            raise Unsure
        if depth == _ENTRIES:
            values = self._entries(keys, bodies, indent)
        else:
            values = [self._value(body, indent, depth) for body in bodies]
        result = dict(zip(keys, values, strict=True))
        if len(result) != len(keys):
            raise Unsure
        return result

    def _entries(self, keys: list[str], bodies: list[str], indent: int) -> list[Any]:
        """Each distinct entry is read once, and entries that differ only in their `name` count as one."""
        read = self._entry_reader(bodies[0], indent)
        shapes = map(str.replace, bodies, keys, repeat(_OWN_KEY))
        known: dict[str, Any] = {}
        values = []
        for body, shape in zip(bodies, shapes, strict=True):
            if (value := known.get(shape)) is None:
                if "&" in body:
                    # An anchor may change what the aliases in known entries mean.
                    value, known = read(body), {}
                elif shape == body:
                    value = known[shape] = read(body)
                elif value := _without_name(shape, read):
                    known[shape] = value
                else:
                    value = read(body)
            values.append(value)
        return values

    def _entry_reader(self, sample: str, indent: int) -> Callable[[str], Any]:
        """Entries that differ, as by a `debug_info` of their own, still share most of their fields."""
        first = _FIRST_LINE.match(sample)
        inner = max(len(first[1]) if first else 0, indent + 1)
        cut_lines = _field_splitter(inner).split
        block, flow = self._fields_at(inner, False).__getitem__, self._fields_at(indent, True).__getitem__

        def read(body: str) -> Any:
            if (
                body.startswith(" {")
                and body.endswith("}")
                and len(texts := _FLOW_COMMA.split(body[2:-1])) > 1
            ):
                fields = dict(map(flow, texts))
            elif body and not (texts := cut_lines(body)).pop(0):
                fields = dict(map(block, texts))
            else:
                return self._value(body, indent, _ENTRIES)
            if len(fields) != len(texts):
                raise Unsure
            return fields

        return read

    def _fields_at(self, indent: int, is_flow: bool) -> _Fields:
        read = functools.partial(self._flow_field if is_flow else self._block_field, indent)
        return self._fields.setdefault((indent, is_flow), _Fields(read))

    def _block_field(self, indent: int, text: str) -> tuple[str, Any]:
        if not (key := _FIELD.match(text)) or key[1] in _TYPED:
            raise Unsure
        body = text[key.end() :]
        return key[1], _phrases(body, indent) or self._value(body, indent, _FIELDS)

    def _flow_field(self, indent: int, text: str) -> tuple[str, Any]:
        if (key := _FIELD.match(text)) and key[1] not in _TYPED and (value := _inline(text[key.end() :])):
            return key[1], value
        # The last key is lost if the cut fell in a comment, and is an error after a stray comma.
        fields = self._value(f" {{{text}, last: 0}}", indent, _FIELDS)
        if not isinstance(fields, dict) or list(fields)[1:] != ["last"] or "<<" in text:
            raise Unsure
        return next(iter(fields.items()))

    def _value(self, body: str, indent: int, depth: int) -> Any:
        """`body` is all that follows the colon of a key."""
        if "&" in body or len(body) > _LONGEST_REMEMBERED:
            return self._read(body, indent, depth)
        if "*" in body:
            # What an alias means depends on the anchors before it in this file.
            known = self._aliased.setdefault((len(self._anchors), indent, depth), {})
        else:
            known = self._known.setdefault((indent, depth), {})
        if body not in known:
            known[body] = self._read(body, indent, depth)
        return known[body]

    def _read(self, body: str, indent: int, depth: int) -> Any:
        if depth == _SECTIONS and (first := _FIRST_LINE.match(body)):
            inner, start = len(first[1]), first.start(1) - 1
            if inner > indent and _splitter(inner).match(body, start):
                return self._mapping(body[start:], inner, _ENTRIES)
        return _phrases(body, indent) or _inline(body) or self._piece(body, indent)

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


def _without_name(shape: str, read: Callable[[str], Any]) -> dict[str, Any] | None:
    """The other fields of an entry, if its key stood in one place only, and that was its `name`."""
    if "name" not in shape or shape.count(_OWN_KEY) != 1 or "\\" in shape:
        return None
    fields = read(shape)
    if not isinstance(fields, dict) or fields.get("name") != _OWN_KEY:
        return None
    return {key: value for key, value in fields.items() if key != "name"}


def _most_values(text: str) -> int:
    """No fewer than the reference reader counts: each value follows one of these marks, or is a key."""
    if len(text) < _SHORT_TEXT:
        return 3 * len(text) + 1
    return 1 + len(text) // 100 + 2 * sum(map(text.count, ("\n", ",", "[", "{", "?", "- ", ": ")))


@functools.cache
def _splitter(indent: int) -> re.Pattern[str]:
    return re.compile(rf"""\n{" " * indent}(["']?)({_KEY})\1:(?![^ \n])""")


@functools.cache
def _field_splitter(indent: int) -> re.Pattern[str]:
    return re.compile(rf"\n{' ' * indent}(?=[a-z])")


def _phrases(body: str, indent: int) -> list[str] | None:
    """A list of plain text, one item on each line."""
    match = _PHRASE_LIST.fullmatch(body)
    if not match or match[1].index("-") <= indent or ": " in body:
        return None
    items = body.rstrip("\n").split(match[1])[1:]
    return items if _TYPED.isdisjoint(items) else None


def _inline(body: str) -> str | list[str] | None:
    """A word, or words in brackets."""
    if not (match := _INLINE.fullmatch(body)):
        return None
    words = (match[1] or match[2]).replace(",", "").split()
    if not _TYPED.isdisjoint(words):
        return None
    return words[0].strip("'\"") if match[1] else [word.strip("'\"") for word in words]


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
