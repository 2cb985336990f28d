"""The sections and the facts that stages give with their outcome, which `run.json` keeps."""

from __future__ import annotations

from ...formats.run import ReportSection
from ..changes import FactChanges, Facts, as_json, by_side, compare_facts, not_compared
from ..folders import Run
from ..html.markup import Content, tag
from ..html.page import Section
from ..html.widgets import row, searchable, table, with_code
from ..phrases import value_text, why_no_files

_MOST_ROWS_UNSEARCHED = 20


def sections(run: Run) -> list[Section]:
    """Make each stage's own section, in the order of the stages."""
    return [_section(name, stage.section) for name, stage in run.record.stages.items() if stage.section]


def diff(a: Run, b: Run) -> dict[str, FactChanges]:
    """Compare the facts of each stage that gives some in either run."""
    parts = {}
    for stage in {**a.record.stages, **b.record.stages}:
        old, new = _facts(a, stage), _facts(b, stage)
        if old is not None and new is not None:
            parts[stage] = compare_facts(old, new)
        elif old is not None:
            parts[stage] = not_compared(by_side({"B": _why_no_facts(b, stage)}))
        elif new is not None:
            parts[stage] = not_compared(by_side({"A": _why_no_facts(a, stage)}))
    return parts


def _section(stage: str, section: ReportSection) -> Section:
    paragraphs = [text for text in section.text.split("\n\n") if text.strip()]
    body: list[Content] = [tag("p", with_code(text)) for text in paragraphs]
    if section.columns:
        rows = [row(*map(value_text, values)) for values in section.rows]
        grid = table("own", section.columns, rows)
        if len(rows) > _MOST_ROWS_UNSEARCHED:
            grid = searchable(grid, "rows", "Search the rows")
        body.append(grid)
    return Section(section.title, body, len(section.rows) or None, name=f"stage-{stage}")


def _facts(run: Run, stage: str) -> Facts | None:
    record = run.record.stages.get(stage)
    if record is None or record.facts is None:
        return None
    facts: Facts = as_json(record.facts)
    return facts


def _why_no_facts(run: Run, stage: str) -> str:
    if stage in run.record.stages and run.record.stages[stage].succeeded:
        return f"{stage} gave no facts"
    return why_no_files(run, stage)
