"""Operator lists: in a configuration, and in text, YAML and JSON files."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .. import files
from ..errors import InputError, Problem
from .backend_layouts import KernelTerms, listed_kernels

_SUFFIXES = (".txt", ".yaml", ".yml", ".json", ".csv", ".tsv", ".lst")
_SECTIONS = ("ops", "save_ops", "operators", "root_operators")
_NAME_KEYS = ("name", "op", "func")
# A repr or a schema holds commas and spaces of its own; a schema runs to the end of its line.
_ITEM = re.compile(r"<Edge.*|<?\w*OpOverload\w*\([^)]*\)>?|[\w:.]+ ?\(.*->.*|[^\s,;]+")
# The bracket of a list, and not of a pattern such as `[bs]mm`.
_OPENING = re.compile(r"^\[(?![\w!-]+\][\w*?])")
_COMMENT = re.compile("#|//")
_BULLET = re.compile(r"^\s*-\s+")
_QUOTES = "\"'`“”‘’"

_Names = Iterator[tuple[str, int | None]]
"""Names, each with its line."""


@dataclass(frozen=True)
class ListEntry:
    """One name as it was written, and where."""

    text: str
    key: str = ""
    """The config key that lists it, or its file."""
    file: str | None = None
    line: int | None = None
    terms: KernelTerms | None = None
    """What a back end's list says beside the name."""

    @property
    def place(self) -> str:
        """Its file and line, or else its config key."""
        if self.file:
            return f"{self.file}:{self.line}"
        return self.key

    def problem(self, message: str, fix: str | None = None) -> Problem:
        """Make a problem that points at this entry."""
        if self.key and not self.file:
            message = f"{self.key}: {message}"
        return Problem(message, self.file, self.line, fix)


@dataclass
class Listing:
    """Entries, with what went wrong in reading them: bad files are reported together with bad names."""

    entries: list[ListEntry] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_listing(items: Iterable[str], project: files.Project, *, key: str = "") -> Listing:
    """Read a configured list, where each item is a name, or a file, folder or glob of names."""
    listing = Listing()
    for item in items:
        if not _is_path(item, project):
            # An item that holds no name stays, to be reported as a bad one.
            listing.entries += [ListEntry(text, key) for text in _split(item) or [item]]
            continue
        try:
            found = project.expand([item], key=key or "operator list")
        except InputError as error:
            listing.problems += error.problems
            continue
        for file in found:
            _add_file(listing, file, key)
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


def read_list(path: Path, *, label: str | None = None, key: str = "") -> list[ListEntry]:
    """Read the names in one file, whose suffix says whether it is JSON, YAML or text.

    Of a file with both `ops` and `save_ops`, `key` picks one.
    """
    label = label or files.show(path)
    suffix = path.suffix.lower()
    if suffix not in (".json", ".yaml", ".yml"):
        return [ListEntry(text, key, label, line) for text, line in _from_text(files.read_text(path))]
    data = files.read_json(path) if suffix == ".json" else files.read_yaml(path)
    if (kernels := listed_kernels(data, label)) is not None:
        return [ListEntry(text, key, label, line, terms) for text, line, terms in kernels]
    names = _from_document(data, label, wanted=key.rpartition(".")[2])
    return [ListEntry(text, key, label, line) for text, line in names]


def _from_text(text: str) -> _Names:
    for number, line in enumerate(text.split("\n"), start=1):
        content = _BULLET.sub("", _COMMENT.split(line)[0])
        for name in _split(content):
            yield name, number


def _split(text: str) -> list[str]:
    """Find the names in a line, without the punctuation of the Python list that they were copied from."""
    text = _OPENING.sub("", text.replace("\u200b", "").strip()).rstrip(",;")
    if text.count("]") > text.count("["):
        text = text.removesuffix("]")
    items = (item.strip(_QUOTES + ",; ") for item in _ITEM.findall(text))
    return [item for item in items if item]


def _from_document(data: object, label: str, wanted: str) -> _Names:
    if data is None:
        raise InputError(Problem("is empty", label, fix="Write [] for a list of no operators."))
    line = files.line_of(data) or 1
    if isinstance(data, dict) and (section := _choose_section(data, wanted, label, line)):
        line = files.line_of(data, section) or line
        data = data[section]
    if isinstance(data, dict):
        if any(isinstance(value, dict) for value in data.values()):
            fix = "If it is a selection, list it under `selections`, which keeps its flags."
            raise InputError(Problem("is not a list of operators", label, line, fix))
        for name in data:
            yield str(name), files.line_of(data, name)
    elif isinstance(data, list):
        for index in range(len(data)):
            line = files.line_of(data, index) or line
            yield from _from_item(files.text_of(data, index), label, line)
    else:
        yield from _from_item(data, label, line)


def _choose_section(keys: Container[str], wanted: str, label: str, line: int) -> str | None:
    """Find the key under which the list lies, if it lies under one."""
    sections = [section for section in _SECTIONS if section in keys]
    if not sections:
        return None
    if wanted in sections:
        return wanted
    if len(sections) > 1:
        raise InputError(Problem(f"holds both {sections[0]} and {sections[1]}", label, line, "Keep one."))
    if {sections[0], wanted} == {"ops", "save_ops"}:
        raise InputError(Problem(f"holds {sections[0]}, but is listed under {wanted}", label, line))
    return sections[0]


def _from_item(item: object, label: str, line: int) -> _Names:
    if isinstance(item, dict):
        for key in _NAME_KEYS:
            if key in item:
                item = item[key]
                break
    if isinstance(item, dict | list):
        fix = f"Write a name, or a mapping with one of the keys {', '.join(_NAME_KEYS)}."
        raise InputError(Problem("an item of the list is not an operator's name", label, line, fix))
    if item is not None:
        for name in _split(str(item)):
            yield name, line
