"""Read selections of any form, for a runtime that is given by name."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from .. import files
from ..errors import InputError
from ..formats.runtime import DEFAULT_RUNTIME
from .inputs import SelectionInput
from .readers import parse_input, read_input
from .runtimes import get_runtime
from .selection import Selection


def read_selection(path: str | os.PathLike[str], runtime: str = DEFAULT_RUNTIME) -> Selection:
    """Read a file of any form, or raise `InputError` with all of its problems."""
    file = files.InputFile(Path(path), files.show(path))
    return _selection_of(read_input(file, get_runtime(runtime)))


def parse_selection(text: str, name: str = "<text>", runtime: str = DEFAULT_RUNTIME) -> Selection:
    """Read text that is in no file, or raise `InputError` with all of its problems."""
    return _selection_of(parse_input(text, name, get_runtime(runtime)))


def read_inputs(paths: Iterable[files.InputFile], runtime: str = DEFAULT_RUNTIME) -> list[SelectionInput]:
    """Read many files. A bad one does not raise, but has `problems`, so that all can be reported together."""
    target_runtime = get_runtime(runtime)
    return [read_input(file, target_runtime) for file in paths]


def _selection_of(source: SelectionInput) -> Selection:
    if source.problems:
        raise InputError(*source.problems)
    return source.selection
