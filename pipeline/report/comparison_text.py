"""A comparison as lines for the console."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ..wording import byte_size, listing
from .changes import FactChanges
from .comparison import Comparison
from .phrases import PLAN_NAMES, Line, flops, origin_lines, value_text

_DIGESTS = ("inputs", "outputs")
_FIGURES = {
    "peak_bytes": ("peaks at", byte_size),
    "bytes_kept": ("keeps", byte_size),
    "flops_recomputed": ("recomputes", flops),
}
_LONGEST_LIST = 60


def comparison_lines(comparison: Comparison, most: int | None = None) -> Iterator[Line]:
    """Word a comparison, in at most `most` lines for each kind of change in each part."""
    for side, run in (("A", comparison.a), ("B", comparison.b)):
        yield f"{side}: {run['variant']}, run {run['id']}, {run['status']}, in {run['folder']}", ""
    for part, changes in comparison.parts.items():
        if changes:
            yield "", ""
            yield from _part(part, changes, most)
    quiet = {
        part.replace("_", " "): changes.note for part, changes in comparison.parts.items() if not changes
    }
    yield "", ""
    yield from ((f"{part}: {_quiet(note)}", "yellow") for part, note in quiet.items() if note)
    if same := [part for part, note in quiet.items() if not note]:
        yield f"no differences in {', '.join(same)}", ""


def _quiet(note: str) -> str:
    if note.startswith("not compared"):
        return note
    return f"no differences, but {note}"


def _part(part: str, changes: FactChanges, most: int | None) -> Iterator[Line]:
    kinds = {"added": changes.added, "removed": changes.removed, "changed": changes.changed}
    totals = ", ".join(f"{len(found):,} {kind}" for kind, found in kinds.items() if found)
    yield f"{part.replace('_', ' ')}: {totals}", "bold"
    if changes.note:
        yield f"  {changes.note}", "yellow"
    for (kind, found), sign, style in zip(kinds.items(), "+-~", ("green", "red", ""), strict=True):
        shown = list(found.items())[:most]
        for name, value in shown:
            yield f"  {sign} {_line(part, kind, name, value)}", style
        if len(found) > len(shown):
            yield f"  {sign} and {len(found) - len(shown):,} more: --all lists them", style


def _line(part: str, kind: str, name: str, value: Any) -> str:
    if part == "checkpoint":
        name = PLAN_NAMES.get(name, name)
    if part in _DIGESTS:
        return name
    detail = _change(part, value["a"], value["b"]) if kind == "changed" else _entry(part, value)
    return f"{name}: {detail}" if detail else name


def _entry(part: str, value: Any) -> str:
    """Something that only one run has."""
    if part == "operators":
        origins = value.get("needed_by", {})
        return "; ".join(listing(origin_lines(kind, names), 1) for kind, names in origins.items())
    if part == "backend":
        needed_by = listing([*value["patches"], *value["places"]], 2) or "moving the model"
        return f"missing in {' and '.join(value['modes'])} on {', '.join(value['dtypes'])}, for {needed_by}"
    if part == "patches" and value["when"]:
        return f"{value['status']}, when {value['when']}"
    if part == "patches":
        return str(value["status"])
    if isinstance(value, dict) and part != "config":
        return ", ".join(f"{_label(key)} {_value(item, key)}" for key, item in value.items())
    return _value(value, quoted=part == "config")


def _change(part: str, old: Any, new: Any) -> str:
    if isinstance(old, dict) and isinstance(new, dict):
        return "; ".join(f"{_label(key)} {_arrow(old[key], new[key], key)}" for key in old)
    return _arrow(old, new, quoted=part == "config")


def _arrow(old: Any, new: Any, key: str = "", *, quoted: bool = False) -> str:
    text = f"{_value(old, key, quoted=quoted)} -> {_value(new, key, quoted=quoted)}"
    if _is_figure(key, old) and _is_figure(key, new) and old:
        return f"{text} ({new / old - 1:+.1%})"
    if isinstance(old, list) and isinstance(new, list) and len(text) > _LONGEST_LIST:
        before, after = (dict.fromkeys(_value(item, quoted=quoted) for item in side) for side in (old, new))
        moves = {
            "adds": [item for item in after if item not in before],
            "drops": [item for item in before if item not in after],
        }
        return "; ".join(f"{verb} {listing(items, 8)}" for verb, items in moves.items() if items) or text
    return text


def _is_figure(key: str, value: Any) -> bool:
    return key in _FIGURES and isinstance(value, int | float)


def _label(key: str) -> str:
    return _FIGURES[key][0] if key in _FIGURES else key.replace("_", " ")


def _value(value: Any, key: str = "", *, quoted: bool = False) -> str:
    """In a configuration, quotes tell the text "2" from the number."""
    if _is_figure(key, value):
        return _FIGURES[key][1](value)
    if isinstance(value, list):
        return f"[{', '.join(_value(item, quoted=quoted) for item in value)}]"
    if quoted:
        return json.dumps(value, ensure_ascii=False)
    return value_text(value)
