"""Tell the forms of selection apart, and hand each to its reader."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path

from ... import files
from ...errors import InputError, Problem
from ..inputs import SelectionInput
from ..runtime import Runtime
from ..selection import Selection
from .fields import ENTRY_KEYS, ParsedMapping
from .input_reader import InputReader
from .kernel_library import is_kernel_library, read_kernels
from .lists import read_comma_list, read_dtype_table, read_flat_list
from .models import EXPORT_AGAIN, is_model, read_model
from .selective_yaml import SELECTION_KEYS, read_metadata, read_selective

_FIRST_LINE = re.compile(r"^[^\S\n]*([^#\s][^#\n]*)", re.MULTILINE)
_STRUCTURED = re.compile(r"""^(?:[\[{%?&!]|-)|:(?:\s|$)|["']:""")
_BRACKETED = re.compile(r"\s*[\[{]")


def read_input(file: files.InputFile, runtime: Runtime) -> SelectionInput:
    """Read a file of any form. A bad one does not raise, but has `problems`."""
    reader = InputReader(files.show(file.path), file.label, runtime)
    head = _head(file.path)
    try:
        if is_model(head):
            return read_model(file.path, head, reader)
        source = _read_text(files.read_text(file.path), reader)
    except InputError as error:
        source = SelectionInput(file.label, "unknown", Selection(), reader.file, error.problems)
    if source.problems and not source.selection.operators and _is_broken_model(file.path, head):
        problem = Problem(
            "cannot be read as a model: it does not start as one", reader.file, fix=EXPORT_AGAIN
        )
        return replace(source, problems=(problem,))
    return source


def parse_input(text: str, name: str, runtime: Runtime) -> SelectionInput:
    """Read text that is in no file. Text that cannot be parsed at all raises `InputError`."""
    return _read_text(text, InputReader(name, name, runtime))


def _head(path: Path) -> bytes:
    """Return a file's first bytes, or none if it cannot be read: the text reader then says why."""
    try:
        if path.is_file():
            with open(path, "rb", buffering=0) as stream:
                return stream.read(8)
    except OSError:
        pass
    return b""


def _is_broken_model(path: Path, head: bytes) -> bool:
    """Its faults as a text would only mislead. A Git LFS pointer has a message of its own."""
    if path.suffix not in (".pte", ".pt2", ".ptl") or not path.is_file() or not os.access(path, os.R_OK):
        return False
    return not is_model(head) and head != b"version "


def _read_text(text: str, reader: InputReader) -> SelectionInput:
    if first_line := _FIRST_LINE.search(text):
        line = text.count("\n", 0, first_line.start(1)) + 1
        _refuse_lookalikes(first_line[1], reader.file, line)
        if not _STRUCTURED.search(first_line[1]):
            return reader.finish("comma list", read_comma_list(text, reader))
    return _read_data(_parse(text, reader.file), reader)


def _refuse_lookalikes(first_line: str, file: str, line: int) -> None:
    """These would pass for a comma list of bad names."""
    if first_line.startswith(("//", "/*", "```")):
        message = f"'{first_line[:3].strip()}' is no part of YAML, JSON or a list of operators"
        raise InputError(Problem(message, file, line, "Remove it. A comment starts with '#'."))
    if re.match(r"version \S+git-lfs", first_line):
        problem = Problem("is a Git LFS pointer, not the file itself", file, fix="Run `git lfs pull`.")
        raise InputError(problem)


def _parse(text: str, file: str) -> object:
    """Parse YAML, and with it JSON.

    Only text in brackets that libyaml refuses goes to the JSON reader. It may be valid JSON, under any file
    name: `json.dump` escapes a rare character as two surrogates, which YAML forbids.
    """
    try:
        return files.parse_yaml(text, file)
    except InputError as error:
        if not _BRACKETED.match(text):
            raise
        yaml_error = error
    try:
        return files.parse_json(text, file)
    except InputError:
        if file.endswith((".yaml", ".yml")):
            raise yaml_error from None
        raise


def _read_data(data: object, reader: InputReader) -> SelectionInput:
    if is_kernel_library(data):
        return reader.finish("kernel library", reader.select_kernels(read_kernels(data, reader)))
    if isinstance(data, list):
        return reader.finish("flat list", read_flat_list(data, reader))
    if isinstance(data, str):
        return reader.finish("comma list", read_comma_list(data, reader))
    if isinstance(data, dict):
        return _read_mapping(data, reader)
    fault = "is empty" if data is None else "is no kind of selection"
    fix = "List operators in it, or write `operators: {}` for none."
    raise InputError(Problem(fault, reader.file, fix=fix))


def _read_mapping(data: ParsedMapping, reader: InputReader) -> SelectionInput:
    if "root_operators" in data or "traced_operators" in data:
        return reader.finish("model metadata", read_metadata(data, reader))
    has_operators_as_keys = any(re.search("[:.]", str(key)) for key in data)
    if any(key in data for key in SELECTION_KEYS) or not has_operators_as_keys:
        return reader.finish("selective YAML", read_selective(data, reader))
    if any(isinstance(body, dict) and body.keys() & ENTRY_KEYS for body in data.values()):
        message = "has operators' entries at its top level"
        fix = "Put them below the key `operators`."
        raise InputError(Problem(message, reader.file, files.line_of(data), fix))
    return reader.finish("operator dtypes", read_dtype_table(data, reader))
