"""The operators of `ops.json`, `selection.json` and `op_registry.json`, as one table."""

from __future__ import annotations

import functools
from collections.abc import Collection, Sequence
from itertools import compress

from markupsafe import Markup

from ...formats.op_registry import InductorStatus
from ...wording import count, listing
from ..changes import FactChanges, Facts, caveat, compare_facts, not_compared, why_absent
from ..folders import Run
from ..html.markup import Content, joined, tag, template
from ..html.page import Section
from ..html.widgets import badge, folded_lines, note, searchable, table
from ..operator_index import COMPILED, JoinedOperator, join_operators
from ..phrases import calls, fold_modules, reading_order

_MOST_OF_A_KIND = 50
_FEW_OF_A_KIND = 5
_MOST_ORIGINS = 50_000
_EMPTY_CELL = tag("td")
_ROW = template(tag("tr", "{}"))
_NAME_CELL = template(tag("td", tag("details", tag("summary", "{}{}"), tag("aside", "{}{}"))))


def section(run: Run, operators: Sequence[JoinedOperator]) -> Section | None:
    """Make the searchable table of the operators."""
    selects_all = run.selection is not None and run.selection.include_all_operators
    if not operators and not selects_all:
        return None
    saved = {entry.name for entry in run.ops.checkpoint.save_ops} if run.ops else set()
    # A stage that did not run gets no column.
    headers = {
        "Operator": True,
        "Needed by": True,
        "Modes": any(operator.modes for operator in operators),
        "Selection": run.selection is not None,
        "Inductor": any(operator.verdict for operator in operators),
    }
    is_traced = bool(run.breaks and run.breaks.modes)
    # With hundreds of selections, their names would make a page of many megabytes.
    origins = sum(len(operator.selected.inputs) for operator in operators if operator.selected)
    most = _FEW_OF_A_KIND if origins > _MOST_ORIGINS else _MOST_OF_A_KIND
    rows = []
    for operator in sorted(operators, key=_table_order):
        cells = (
            _name_cell(operator, operator.name in saved),
            _origins_cell(operator.origins(), most),
            _modes_cell(tuple(operator.modes)),
            _selection_cell(operator.flags, selects_all),
            _inductor_cell(operator, is_traced),
        )
        rows.append(_ROW(joined(compress(cells, headers.values()))))
    grid = table("operators.cards", [name for name, shown in headers.items() if shown], rows)
    body = [
        _introduction(operators, selects_all),
        searchable(grid, "operators", "Search by name, module, patch, file, mode or status"),
    ]
    return Section("Operators", body, len(operators))


def diff(a: Run, b: Run) -> FactChanges:
    """Compare the operators, by the documents that both runs have."""
    pairs = {
        "resolve_ops": (a.ops, b.ops),
        "merge_selective": (a.selection, b.selection),
        "emit_registry": (a.registry, b.registry),
    }
    shared, reasons = set(), []
    for stage, (of_a, of_b) in pairs.items():
        if of_a and of_b:
            shared.add(stage)
        elif of_a or of_b:
            reasons += why_absent(stage, a, b, of_a, of_b)
    if not shared:
        return not_compared(reasons or ["neither run lists any"])
    remark = caveat("compared in part", reasons)
    return compare_facts(_facts(a, shared), _facts(b, shared), remark, ignored="needed_by")


def _facts(run: Run, stages: Collection[str]) -> Facts:
    ops = run.ops if "resolve_ops" in stages else None
    selection = run.selection if "merge_selective" in stages else None
    registry = run.registry if "emit_registry" in stages else None
    facts: Facts = {}
    if selection and selection.include_all_operators:
        facts["all operators"] = {}
    for name, operator in join_operators(ops, selection, registry).items():
        facts[name] = {
            "root": operator.root,
            "modes": operator.modes,
            "dtypes": operator.use.dtypes if operator.use else [],
            "selected": operator.flags is not None,
            "selection_flags": operator.flags or [],
            "inductor": operator.verdict.status.value if operator.verdict else None,
            "needed_by": operator.origins(),
        }
    return facts


