"""The one YAML reader: PyYAML's values, but with lines, limits, and an error for a duplicate key.

The document is built from libyaml's events. Its own composer has no limit on nesting, and overflows the
C stack; and PyYAML's constructor takes several times as long as this.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from ..errors import InputError, Problem
from . import limits
from .filesystem import show
from .locations import LocatedDict, LocatedList
from .text import read_text

if TYPE_CHECKING or yaml.__with_libyaml__:
    from yaml import CSafeLoader as SafeLoader
else:
    from yaml import SafeLoader

# One of PyYAML's events. Its type stubs leave most of their attributes untyped, or optional.
_Event = Any

_TAG = "tag:yaml.org,2002:"
_TEXT_KINDS = ("str", "value", "merge")
_TYPED_KINDS = ("null", "bool", "int", "float", "timestamp", "binary")
_CONTAINER_TAGS = (None, "!", _TAG + "map", _TAG + "seq")
EXPONENT = re.compile(r"[-+]?[0-9][0-9_]*(\.[0-9_]*)?[eE][-+]?[0-9]+")
_NO_BREAK_SPACE = re.compile(r"(^|[:-]) *\xa0")
_TOO_DEEP = f"is nested deeper than the limit of {limits.NESTING} levels"
_TOO_LARGE = f"holds more than the limit of {limits.VALUES:,} values, with aliases expanded"


def read_yaml(path: Path) -> Any:
    """Read a YAML file, as `parse_yaml` reads text."""
    return parse_yaml(read_text(path), show(path))


def parse_yaml(text: str, name: str, *, exponents: bool = False) -> Any:
    """Parse one document into `LocatedDict`, `LocatedList` and scalars, or `None` if there is none.

    With `exponents`, `1e-3` is a number, as in Hydra's configs. To PyYAML it is text.
    """
    try:
        return _YamlComposer(text, name, exponents).document()
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax_problem(error, text, name)) from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise InputError(Problem(f"is not valid YAML: {str(error).splitlines()[0]}", name)) from None


def _syntax_problem(error: yaml.MarkedYAMLError, text: str, name: str) -> Problem:
    lines = text.split("\n")
    line = len(lines)
    if error.problem_mark:
        line = min(line, error.problem_mark.line + 1)
    if "nesting depth" in str(error.problem):  # libyaml scans ahead, and may meet its own limit first.
        return Problem(_TOO_DEEP, name, line)
    message = f"is not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        message += f" ({error.context} from line {error.context_mark.line + 1})"
    return Problem(message, name, line, _syntax_fix(lines, line))


def _syntax_fix(lines: list[str], line: int) -> str | None:
    if re.match(r" *\t", lines[line - 1]):
        return "Indent with spaces, not tabs."
    for number, earlier in enumerate(lines[:line], 1):
        if _NO_BREAK_SPACE.search(earlier):
            return f"Replace the no-break space on line {number} by a plain one."
    if lines[line - 1].startswith("```"):
        return "Remove the Markdown fence around the text."
    if not "".join(lines[line:]).strip():
        return "Is the file cut short, or a quote or bracket left open?"
    return None


@dataclass(slots=True)
class _YamlNode:
    value: object
    spelling: str | None = None
    """The text of a scalar that was read as something else."""
    size: int = 1
    """How many values it counts as, with its aliases expanded."""
    height: int = 0
    """How many levels of containers it has."""
    is_merge_key: bool = False


class _YamlComposer:
    """Builds the values of one text. Each `depth` is the number of containers around the node."""

    def __init__(self, text: str, name: str, exponents: bool) -> None:
        self.name = name
        self.exponents = exponents
        self.loader = SafeLoader(text)
        self.resolve: Callable[..., str] = self.loader.resolve
        self.next_event: Callable[[], _Event] = self.loader.get_event
        self.anchors: dict[str, _YamlNode] = {}
        self.plain_scalars: dict[str, _YamlNode] = {}
        self.size = 0

    def document(self) -> object:
        found = None
        while (event := self.next_event()) is not None:
            if not isinstance(event, yaml.NodeEvent):
                continue
            value = self._node(event, 0).value
            # A stray `---` makes an empty document, which loses nothing.
            if value is None:
                continue
            if found is not None:
                fix = "Remove the '---', or use one file for each."
                self._fail(event, "holds a second YAML document", fix)
            found = value
        return found

    def _fail(self, event: _Event, message: str, fix: str | None = None) -> NoReturn:
        raise InputError(Problem(message, self.name, event.start_mark.line + 1, fix))

    def _node(self, event: _Event, depth: int) -> _YamlNode:
        kind = type(event)
        if kind is ScalarEvent:
            if event.style or event.tag:
                node = self._scalar(event)
            elif event.value in self.plain_scalars:
                # Most keys and flags repeat, and finding the type of a scalar is the slowest step.
                node = self.plain_scalars[event.value]
            else:
                node = self.plain_scalars[event.value] = self._scalar(event)
            self.size += node.size
        elif kind is AliasEvent:
            node = self._alias(event, depth)
            self.size += node.size
        else:
            node = self._container(event, depth)
        if self.size > limits.VALUES:
            self._fail(event, _TOO_LARGE)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _scalar(self, event: _Event) -> _YamlNode:
        text = event.value
        size = 1 + len(text) // 100
        if ":\xa0" in text and not event.style:
            fix = "Replace it by a plain space, or quote the text."
            self._fail(event, "a no-break space follows a colon", fix)
        tag = self._scalar_tag(event)
        kind = tag.removeprefix(_TAG)
        if kind in _TEXT_KINDS:
            return _YamlNode(text, size=size, is_merge_key=kind == "merge")
        if kind not in _TYPED_KINDS:
            fix = "Write plain values, or quote this one."
            self._fail(event, f"the YAML tag '{tag}' is not supported", fix)
        try:
            value = self.loader.yaml_constructors[tag](self.loader, yaml.ScalarNode(tag, text))
        except (ValueError, LookupError, AttributeError, OverflowError):
            self._fail(event, f"'{text[:40]}' is no valid {kind}", "Quote it, if it is meant as text.")
        if value is None:
            return _YamlNode(None, size=size)
        return _YamlNode(value, text, size)

    def _scalar_tag(self, event: _Event) -> str:
        if event.tag not in (None, "!"):
            return str(event.tag)
        if self.exponents and event.implicit[0] and EXPONENT.fullmatch(event.value):
            return _TAG + "float"
        return self.resolve(yaml.ScalarNode, event.value, event.implicit)

    def _alias(self, event: _Event, depth: int) -> _YamlNode:
        if event.anchor not in self.anchors:
            message = f"the alias '*{event.anchor}' has no finished anchor"
            self._fail(event, message, "Quote text that starts with '*'.")
        node = self.anchors[event.anchor]
        if depth + node.height > limits.NESTING:
            self._fail(event, _TOO_DEEP)
        return node

    def _container(self, start: _Event, depth: int) -> _YamlNode:
        if start.tag not in _CONTAINER_TAGS:
            fix = "Write plain lists and mappings."
            self._fail(start, f"the YAML tag '{start.tag}' is not supported", fix)
        if depth >= limits.NESTING:
            self._fail(start, _TOO_DEEP)
        size_before = self.size
        self.size += 1
        line = start.start_mark.line + 1
        value: LocatedDict | LocatedList
        if type(start) is MappingStartEvent:
            value, height = self._mapping(line, depth + 1)
        else:
            value, height = self._sequence(line, depth + 1)
        return _YamlNode(value, None, self.size - size_before, height + 1)

    def _sequence(self, line: int, depth: int) -> tuple[LocatedList, int]:
        """Read a list to its end, and return it with the height of its highest item."""
        items = LocatedList(line)
        height = 0
        while type(event := self.next_event()) is not SequenceEndEvent:
            node = self._node(event, depth)
            items.lines[len(items)] = event.start_mark.line + 1
            if node.spelling is not None:
                items.texts[len(items)] = node.spelling
            if node.height > height:
                height = node.height
            items.append(node.value)
        return items, height

    def _mapping(self, line: int, depth: int) -> tuple[LocatedDict, int]:
        """Read a mapping to its end, and return it with the height of its highest value."""
        mapping = LocatedDict(line)
        merged: list[LocatedDict] = []
        height = 0
        while type(key_event := self.next_event()) is not MappingEndEvent:
            key_node = self._node(key_event, depth)
            key = key_node.value
            if key_node.height:
                fix = "Quote text that starts with '[' or '{'."
                self._fail(key_event, "a key must be a single value", fix)
            if key in mapping and not key_node.is_merge_key:
                message = f"duplicate key '{key}', first on line {mapping.lines[key]}"
                self._fail(key_event, message, "Keep one of them.")
            event = self.next_event()
            node = self._node(event, depth)
            if node.height > height:
                height = node.height
            if key_node.is_merge_key:
                merged += self._merge_sources(event, node.value)
                continue
            mapping[key] = node.value
            mapping.lines[key] = key_event.start_mark.line + 1
            if node.spelling is not None:
                mapping.texts[key] = node.spelling
        if merged:
            mapping = _overlaid(line, [*merged, mapping])
        return mapping, height

    def _merge_sources(self, event: _Event, value: object) -> list[LocatedDict]:
        """Return the mappings that follow a `<<`, with the one that takes precedence last."""
        if isinstance(value, LocatedDict):
            return [value]
        if isinstance(value, list) and all(isinstance(source, LocatedDict) for source in value):
            return value[::-1]
        self._fail(event, "'<<' needs a mapping or a list of mappings")


def _overlaid(line: int, sources: list[LocatedDict]) -> LocatedDict:
    result = LocatedDict(line)
    for source in sources:
        result.update(source)
        result.lines.update(source.lines)
        for key in source:
            result.texts.pop(key, None)
        result.texts.update(source.texts)
    return result
