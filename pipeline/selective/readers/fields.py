"""Take typed values out of a parsed file, and collect what is wrong with them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeGuard

from ...errors import InputError, Problem, suggest
from ...files import line_of, text_of
from ..names import is_well_formed, spelling_fix

ParsedMapping = Mapping[Any, object]
"""A mapping as a user wrote it. YAML's keys need not be text."""

TextCheck = Callable[[str], tuple[str, str] | None]
"""Gives what is wrong with a value, and the fix."""

ENTRY_KEYS = ("is_root_operator", "is_used_for_training", "include_all_overloads", "debug_info", "name")

_MOST_PROBLEMS = 100


class FieldReader:
    """Reads the fields of one file. A bad value becomes a problem, and the reading goes on."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.problems: list[Problem] = []
        self.lines: dict[str, int | None] = {}
        """The first line that names each operator."""

    def complain(self, line: int | None, message: str, fix: str | None = None) -> None:
        """Add a problem, and give up on a file that has too many."""
        self.problems.append(Problem(message, self.file, line, fix))
        if len(self.problems) == _MOST_PROBLEMS:
            raise InputError(*self.problems, Problem("has too many problems to be read further", self.file))

    def accept_name(self, name: object, line: int | None = None) -> bool:
        """Say whether this is an operator's name, and complain if it is not."""
        if _is_name(name):
            self.lines.setdefault(name, line)
            return True
        fix = "Indent it below its operator." if name in ENTRY_KEYS else spelling_fix(str(name)[:600])
        self.complain(line, f"{describe(name)} is not an operator's name in a selection", fix)
        return False

    def name_keys(self, table: ParsedMapping) -> list[str]:
        """Read the keys of a mapping as operators' names."""
        return [name for name in table if self.accept_name(name, line_of(table, name))]

    def names(self, table: ParsedMapping, key: str) -> list[str]:
        """Read a list of operators' names, or a mapping from each to how often it is called."""
        value = table.get(key)
        if isinstance(value, dict):
            return self.name_keys(value)
        items = [(text.strip(), line) for text, line in self._items(table, key)]
        return [name for name, line in items if self.accept_name(name, line)]

    def check_keys(self, table: ParsedMapping, known: Collection[str]) -> None:
        """Complain of each key that is not among the known ones."""
        for key in table:
            if key not in known:
                fix = suggest(str(key)[:100], known)
                self.complain(line_of(table, key), f"unknown key {describe(key)}", fix)

    def flag(self, table: ParsedMapping, key: str, default: bool) -> bool:
        """Read true or false."""
        value = table.get(key, default)
        if isinstance(value, bool):
            return value
        message = f"{key}: expected true or false, not {describe(text_of(table, key))}"
        self.complain(line_of(table, key), message, "Write true or false, without quotes.")
        return default

    def mapping(self, table: ParsedMapping, key: str) -> ParsedMapping:
        """Read a mapping. Null and `[]` are an empty one."""
        value = table.get(key)
        if isinstance(value, dict):
            return value
        if value not in (None, []):
            message = f"{key}: expected keys and values, not {describe(value)}"
            self.complain(line_of(table, key), message, "Write `name: value` on each line below it.")
        return {}

    def texts(self, table: ParsedMapping, key: object, check: TextCheck | None = None) -> frozenset[str]:
        """Read a list of texts. With `check`, they are stripped, and must pass it."""
        items = self._items(table, key)
        if check is None:
            return frozenset([text for text, _ in items])
        accepted = []
        for spelling, line in items:
            text = spelling.strip()
            if fault := check(text):
                message, fix = fault
                self.complain(line, f"{key}: {describe(text)} {message}", fix)
            else:
                accepted.append(text)
        return frozenset(accepted)

    def _items(self, table: ParsedMapping, key: object) -> list[tuple[str, int | None]]:
        """Return a list's items as spelt, with their lines. One value is a list of one, and null is none."""
        value = table.get(key)
        if value is None or value == {}:
            return []
        container: object = table
        places: Sequence[object] = [key]
        if isinstance(value, list):
            container, places = value, range(len(value))
        items = []
        for place in places:
            text, line = text_of(container, place), line_of(container, place)
            if isinstance(text, str):
                items.append((text, line))
            elif text is not None:
                fix = "Put it in quotes."
                if isinstance(text, dict) and any(map(_is_name, text)):
                    fix = "Give entries below `operators`, without dashes."
                self.complain(line, f"{key}: expected text, not {describe(text)}", fix)
        return items


def _is_name(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and is_well_formed(value)


def describe(value: object) -> str:
    """Name a value in a message."""
    if isinstance(value, dict):
        return "a mapping"
    if isinstance(value, list):
        return "a list"
    if value is None:
        return "an empty value"
    return repr(str(value)[:100])
