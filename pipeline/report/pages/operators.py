"""The searchable table of a run's operators."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from itertools import compress

from markupsafe import Markup

from ...wording import count, listing
from ..folders import Run
from ..operators import Operator
from ..phrases import fold_modules, frame_place, reading_order
from .document import Section
from .markup import Content, joined, tag, template
from .widgets import badge, folded_lines, note, searchable, table

_MOST_OF_A_KIND = 50
_FEW_OF_A_KIND = 5
_MOST_ORIGINS = 50_000
_EMPTY_CELL = tag("td")
_ROW = template(tag("tr", "{}"))
_NAME_CELL = template(tag("td", tag("details", tag("summary", "{}{}"), tag("aside", "{}{}"))))


def operators_section(operators: Sequence[Operator], run: Run) -> Section | None:
    selects_all = bool(run.selection and run.selection["include_all_operators"])
    if not operators and not selects_all:
        return None
    saved = {each["name"] for each in run.ops["checkpoint"]["save_ops"]} if run.ops else set()
    # A stage that did not run gets no column.
    headers = {
        "Operator": True,
        "Needed by": True,
        "Modes": any(each.modes for each in operators),
        "Selection": run.selection is not None,
        "Inductor": any(each.verdict for each in operators),
    }
    is_traced = bool(run.breaks and run.breaks["modes"])
    # With hundreds of selections, their names would make a page of many megabytes.
    crowded = sum(len(each.selected["inputs"]) for each in operators if each.selected) > _MOST_ORIGINS
    most = _FEW_OF_A_KIND if crowded else _MOST_OF_A_KIND
    rows = []
    for each in sorted(operators, key=lambda each: (not each.is_missing, reading_order(each.name))):
        cells = (
            _name_cell(each.name, each.name in saved, each.schema, "\n".join(_facts(each))),
            _origins_cell(each.origins(), most),
            _modes_cell(tuple(each.modes)),
            _flags_cell(None if (flags := each.flags) is None else tuple(flags), selects_all),
            _inductor_cell(each, is_traced),
        )
        rows.append(_ROW(joined(compress(cells, headers.values()))))
    grid = table("operators.cards", [name for name, shown in headers.items() if shown], rows)
    body = [
        _introduction(operators, selects_all),
        searchable(grid, "operators", "Search by name, module, patch, file, mode or status"),
    ]
    return Section("Operators", body, len(operators))


def _introduction(operators: Sequence[Operator], selects_all: bool) -> Content:
    text = "Open a name for its schema and calls."
    if compiled := sum(not each.use and not each.selected and not each.family for each in operators):
        text += f" The table includes {count(compiled, 'operator')} that only the compiled graphs hold."
    return note("The selection includes every operator, not only those listed. " if selects_all else "", text)


def _facts(operator: Operator) -> list[str]:
    facts = []
    if (use := operator.use) and use["count"]:
        dtypes = f" on {', '.join(use['dtypes'])}" if use["dtypes"] else ""
        facts.append(f"{count(use['count'], 'call')}{dtypes}.")
        facts += [f"Runs inside {listing(use['inside'], 10)}."] if use["inside"] else []
    if operator.selected and (overloads := operator.selected.get("overloads")):
        facts.append(f"Stands for {listing(overloads, 30)}.")
    if operator.family:
        facts.append(f"Selected with all the overloads of {operator.family['name']}.")
    if (verdict := operator.verdict) and verdict["status"] not in ("lowered", "decomposed"):
        facts.append(verdict["advice"])
        places = dict.fromkeys(frame_place(frame) for nodes in verdict["uses"] for frame in nodes["places"])
        facts += [f"Called at {listing(places)}."] if places else []
    return facts or ["The model does not call it."]


def _name_cell(name: str, is_saved: bool, schema: str, facts: str) -> Markup:
    return _NAME_CELL(
        name, " " + badge("saved", "info") if is_saved else "", schema and tag("code", schema), facts
    )


def _origins_cell(origins: dict[str, list[str]], most: int) -> Markup:
    lines: list[Markup] = []
    modules: list[str] = []
    for kind, names in origins.items():
        shown = fold_modules(names) if kind == "module" else names
        modules = names if kind == "module" and len(shown) < len(names) else modules
        lines += [_origin_line(kind, name) for name in shown[:most]]
        if len(shown) > most:
            lines.append(_origin_line(kind, f"and {len(shown) - most:,} more; `torchkiln why` lists all"))
    # Folded paths are found by their full spelling too.
    return tag("td", folded_lines(lines, shown=2), data_search=" ".join(modules) or None)


# Most cells and lines repeat from row to row, and from one job of a sweep to the next.
@functools.lru_cache(2**14)
def _origin_line(kind: str, text: str) -> Markup:
    return tag("div", tag("i.patch" if kind == "patch" else "i", kind), " ", text)


@functools.lru_cache(64)
def _modes_cell(modes: tuple[str, ...]) -> Markup:
    return tag("td", ", ".join(modes))


@functools.lru_cache(64)
def _flags_cell(flags: tuple[str, ...] | None, selects_all: bool) -> Markup:
    if flags is None and not selects_all:
        return tag("td.note", "not selected")
    return tag("td", [(badge(flag), " ") for flag in flags or ["selected"]])


def _inductor_cell(operator: Operator, is_traced: bool) -> Markup:
    verdict = operator.verdict
    if verdict is None:
        return _EMPTY_CELL
    return _status_cell(verdict["status"], verdict["basis"] == "graph", operator.is_missing, is_traced)


@functools.lru_cache(64)
def _status_cell(status: str, in_graph: bool, is_missing: bool, is_traced: bool) -> Markup:
    """Only what the model's graphs hold, or the variant declares, deserves an alarming colour."""
    tone = "good" if status == "lowered" else "warn" if status == "fallback" and in_graph else "plain"
    is_moot = is_traced and not (in_graph or is_missing) and status not in ("lowered", "decomposed")
    return tag(
        "td",
        badge(status.replace("_", " "), "bad" if is_missing else tone),
        tag("div.note", "in no graph") if is_moot else None,
    )
