"""Wording that the pages, `diff` and `why` share."""

from __future__ import annotations

import re
from collections.abc import Iterable

from .folders import Run
from .formats import Frame

Line = tuple[str, str]
"""Text for the console, and its style."""

PLAN_NAMES = {
    "none": "no checkpointing",
    "full": "full checkpointing",
    "list": "your save list",
    "proposal": "proposed list",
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
    """`1.2 MFLOP`."""
    for prefix in ("", "k", "M", "G", "T"):
        if abs(number) < 1000:
            return f"{number:.{1 if prefix else 0}f} {prefix}FLOP"
        number /= 1000
    return f"{number:.1f} PFLOP"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.1f} min"


def place(file: str | None, line: int | None) -> str:
    return f"{file}:{line}" if file and line else file or "an unknown place"


def frame_place(frame: Frame) -> str:
    where = place(frame["file"], frame["line"])
    return f"{where} in {frame['function']}" if frame["function"] else where


def reading_order(name: str) -> tuple[str, str, str]:
    """`aten::_softmax` sorts beside `aten::softmax`, and not before `aten::abs`."""
    namespace, _, rest = name.partition("::")
    return namespace, rest.lstrip("_"), name


def origin_lines(kind: str, names: list[str]) -> list[str]:
    """`called in blocks.{0,1}.norm`, and so on."""
    verb = _ORIGIN_VERBS.get(kind, kind)
    return [f"{verb} {name}" for name in (fold_modules(names) if kind == "module" else names)]


def fold_modules(paths: Iterable[str]) -> list[str]:
    """`blocks.{0-2,5}.norm` for the paths that differ only in their first index."""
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
    """Why a run has nothing from a stage."""
    record = run.record["stages"].get(stage)
    if record is None:
        return f"{stage} did not run"
    if record["status"] in ("built", "cached"):
        return f"the files of {stage} are missing"
    return f"{stage} failed" if record["status"] == "failed" else f"{stage} was skipped"
