"""`run.json`: how each stage ended, what the run read, and what it wrote."""

from __future__ import annotations

from ...formats.run import InputRecord, StageRecord
from ...wording import count
from ..changes import FactChanges, Facts, by_side, compare_facts, not_compared
from ..folders import Run
from ..html.markup import Content, tag
from ..html.page import Section
from ..html.widgets import bar, code_list, file_link, folded, row, status_badge, table
from ..phrases import duration, value_text


def stages_section(run: Run) -> Section | None:
    """Make the table of the stages, with their times and files."""
    stages = run.record.stages
    if not stages:
        return None
    longest = max(stage.seconds for stage in stages.values())
    rows = (
        row(
            tag("code", name),
            status_badge(stage.status),
            _time(stage, longest),
            [stage.reason, _measurements(stage)],
            _output_links(name, stage),
        )
        for name, stage in stages.items()
    )
    return Section("Stages", table("stages.cards", ["Stage", "Status", "Time", "Why", "Files"], rows))


def inputs_section(run: Run) -> Section | None:
    """Show the configuration, and list the files that were read."""
    config, inputs = run.config_text(), run.record.inputs
    if config is None and not inputs:
        return None
    panels = []
    if config:
        panels.append(folded("Configuration", tag("pre", config)))
    if inputs:
        rows = (_input_row(name, record) for name, record in inputs.items())
        panels.append(
            folded(f"{count(len(inputs), 'file')} read", table("inputs", ["File", "SHA-256"], rows))
        )
    return Section("Inputs", tag("div.panels", panels))


def diff_outcome(a: Run, b: Run) -> FactChanges:
    """Compare how the stages ended. Whether one was built or cached makes no difference."""
    return compare_facts(_outcome(a), _outcome(b))


def diff_inputs(a: Run, b: Run) -> FactChanges:
    """Compare the hashes of the files that were read."""
    return compare_facts(_input_hashes(a), _input_hashes(b))


def diff_versions(a: Run, b: Run) -> FactChanges:
    """Compare the versions of Python and of the packages."""
    sides = {"A": a, "B": b}
    if absent := {side: "none are recorded" for side, run in sides.items() if not run.record.versions}:
        return not_compared(by_side(absent))
    old, new = a.packages(), b.packages()
    if not (old and new):
        old, new = {}, {}
    return compare_facts(old | a.record.versions, new | b.record.versions)


def diff_outputs(a: Run, b: Run) -> FactChanges:
    """Compare every file of the stages that wrote some in both runs, so that no change goes unmentioned."""
    return compare_facts(_output_hashes(a, b), _output_hashes(b, a))


def _time(stage: StageRecord, longest: float) -> Content:
    if stage.status == "skipped":
        return None
    return tag("div.timing", tag("span", duration(stage.seconds)), bar(stage.seconds, longest))


def _measurements(stage: StageRecord) -> Content:
    lines = []
    for name, value in stage.measurements.items():
        text = f"{value:.3g}" if isinstance(value, float) else value_text(value)
        lines.append(tag("div.note", f"{name}: {text}"))
    return lines


def _output_links(name: str, stage: StageRecord) -> Content:
    links = [file_link(f"{name}/{path}", path) for path in stage.outputs]
    if not links:
        return None
    return folded(count(len(links), "file"), code_list(links, shown=20))


def _input_row(name: str, record: InputRecord) -> Content:
    label = file_link(record.copy, name) if record.copy else name
    return row(tag("code", label), tag("code", (record.sha256 or "")[:12]))


def _outcome(run: Run) -> Facts:
    facts = {}
    if run.record.error:
        facts["error"] = run.record.error.partition("\n")[0]
    for name, stage in run.record.stages.items():
        if stage.succeeded:
            facts[name] = "ok"
        elif stage.status == "failed":
            facts[name] = f"failed: {stage.reason}"
        else:
            facts[name] = stage.status
    return facts


def _input_hashes(run: Run) -> Facts:
    return {name: run.record.inputs[name].sha256 for name in sorted(run.record.inputs)}


def _output_hashes(run: Run, other: Run) -> Facts:
    shared = {name for name, stage in other.record.stages.items() if stage.outputs}
    return {
        f"{name}/{path}": digest
        for name, stage in run.record.stages.items()
        if name in shared
        for path, digest in stage.outputs.items()
    }
