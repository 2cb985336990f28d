"""An explanation as lines for the console."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from typing import Any

from ..wording import count, listing
from .explanation import Explanation, Need, RunAnswer
from .operator_index import COMPILED
from .phrases import Line, calls, origin_lines


def explanation_lines(explanation: Explanation, most: int | None = None) -> Iterator[Line]:
    """Word an explanation, with at most `most` origins of each kind."""
    runs = explanation.runs
    if explanation.kind == "sweep":
        yield from _sweep(explanation, most)
    elif explanation.found:
        yield from _run(runs[0], most)
    else:
        yield f"nothing in {runs[0].name} needs {explanation.query}", "bold"
        yield from ((f"note: {note}", "yellow") for note in runs[0].notes)
    if explanation.nearest:
        yield f"Did you mean {listing(explanation.nearest)}?", ""


def _sweep(explanation: Explanation, most: int | None) -> Iterator[Line]:
    runs = explanation.runs
    needing = sum(answer.needed for answer in runs)
    yield f"{explanation.query} is needed by {needing:,} of {count(len(runs), 'job')}", "bold"
    # Jobs with the same answer share it.
    groups: dict[tuple[Line, ...], list[str]] = {}
    for answer in runs:
        if answer.operators or answer.selects_all:
            groups.setdefault(tuple(_run(answer, most)), []).append(answer.name)
    for lines, names in groups.items():
        yield "", ""
        yield f"{listing(names, most or len(names))}:", "cyan"
        yield from ((textwrap.indent(text, "  "), style) for text, style in lines)
    others = [answer for answer in runs if not answer.operators and not answer.selects_all]
    if others and groups:
        yield "", ""
    if without := [answer.name for answer in others if answer.searched]:
        yield f"not needed by {listing(without, most or len(without))}", ""
    for answer in others:
        if answer.notes:
            heading = "note on" if answer.searched else "unknown for"
            yield f"{heading} {answer.name}: {'; '.join(answer.notes)}", "yellow"


def _run(answer: RunAnswer, most: int | None) -> Iterator[Line]:
    for number, need in enumerate(answer.operators):
        if number:
            yield "", ""
        yield f"{need.name}: {_headline(need)}", "bold"
        yield from ((f"  {text}", "") for text in _reasons(need, most))
    if answer.selects_all:
        yield "the selection includes every operator, whether anything names it or not", "yellow"
    yield from ((f"note: {note}", "yellow") for note in answer.notes)


def _headline(need: Need) -> str:
    if not need.needed:
        return "on the save list only; nothing calls or selects it"
    if need.backend and not need.origins:
        return "the dispatcher asks the device for it"
    if need.exported_at and not need.origins:
        return "the exported program calls it"
    if list(need.origins) == ["graph"]:
        return "only the compiled graphs hold it"
    role = "a root operator" if need.root else "needed inside other operators"
    if not need.calls:
        return role
    return f"{role}; {calls(need.calls, need.dtypes, need.modes)}"


def _reasons(need: Need, most: int | None) -> Iterator[str]:
    for kind, names in need.origins.items():
        described = [_with_targets(name, need) for name in names] if kind == "patch" else names
        lines = origin_lines(kind, described)
        yield from lines[:most]
        if most is not None and len(lines) > most:
            yield f"and {len(lines) - most:,} more: --all lists them"
    for frame in need.exported_at[:most]:
        yield f"exported from {frame['file']}:{frame['line']}: {frame['source']}"
    if most is not None and len(need.exported_at) > most:
        yield f"and {len(need.exported_at) - most:,} more: --all lists them"
    if need.inside:
        yield f"runs inside {listing(need.inside, most or len(need.inside))}"
    if need.saved_by:
        yield f"saved for checkpointing by {listing(need.saved_by)}"
    if need.selection_flags is not None:
        family = f", through {need.family}" if need.family else ""
        yield f"in the selection{family}: {', '.join(need.selection_flags) or 'no flag set'}"
    if need.inductor:
        yield _inductor_line(need.inductor["status"], need.inductor["places"], need.inductor["advice"])
    if need.backend:
        yield from _backend_lines(need.backend, most)


def _backend_lines(backend: dict[str, Any], most: int | None) -> Iterator[str]:
    if backend["has"]:
        yield f"{backend['name']} has this kernel"
    for kernel in backend["missing"]:
        yield f"{backend['name']} lacks {kernel['schema']}"
        yield f"  {calls(kernel['calls'], kernel['dtypes'], kernel['modes'])}"
        for patch in kernel["patches"]:
            yield f"  called by the patch {patch}"
        places = [f"  at {place['file']}:{place['line']}: {place['source']}" for place in kernel["places"]]
        yield from places[:most]
        if most is not None and len(places) > most:
            yield f"  and {len(places) - most:,} more: --all lists them"
        yield f"  {kernel['advice']}"


def _inductor_line(status: str, places: list[str], advice: str) -> str:
    text = f"Inductor: {status.replace('_', ' ')}"
    if places:
        text += f", at {listing(places)}"
    if status not in COMPILED:
        text += f". {advice}"
    return text


def _with_targets(patch: str, need: Need) -> str:
    targets = [
        f"{entry['target']} ({entry['manifest']})" for entry in need.patches if entry["patch"] == patch
    ]
    return f"{patch}, on {listing(targets, 3)}" if targets else patch
