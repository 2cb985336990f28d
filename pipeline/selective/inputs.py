"""The inputs of a merge."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ..errors import Problem
from ..wording import listing
from .selection import Selection

InputForm = Literal[
    "selective YAML",
    "flat list",
    "comma list",
    "model metadata",
    "operator dtypes",
    "kernel library",
    "pte",
    "pt2",
    "ptl",
    "resolve_ops",
    "variant",
    "unknown",
]
"""What an input was read from, as `selection.json` stores it."""


@dataclass(frozen=True)
class SelectionInput:
    """One input of a merge."""

    label: str
    """Its name in output files."""
    form: InputForm
    selection: Selection
    file: str | None = None
    """Its name in messages."""
    problems: tuple[Problem, ...] = ()
    """If there are any, `selection` holds only what could be read."""
    notes: tuple[str, ...] = ()
    """What a user should know about using this input for this runtime."""
    line_of: Callable[[str], int | None] = field(default=lambda name: None, compare=False, repr=False)
    """Gives the line that names an operator."""


def with_inputs_as_debug_info(selection: Selection) -> Selection:
    """Name its inputs in each entry that has no `debug_info`, so that the YAML alone says who needs it."""
    operators = dict(selection.operators)
    for name, entry in operators.items():
        if not entry.debug_info:
            operators[name] = replace(entry, debug_info=entry.inputs)
    return replace(selection, operators=operators)


def input_warnings(inputs: Sequence[SelectionInput]) -> list[str]:
    """Give each distinct note once, with the inputs that have it, and name one that selects everything."""
    labels_by_note: dict[str, list[str]] = {}
    for source in inputs:
        for note in source.notes:
            labels_by_note.setdefault(note, []).append(source.label)
    warnings = [f"{listing(labels, 3)}: {note}" for note, labels in labels_by_note.items()]
    if unselective := [source.label for source in inputs if source.selection.include_all_operators]:
        warnings.append(
            f"{unselective[0]} selects every operator, so the build is not selective; "
            "operators.txt lists only those named"
        )
    return warnings
