"""YAML as PyYAML reads it, but with lines, limits, and an error for a duplicate key.

The document is built from parser events without recursion: libyaml's own composer overflows the C stack.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import yaml

from ..errors import InputError, Problem
from . import limits
from .located import LocatedDict, LocatedList
from .reading import read_text, show

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_EXPONENT = re.compile(r"[-+]?[0-9][0-9_]*(\.[0-9_]*)?[eE][-+]?[0-9]+")
_NO_BREAK_SPACE = re.compile(r"(^|[:-]) *\xa0")
_TOO_DEEP = f"is nested deeper than the limit of {limits.NESTING} levels"
_NO_KEY: Any = object()
_MERGE: Any = object()


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path), show(path))


def parse_yaml(text: str, name: str, *, exponents: bool = False) -> Any:
    """One document, as `LocatedDict`, `LocatedList` and scalars; `None` if the text holds nothing.

    With `exponents`, `1e-3` is a number, as in Hydra's configs. To PyYAML it is text.
    """
    try:
        return _Builder(_Loader(text), name, exponents).build()
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax_problem(error, text, name)) from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise InputError(Problem(f"is not valid YAML: {str(error).splitlines()[0]}", name)) from None


def _syntax_problem(error: yaml.MarkedYAMLError, text: str, name: str) -> Problem:
    lines = text.split("\n")
    line = min(error.problem_mark.line + 1, len(lines)) if error.problem_mark else len(lines)
    if "nesting depth" in str(error.problem):  # libyaml scans ahead, and may meet its own limit first.
        return Problem(_TOO_DEEP, name, line)
    message = f"is not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        message += f" ({error.context} from line {error.context_mark.line + 1})"
    fix = None
    if re.match(r" *\t", lines[line - 1]):
        fix = "Indent with spaces, not tabs."
    elif odd := [number for number, each in enumerate(lines[:line], 1) if _NO_BREAK_SPACE.search(each)]:
        fix = f"Replace the no-break space on line {odd[0]} by a plain one."
    elif lines[line - 1].startswith("```"):
        fix = "Remove the Markdown fence around the text."
    elif not "".join(lines[line:]).strip():
        fix = "Is the file cut short, or a quote or bracket left open?"
    return Problem(message, name, line, fix)


@dataclass
class _Open:
    """A container whose end has not been read yet."""

    value: LocatedDict | LocatedList
    anchor: str | None
    values_before: int
    depth: int = 1
    key: Any = _NO_KEY
    key_line: int = 0
    merged: list[LocatedDict] | None = None


@dataclass(frozen=True)
class _Done:
    value: Any
    text: str | None = None
    size: int = 1
    depth: int = 0


class _Builder:
    def __init__(self, loader: Any, name: str, exponents: bool) -> None:
        self.loader, self.name, self.exponents = loader, name, exponents
        self.stack: list[_Open] = []
        self.anchors: dict[str, _Done] = {}
        self.documents: list[Any] = []
        self.values = 0
        self.line = 1

    def build(self) -> Any:
        while (event := self.loader.get_event()) is not None:
            self.line = event.start_mark.line + 1
            if isinstance(event, yaml.ScalarEvent):
                self._grow(1 + len(event.value) // 100, 0)
                self._place(self._scalar(event), event.anchor)
            elif isinstance(event, yaml.CollectionStartEvent):
                self._open(event)
            elif isinstance(event, yaml.CollectionEndEvent):
                self._close()
            elif isinstance(event, yaml.AliasEvent):
                self._alias(str(event.anchor))
        return self.documents[0] if self.documents else None

    def _fail(self, message: str, fix: str | None = None) -> NoReturn:
        raise InputError(Problem(message, self.name, self.line, fix))

    def _grow(self, values: int, depth: int) -> None:
        self.values += values
        if self.values > limits.VALUES:
            self._fail(f"holds more than the limit of {limits.VALUES:,} values, with aliases expanded")
        if len(self.stack) + depth > limits.NESTING:
            self._fail(_TOO_DEEP)

    def _scalar(self, event: yaml.ScalarEvent) -> _Done:
        text, tag = event.value, event.tag
        size = 1 + len(text) // 100
        if ":\xa0" in text and not event.style:
            self._fail("a no-break space follows a colon", "Replace it by a plain space, or quote the text.")
        if tag is None or tag == "!":
            tag = self.loader.resolve(yaml.ScalarNode, text, event.implicit)
            if self.exponents and event.implicit[0] and _EXPONENT.fullmatch(text):
                tag = _TAG + "float"
        if tag == _TAG + "merge" and self._expects_key():
            return _Done(_MERGE)
        kind = str(tag).removeprefix(_TAG)
        if kind in ("str", "value", "merge"):
            return _Done(text, size=size)
        if kind not in ("null", "bool", "int", "float", "timestamp", "binary"):
            self._fail(f"the YAML tag '{tag}' is not supported", "Write plain values, or quote this one.")
        try:
            value = self.loader.yaml_constructors[tag](self.loader, yaml.ScalarNode(tag, text))
        except (ValueError, LookupError, AttributeError, OverflowError):
            self._fail(f"'{text[:40]}' is no valid {kind}", "Quote it, if it is meant as text.")
        return _Done(value, None if value is None else text, size)

    def _expects_key(self) -> bool:
        return bool(self.stack) and isinstance(self.stack[-1].value, dict) and self.stack[-1].key is _NO_KEY

    def _open(self, event: yaml.CollectionStartEvent) -> None:
        if event.tag not in (None, "!", _TAG + "map", _TAG + "seq"):
            self._fail(f"the YAML tag '{event.tag}' is not supported", "Write plain lists and mappings.")
        container = LocatedDict if isinstance(event, yaml.MappingStartEvent) else LocatedList
        self._grow(1, 1)
        self.stack.append(_Open(container(self.line), event.anchor, self.values - 1))

    def _close(self) -> None:
        top = self.stack.pop()
        value = _with_merged(top.value, top.merged) if isinstance(top.value, dict) else top.value
        self.line = value.line
        self._place(_Done(value, None, self.values - top.values_before, top.depth), top.anchor)

    def _alias(self, anchor: str) -> None:
        if anchor not in self.anchors:
            self._fail(f"the alias '*{anchor}' has no finished anchor", "Quote text that starts with '*'.")
        done = self.anchors[anchor]
        self._grow(done.size, done.depth)
        self._place(done, None)

    def _place(self, done: _Done, anchor: str | None) -> None:
        if anchor and done.value is not _MERGE:
            self.anchors[anchor] = done
        if not self.stack:
            self._add_document(done.value)
            return
        top = self.stack[-1]
        top.depth = max(top.depth, done.depth + 1)
        if isinstance(top.value, list):
            top.value.append(done.value)
            _locate(top.value, len(top.value) - 1, self.line, done.text)
        elif top.key is _NO_KEY:
            self._start_entry(top, done.value)
        else:
            key, top.key = top.key, _NO_KEY
            if key is _MERGE:
                top.merged = (top.merged or []) + self._merge_sources(done.value)
            else:
                top.value[key] = done.value
                _locate(top.value, key, top.key_line, done.text)

    def _add_document(self, value: Any) -> None:
        # A stray `---` makes an empty document, which loses nothing.
        if value is not None and self.documents:
            self._fail("holds a second YAML document", "Remove the '---', or use one file for each.")
        if value is not None:
            self.documents.append(value)

    def _start_entry(self, top: _Open, key: Any) -> None:
        if isinstance(key, list | dict):
            self._fail("a key must be a single value", "Quote text that starts with '[' or '{'.")
        if key in top.value:
            self._fail(f"duplicate key '{key}', first on line {top.value.lines[key]}", "Keep one of them.")
        top.key, top.key_line = key, self.line

    def _merge_sources(self, value: Any) -> list[LocatedDict]:
        sources = value if isinstance(value, list) else [value]
        if not all(isinstance(source, dict) for source in sources):
            self._fail("'<<' needs a mapping or a list of mappings")
        return sources[::-1]


def _locate(container: LocatedDict | LocatedList, key: Any, line: int, text: str | None) -> None:
    container.lines[key] = line
    if text is None:
        container.texts.pop(key, None)
    else:
        container.texts[key] = text


def _with_merged(own: LocatedDict, merged: list[LocatedDict] | None) -> LocatedDict:
    if not merged:
        return own
    result = LocatedDict(own.line)
    for source in (*merged, own):
        for key, value in source.items():
            result[key] = value
            _locate(result, key, source.lines[key], source.texts.get(key))
    return result
