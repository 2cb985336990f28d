"""Tell the forms apart, and hand each to its reader."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ... import files
from ...errors import InputError, Problem
from ..outputs import check_runtime
from ..selection import Selection
from .block_yaml import BlockReader, Unsure
from .kernel_library import is_kernel_library, read_kernels
from .lists import read_comma_list, read_dtype_table, read_flat_list
from .models import EXPORT_AGAIN, FOR_EXECUTORCH, is_model, read_model
from .reading import ENTRY_KEYS, Input, Reading
from .selective_yaml import METADATA_KEYS, SELECTION_KEYS, read_metadata, read_selective

_FIRST_LINE = re.compile(r"^[^\S\n]*([^#\s][^#\n]*)", re.MULTILINE)
_STRUCTURED = re.compile(r"""^(?:[\[{%?&!]|-)|:(?:\s|$)|["']:""")
_IN_NAME = re.compile(r"[\w.]")


def read_selection(path: str | os.PathLike[str], runtime: str = "libtorch") -> Selection:
    """A file of any form. Raises `InputError` with all of its problems."""
    (found,) = read_inputs([files.InputFile(Path(path), files.show(path))], runtime)
    return _sound(found)


def parse_selection(text: str, name: str = "<text>", runtime: str = "libtorch") -> Selection:
    """The same for text that is in no file."""
    check_runtime(runtime)
    return _sound(_read_text(text, Reading(name, name, runtime), BlockReader()))


def read_inputs(paths: Iterable[files.InputFile], runtime: str = "libtorch") -> list[Input]:
    """Many files. A bad one does not raise, but has `problems`, so that all can be reported together."""
    check_runtime(runtime)
    blocks = BlockReader()
    return [_read_file(each, runtime, blocks) for each in paths]


def _sound(found: Input) -> Selection:
    if found.problems:
        raise InputError(*found.problems)
    return found.selection


def _read_file(source: files.InputFile, runtime: str, blocks: BlockReader) -> Input:
    reading = Reading(files.show(source.path), source.label, runtime)
    try:
        if is_model(head := _head(source.path)):
            return read_model(source.path, head, reading)
        found = _read_text(files.read_text(source.path), reading, blocks)
    except InputError as error:
        found = Input(source.label, "unknown", Selection(), reading.file, error.problems)
    if found.problems and not found.selection.operators and _is_broken_model(source.path):
        problem = Problem(
            "cannot be read as a model: it does not start as one", reading.file, fix=EXPORT_AGAIN
        )
        return replace(found, problems=(problem,))
    return found


def _is_broken_model(path: Path) -> bool:
    """Its faults as a text would only mislead. A Git LFS pointer has a message of its own."""
    if path.suffix not in (".pte", ".pt2", ".ptl") or not path.is_file() or not os.access(path, os.R_OK):
        return False
    return not is_model(head := _head(path)) and head != b"version "


def _head(path: Path) -> bytes:
    """Nothing if the file cannot be read: the text reader then says why."""
    try:
        if path.is_file():
            with open(path, "rb", buffering=0) as stream:
                return stream.read(8)
    except OSError:
        pass
    return b""


def _read_text(text: str, reading: Reading, blocks: BlockReader) -> Input:
    first = _FIRST_LINE.search(text)
    if first:
        _refuse_lookalikes(first[1], reading.file, text.count("\n", 0, first.start(1)) + 1)
    if first and not _STRUCTURED.search(first[1]):
        return reading.finish("comma list", read_comma_list(text, reading))
    is_json = re.match(r"\s*[\[{]", text) is not None
    # Lines and spellings cost most of the time, and matter only when something is wrong.
    exactly = functools.cache(lambda: _interpret(_parse(text, reading.file, is_json), reading))
    try:
        data = files.parse_json(text, reading.file, lines=False) if is_json else blocks.parse(text)
        quick = _interpret(data, Reading(reading.file, reading.label, reading.runtime))
    except (Unsure, InputError):
        return exactly()
    if quick.problems:
        return exactly()
    return replace(quick, line_of=lambda name: _only_line(text, name) or exactly().line_of(name))


def _only_line(text: str, name: str) -> int | None:
    """The line of a name that stands in one place. A warning should not cost a second, slow reading."""
    places, at = [], -1
    while (at := text.find(name, at + 1)) >= 0:
        is_part = _IN_NAME.match(text, at + len(name)) or (at and _IN_NAME.match(text, at - 1))
        if not is_part and not text.endswith(("name: ", "name: '", 'name": "'), 0, at):
            places.append(at)
    return text.count("\n", 0, places[0]) + 1 if len(places) == 1 else None


def _refuse_lookalikes(first_line: str, file: str, line: int) -> None:
    """These would pass for a comma list of bad names."""
    if first_line.startswith(("//", "/*", "```")):
        message = f"'{first_line[:3].strip()}' is no part of YAML, JSON or a list of operators"
        raise InputError(Problem(message, file, line, "Remove it. A comment starts with '#'."))
    if re.match(r"version \S+git-lfs", first_line):
        raise InputError(
            Problem("is a Git LFS pointer, not the file itself", file, fix="Run `git lfs pull`.")
        )


def _parse(text: str, name: str, is_json: bool) -> Any:
    try:
        return files.parse_yaml(text, name)
    except InputError:
        if not is_json or name.endswith((".yaml", ".yml")):
            raise
    return files.parse_json(text, name)


def _interpret(data: Any, reading: Reading) -> Input:
    if is_kernel_library(data):
        keys = read_kernels(data, reading)
        if reading.runtime == "libtorch":
            reading.notes.append(FOR_EXECUTORCH)
        return reading.finish("kernel library", reading.roots(keys, et_kernel_metadata=keys))
    if isinstance(data, list):
        return reading.finish("flat list", read_flat_list(data, reading))
    if isinstance(data, str):
        return reading.finish("comma list", read_comma_list(data, reading))
    if not isinstance(data, dict):
        fault = "is empty" if data is None else "is no kind of selection"
        raise InputError(
            Problem(fault, reading.file, fix="List operators in it, or write `operators: {}` for none.")
        )
    if any(key in data for key in METADATA_KEYS[:2]):
        return reading.finish("model metadata", read_metadata(data, reading))
    if any(key in data for key in SELECTION_KEYS) or not any(re.search("[:.]", str(key)) for key in data):
        return reading.finish("selective YAML", read_selective(data, reading))
    if any(isinstance(body, dict) and body.keys() & ENTRY_KEYS for body in data.values()):
        fix = "Put them below the key `operators`."
        raise InputError(
            Problem("has operators' entries at its top level", reading.file, files.line_of(data), fix)
        )
    return reading.finish("operator dtypes", read_dtype_table(data, reading))