def _table_order(operator: JoinedOperator) -> tuple[bool, tuple[str, str, str]]:
    return not operator.is_missing, reading_order(operator.name)


def _introduction(operators: Sequence[JoinedOperator], selects_all: bool) -> Content:
    text = "Open a name for its schema and calls."
    if selects_all:
        text = f"The selection includes every operator, not only those listed. {text}"
    if compiled := sum(not (operator.use or operator.selected or operator.family) for operator in operators):
        text += f" The table includes {count(compiled, 'operator')} that only the compiled graphs hold."
    return note(text)


def _details(operator: JoinedOperator) -> list[str]:
    details = []
    if (use := operator.use) and use.count:
        details.append(f"{calls(use.count, use.dtypes)}.")
        if use.inside:
            details.append(f"Runs inside {listing(use.inside, 10)}.")
    if operator.selected and operator.selected.overloads:
        details.append(f"Stands for {listing(operator.selected.overloads, 30)}.")
    if operator.family:
        details.append(f"Selected with all the overloads of {operator.family.name}.")
    if operator.verdict and operator.verdict.status not in COMPILED:
        details.append(operator.verdict.advice)
        if places := operator.graph_places():
            details.append(f"Called at {listing(places)}.")
    return details or ["The model does not call it."]


def _name_cell(operator: JoinedOperator, is_saved: bool) -> Markup:
    mark = " " + badge("saved", "info") if is_saved else ""
    schema = tag("code", operator.schema) if operator.schema else ""
    return _NAME_CELL(operator.name, mark, schema, "\n".join(_details(operator)))


def _origins_cell(origins: dict[str, list[str]], most: int) -> Markup:
    lines: list[Markup] = []
    unfolded = None
    for kind, names in origins.items():
        shown = fold_modules(names) if kind == "module" else names
        if len(shown) < len(names):
            # Folded paths are found by their full spelling too.
            unfolded = " ".join(names)
        lines += [_origin_line(kind, name) for name in shown[:most]]
        if len(shown) > most:
            lines.append(_origin_line(kind, f"and {len(shown) - most:,} more; `torchkiln why` lists all"))
    return tag("td", folded_lines(lines, shown=2), data_search=unfolded)


# Most cells and lines repeat from row to row, and from one job of a sweep to the next.
@functools.lru_cache(2**14)
def _origin_line(kind: str, text: str) -> Markup:
    return tag("div", tag("i.patch" if kind == "patch" else "i", kind), " ", text)


@functools.lru_cache(64)
def _modes_cell(modes: tuple[str, ...]) -> Markup:
    return tag("td", ", ".join(modes))


def _selection_cell(flags: list[str] | None, selects_all: bool) -> Markup:
    if flags is None and not selects_all:
        return tag("td.note", "not selected")
    return _badges_cell(tuple(flags or ["selected"]))


@functools.lru_cache(64)
def _badges_cell(texts: tuple[str, ...]) -> Markup:
    return tag("td", [(badge(text), " ") for text in texts])


def _inductor_cell(operator: JoinedOperator, is_traced: bool) -> Markup:
    verdict = operator.verdict
    if verdict is None:
        return _EMPTY_CELL
    return _status_cell(verdict.status, verdict.basis == "graph", operator.is_missing, is_traced)


@functools.lru_cache(64)
def _status_cell(status: InductorStatus, in_graph: bool, is_missing: bool, is_traced: bool) -> Markup:
    """Only what the model's graphs hold, or the variant declares, deserves an alarming colour."""
    if is_missing:
        tone = "bad"
    elif status is InductorStatus.LOWERED:
        tone = "good"
    elif status is InductorStatus.FALLBACK and in_graph:
        tone = "warn"
    else:
        tone = "plain"
    parts = [badge(status.value.replace("_", " "), tone)]
    if is_traced and not (in_graph or is_missing) and status not in COMPILED:
        parts.append(tag("div.note", "in no graph"))
    return tag("td", parts)
