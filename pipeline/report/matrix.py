"""The variant-by-operator matrix of a sweep."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from markupsafe import Markup

from ..wording import listing
from .folders import RunFolder
from .html.markup import Content, tag
from .html.page import Section
from .html.widgets import note, searchable, table
from .phrases import reading_order

_SIGNS = {
    "root": ("●", "root operator"),
    "inner": ("○", "needed inside other operators"),
    "covered": ("–", "selected with a whole family, or with everything"),
}
_CELLS = {kind: tag(f"td.{kind}", sign) for kind, (sign, _) in _SIGNS.items()}
_EMPTY = tag("td")


class _Column(NamedTuple):
    is_root: dict[str, bool]
    families: set[str]
    selects_all: bool

    def cell(self, name: str, packet: str) -> Markup:
        if name in self.is_root:
            return _CELLS["root" if self.is_root[name] else "inner"]
        if self.selects_all or packet in self.families:
            return _CELLS["covered"]
        return _EMPTY


def matrix_section(jobs: Mapping[str, RunFolder]) -> Section | None:
    """Make the table of which job needs which operator."""
    columns = {name: column for name, folder in jobs.items() if (column := _column(folder))}
    names = sorted({name for column in columns.values() for name in column.is_root}, key=reading_order)
    if not names:
        return None
    rows = []
    for name in names:
        packet = name.partition(".")[0]
        cells = [column.cell(name, packet) for column in columns.values()]
        needed = len(cells) - cells.count(_EMPTY)
        total = tag("td", str(needed))
        rows.append(
            tag("tr.shared" if needed == len(cells) else "tr", tag("th", name, scope="row"), total, cells)
        )
    grid = table("matrix", ["Operator", "Jobs", *(tag("span", name, title=name) for name in columns)], rows)
    only_differences = tag("label.differences", tag("input", type="checkbox"), " Only where the jobs differ")
    legend = [tag("span.key", tag(f"b.{kind}", sign), f" {text}") for kind, (sign, text) in _SIGNS.items()]
    body: list[Content] = [note(legend)]
    if absent := [name for name in jobs if name not in columns]:
        body.append(note(f"These jobs recorded no operators: {listing(absent, 10)}."))
    body.append(searchable(grid, "operators", "Search the operators", only_differences))
    return Section("Operators", body, len(names))


def _column(folder: RunFolder) -> _Column | None:
    """The job's selection, or what `resolve_ops` found if there is none."""
    if selection := folder.selection:
        return _Column(
            {entry.name: entry.is_root_operator for entry in selection.operators},
            {entry.name for entry in selection.operators if entry.include_all_overloads},
            selection.include_all_operators,
        )
    if ops := folder.ops:
        return _Column({use.name: use.root for use in ops.operators}, set(), selects_all=False)
    return None
