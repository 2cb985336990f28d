"""Operator lists: in a configuration, and in text, YAML and JSON files."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import files
from ..errors import InputError, Problem

_SUFFIXES = (".txt", ".yaml", ".yml", ".json", ".csv", ".tsv", ".lst")
_SECTIONS = ("ops", "save_ops", "operators", "root_operators")
_NAME_KEYS = ("name", "op", "func")
# A repr or a schema holds commas and spaces of its own; a schema runs to the end of its line.
_ITEM = re.compile(r"<Edge.*|<?\w*OpOverload\w*\([^)]*\)>?|[\w:.]+ ?\(.*->.*|[^\s,;]+")
# The bracket of a list, and not of a pattern such as `[bs]mm`.
_OPENING = re.compile(r"^\[(?![\w!-]+\][\w*?])")
_QUOTES = "\"'`“”‘’"


@dataclass(frozen=True)
class Entry:
    """One name as it was written, and where."""

    text: str
    key: str = ""
    """The config key that lists it, or its file."""
    file: str | None = None
    line: int | None = None

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.file else self.key

    def problem(self, message: str, fix: str | None = None) -> Problem:
        prefix = f"{self.key}: " if self.key and not self.file else ""
        return Problem(prefix + message, self.file, self.line, fix)


@dataclass
class Listing:
    """Entries, with what went wrong in reading them: bad files are reported together with bad names."""

    entries: list[Entry] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_listing(items: Iterable[str], project: files.Project, *, key: str = "") -> Listing:
    """A configured list, where each item is a name, or a file, folder or glob of names."""
    listing = Listing()
    for item in items:
        if not _is_path(item, project):
            listing.entries += [Entry(text, key) for text in _split(item) or [item]]
            continue
        try:
            found = project.expand([item], key=key or "operator list")
        except InputError as error:
            listing.problems += error.problems
            continue
        for each in found:
            _add_file(listing, each, key)
    return listing


def _is_path(item: str, project: files.Project) -> bool:
    if "/" in item or item.startswith(files.BUILTIN) or item.lower().endswith(_SUFFIXES):
        return True
    return "::" not in item and files.is_file(project.resolve(item))


def _add_file(listing: Listing, file: files.InputFile, key: str) -> None:
    try:
        entries = read_list(file.path, label=file.label, key=key)
    except InputError as error:
        listing.problems += error.problems
        return
    listing.entries += entries
    # No error, since an empty missing_ops.txt is good news.
    if not entries:
        listing.warnings.append(f"{file.label}: is empty: it lists no operators")


def read_list(path: Path, *, label: str | None = None, key: str = "") -> list[Entry]:
    """The names in one file. Of a file with both `ops` and `save_ops`, `key` picks one."""
    label = label or files.show(path)
    suffix = path.suffix.lower()
    if suffix in (".json", ".yaml", ".yml"):
        data = files.read_json(path) if suffix == ".json" else files.read_yaml(path)
        if data is None:
            raise InputError(Problem("is empty", label, fix="Write [] for a list of no operators."))
        found = _from_document(data, label, key.rpartition(".")[2])
    else:
        found = _from_text(files.read_text(path))
    return [Entry(text, key, label, line) for text, line in found]


def _from_text(text: str) -> Iterator[tuple[str, int | None]]:
    for number, line in enumerate(text.split("\n"), start=1):
        content = re.sub(r"^\s*-\s+", "", re.split("#|//", line)[0])
        yield from ((item, number) for item in _split(content))


def _split(text: str) -> list[str]:
    """The names in a line, without the punctuation of the Python list that they were copied from."""
    text = _OPENING.sub("", text.replace("\u200b", "").strip()).rstrip(",;")
    if text.count("]") > text.count("["):
        text = text.removesuffix("]")
    items = (item.strip(_QUOTES + ",; ") for item in _ITEM.findall(text))
    return [item for item in items if item]


def _from_document(data: Any, label: str, wanted: str) -> Iterator[tuple[str, int | None]]:
    line = files.line_of(data) or 1
    if isinstance(data, dict) and (sections := [each for each in _SECTIONS if each in data]):
        if wanted not in sections and len(sections) > 1:
            raise InputError(Problem(f"holds both {sections[0]} and {sections[1]}", label, line, "Keep one."))
        section = wanted if wanted in sections else sections[0]
        if {section, wanted} == {"ops", "save_ops"}:
            raise InputError(Problem(f"holds {section}, but is listed under {wanted}", label, line))
        data, line = data[section], files.line_of(data, section) or line
    if isinstance(data, dict):
        if any(isinstance(value, dict) for value in data.values()):
            fix = "If it is a selection, list it under `selections`, which keeps its flags."
            raise InputError(Problem("is not a list of operators", label, line, fix))
        yield from ((str(name), files.line_of(data, name)) for name in data)
    elif isinstance(data, list):
        for index in range(len(data)):
            line = files.line_of(data, index) or line
            yield from ((text, line) for text in _names_in(files.text_of(data, index), label, line))
    elif data is not None:
        yield from ((text, line) for text in _names_in(data, label, line))


def _names_in(item: Any, label: str, line: int) -> list[str]:
    if isinstance(item, dict):
        item = next((item[key] for key in _NAME_KEYS if key in item), item)
    if isinstance(item, dict | list):
        fix = f"Write a name, or a mapping with one of the keys {', '.join(_NAME_KEYS)}."
        raise InputError(Problem("an item of the list is not an operator's name", label, line, fix))
    return [] if item is None else _split(str(item))
