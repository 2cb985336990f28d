"""Wording that the pages, `diff` and `why` share."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable

from ..formats.graph_breaks import GraphBreak
from ..formats.stack import StackFrame
from ..wording import count
from .folders import Run

Line = tuple[str, str]
"""Text for the console, and its style."""

PLAN_NAMES = {
    "none": "no checkpointing",
    "full": "full checkpointing",
    "list": "your save list",
    "own": "the model's own",
    "proposal": "proposed plan",
}

_ORIGIN_VERBS = {
    "patch": "called by the patch",
    "config": "declared in",
    "file": "listed in",
    "selection": "selected by",
    "module": "called in",
    "graph": "in the graphs of",
}
_INDEX = re.compile(r"(?<![^.])[0-9]{1,9}(?![^.])")


def flops(number: float) -> str:
    """Word an amount of work: `1.2 MFLOP`."""
    for prefix in ("", "k", "M", "G", "T"):
        if abs(number) < 1000:
            return f"{number:.{1 if prefix else 0}f} {prefix}FLOP"
        number /= 1000
    return f"{number:.1f} PFLOP"


def duration(seconds: float) -> str:
    """Word a time: `40 ms`, `1.5 s`, `3.0 min`."""
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min"


def calls(number: int, dtypes: list[str], modes: list[str] | None = None) -> str:
    """Word an operator's calls: `4 calls in training on float32`."""
    text = count(number, "call")
    if modes:
        text += f" in {' and '.join(modes)}"
    if dtypes:
        text += f" on {', '.join(dtypes)}"
    return text


def value_text(value: object) -> str:
    """Show a JSON value, and text without its quotes."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)


def place(file: str | None, line: int | None) -> str:
    """Word a place in a file, as far as it is known."""
    if file and line:
        return f"{file}:{line}"
    return file or "an unknown place"


def frame_place(frame: StackFrame | GraphBreak) -> str:
    """Word a place in the user's code, with its function."""
    where = place(frame.file, frame.line)
    if frame.function:
        return f"{where} in {frame.function}"
    return where


def reading_order(name: str) -> tuple[str, str, str]:
    """Give a sort key that puts `aten::_softmax` beside `aten::softmax`, and not before `aten::abs`."""
    namespace, _, rest = name.partition("::")
    return namespace, rest.lstrip("_"), name


def origin_lines(kind: str, names: list[str]) -> list[str]:
    """Word origins of one kind: `called in blocks.{0,1}.norm`, and so on."""
    verb = _ORIGIN_VERBS.get(kind, kind)
    if kind == "module":
        names = fold_modules(names)
    return [f"{verb} {name}" for name in names]


def fold_modules(paths: Iterable[str]) -> list[str]:
    """Write `blocks.{0-2,5}.norm` for the paths that differ only in their first index."""
    indices: dict[tuple[str, str | None], list[str]] = {}
    for path in paths:
        if match := _INDEX.search(path):
            indices.setdefault((path[: match.start()], path[match.end() :]), []).append(match[0])
        else:
            indices[path, None] = []
    return [
        before if after is None else f"{before}{_ranges(numbers)}{after}"
        for (before, after), numbers in indices.items()
    ]


def _ranges(numbers: list[str]) -> str:
    if len(numbers) == 1:
        return numbers[0]
    runs: list[list[str]] = []
    for number in sorted(numbers, key=int):
        if runs and int(number) == int(runs[-1][-1]) + 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    return "{" + ",".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ",".join(run) for run in runs) + "}"


def why_no_files(run: Run, stage: str) -> str:
    """Say why a run has nothing from a stage."""
    record = run.record.stages.get(stage)
    if record is None:
        return f"{stage} did not run"
    if record.succeeded:
        return f"the files of {stage} are missing"
    if record.status == "failed":
        return f"{stage} failed"
    return f"{stage} was skipped"
