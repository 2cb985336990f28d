"""One input while it is read: its problems, and the checks on values that every form shares."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ...errors import InputError, Problem, suggest
from ...files import line_of, text_of
from ..executorch import for_executorch
from ..names import is_well_formed, spelling_fix
from ..selection import Entry, Selection

Check = Callable[[str], tuple[str, str] | None]
"""Gives what is wrong with a value, and the fix."""

FLAGS = ("is_root_operator", "is_used_for_training", "include_all_overloads")
ENTRY_KEYS = (*FLAGS, "debug_info", "name")

_MOST_PROBLEMS = 100


@dataclass(frozen=True)
class Input:
    """One input of a merge."""

    label: str
    """Its name in output files."""
    form: str
    selection: Selection
    file: str | None = None
    """Its name in messages."""
    problems: tuple[Problem, ...] = ()
    """If there are any, `selection` holds only what could be read."""
    notes: tuple[str, ...] = ()
    """What a user should know about using this input for this runtime."""
    line_of: Callable[[str], int | None] = field(default=lambda name: None, compare=False, repr=False)
    """The line that names an operator."""


class Reading:
    def __init__(self, file: str, label: str, runtime: str) -> None:
        self.file, self.label, self.runtime = file, label, runtime
        self.inputs = frozenset([label])
        self.problems: list[Problem] = []
        self.notes: list[str] = []
        self.lines: dict[str, int | None] = {}

    def finish(self, form: str, selection: Selection) -> Input:
        if self.runtime == "executorch":
            selection = for_executorch(selection, self.label)
        if not selection.operators and replace(selection, debug_info=frozenset()) == Selection():
            self.notes.append("selects nothing. Is it cut short?")
        problems = tuple(dict.fromkeys(self.problems))
        return Input(self.label, form, selection, self.file, problems, tuple(self.notes), self.lines.get)

    def complain(self, line: int | None, message: str, fix: str | None = None) -> None:
        self.problems.append(Problem(message, self.file, line, fix))
        if len(self.problems) == _MOST_PROBLEMS:
            raise InputError(*self.problems, Problem("has too many problems to be read further", self.file))

    def roots(self, names: Iterable[str], *, exact: bool = True, **more: Any) -> Selection:
        """Operators that a model calls, from a form that knows nothing of libtorch's kernel dtypes."""
        libtorch = self.runtime == "libtorch"
        entry = Entry(True, False, libtorch and not exact, inputs=self.inputs)
        operators = dict.fromkeys(names, entry)
        return Selection(
            operators=operators, include_all_non_op_selectives=libtorch and bool(operators), **more
        )

    def is_name(self, name: object, line: int | None = None) -> bool:
        """Whether this is an operator's name. If not, that is a problem."""
        if isinstance(name, str) and is_well_formed(name):
            self.lines.setdefault(name, line)
            return True
        fix = "Indent it below its operator." if name in ENTRY_KEYS else spelling_fix(str(name)[:600])
        self.complain(line, f"{describe(name)} is not an operator's name in a selection", fix)
        return False

    def names(self, table: Mapping[Any, Any]) -> Collection[str]:
        """The keys that are operators' names."""
        # Data without lines comes from the fast reader, where this loop is most of the work.
        if line_of(table) is None and all(map(is_well_formed, table)):
            return table
        return [name for name in table if self.is_name(name, line_of(table, name))]

    def listed(self, table: Mapping[Any, Any], key: str) -> list[str]:
        """A list of operators' names, or a mapping from each to how often it is called."""
        if isinstance(table.get(key), dict):
            return list(self.names(table[key]))
        return [name.strip() for name, line in self.items(table, key) if self.is_name(name.strip(), line)]

    def known_keys(self, table: Mapping[Any, Any], keys: Collection[str]) -> None:
        for key in table:
            if key not in keys:
                self.complain(
                    line_of(table, key), f"unknown key {describe(key)}", suggest(str(key)[:100], keys)
                )

    def flag(self, table: Mapping[Any, Any], key: str, default: bool) -> bool:
        value = table.get(key, default)
        if isinstance(value, bool):
            return value
        message = f"{key}: expected true or false, not {describe(text_of(table, key))}"
        self.complain(line_of(table, key), message, "Write true or false, without quotes.")
        return default

    def mapping(self, table: Mapping[Any, Any], key: str) -> Mapping[Any, Any]:
        value = table.get(key)
        if isinstance(value, dict):
            return value
        if value not in (None, []):
            message = f"{key}: expected keys and values, not {describe(value)}"
            self.complain(line_of(table, key), message, "Write `name: value` on each line below it.")
        return {}

    def items(self, table: Mapping[Any, Any], key: Any) -> list[tuple[str, int | None]]:
        """A list's items as spelt, with their lines. One value is a list of one, and a null is nothing."""
        value = table.get(key)
        places: list[tuple[Any, Any]] = [] if value is None or value == {} else [(table, key)]
        if isinstance(value, list):
            places = [(value, index) for index in range(len(value))]
        found = []
        for container, index in places:
            text, line = text_of(container, index), line_of(container, index)
            if isinstance(text, str):
                found.append((text, line))
            elif text is not None:
                is_entry = isinstance(text, dict) and any(map(is_well_formed, text))
                fix = "Give entries below `operators`, without dashes." if is_entry else "Put it in quotes."
                self.complain(line, f"{key}: expected text, not {describe(text)}", fix)
        return found

    def texts(self, table: Mapping[Any, Any], key: Any, check: Check | None = None) -> frozenset[str]:
        """The items that pass `check`."""
        value = table.get(key)
        if type(value) is list and all(type(each) is str and not (check and check(each)) for each in value):
            return frozenset(value)
        good = []
        for spelt, line in self.items(table, key):
            text = spelt.strip() if check else spelt
            if check and (fault := check(text)):
                self.complain(line, f"{key}: {describe(text)} {fault[0]}", fault[1])
            else:
                good.append(text)
        return frozenset(good)


def describe(value: object) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return "an empty value" if value is None else repr(str(value)[:100])
