"""A run's page: findings first, then the evidence."""

from __future__ import annotations

import json
from collections.abc import Iterator

from ...wording import byte_size, count
from ..folders import Run
from ..formats import Stage
from ..operators import Operator, join_operators
from ..phrases import duration
from .breaks import breaks_section
from .checkpoint import checkpoint_section
from .document import Section, write_document
from .markup import Content, tag
from .operators import operators_section
from .patches import patches_section
from .widgets import bar, code_list, file_link, folded, notices, row, status_badge, summaries, table, tiles


def write_page(run: Run) -> None:
    record = run.record
    operators = list(join_operators(run.ops, run.selection, run.registry).values())
    evidence = [
        _stages(record["stages"]),
        operators_section(operators, run),
        patches_section(run),
        breaks_section(run.breaks),
        checkpoint_section(run.ops["checkpoint"]) if run.ops else None,
        _inputs(run),
    ]
    facts = [f"{name} {version}" for name, version in record["versions"].items()]
    facts += [f"commit {record['commit']}"] if record["commit"] else []
    # The findings are made last, so that they can name a file that could not be read.
    write_document(run.path, "run", record["variant"], record, facts, [_findings(run, operators), *evidence])


def _findings(run: Run, operators: list[Operator]) -> Section:
    stages = run.record["stages"]
    errors = [("", run.record["error"])] if run.record["error"] else []
    errors += [(name, text) for name, stage in stages.items() for text in stage["errors"]]
    warnings = [(name, text) for name, stage in stages.items() for text in stage["warnings"]]
    warnings += [("left out of this report", str(problem)) for problem in run.problems]
    body = [
        notices("error", errors),
        notices("warning", warnings),
        summaries(stages),
        tiles(_figures(run, operators)),
    ]
    return Section("Findings", body, len(errors) + len(warnings) or None)


def _figures(run: Run, operators: list[Operator]) -> Iterator[tuple[str, str, str]]:
    if run.selection and run.selection["include_all_operators"]:
        yield "all", "operators selected", "operators"
    elif run.selection and operators:
        yield _counted(len(run.selection["operators"]), "operator", " selected", "operators")
    elif operators:
        yield _counted(len(operators), "operator", "", "operators")
    if run.patches and (patches := run.patches["patches"]):
        baked = sum(each["status"] not in ("inactive", "failed") for each in patches)
        caption = f"of {count(len(patches), 'patch')} baked"
        yield f"{baked if run.patches['files'] else 0:,}", caption, "patches"
    if run.breaks and run.breaks["modes"]:
        so_far = "" if run.breaks["complete"] else " so far"
        yield _counted(len(run.breaks["breaks"]), "graph break", so_far, "graph-breaks")
    plan = run.ops["checkpoint"].get("plans", {}).get("list", {}) if run.ops else {}
    if "bytes_kept" in plan:
        yield byte_size(plan["bytes_kept"]), "kept by the save list", "checkpointing"


def _counted(number: int, noun: str, suffix: str, anchor: str) -> tuple[str, str, str]:
    figure, _, caption = count(number, noun).partition(" ")
    return figure, caption + suffix, anchor


def _stages(stages: dict[str, Stage]) -> Section | None:
    if not stages:
        return None
    longest = max(stage["seconds"] for stage in stages.values())
    rows = (
        row(
            tag("code", name),
            status_badge(stage["status"]),
            None if stage["status"] == "skipped" else _time(stage["seconds"], longest),
            [stage["reason"], _measurements(stage)],
            _outputs(name, stage),
        )
        for name, stage in stages.items()
    )
    return Section("Stages", table("stages.cards", ["Stage", "Status", "Time", "Why", "Files"], rows))


def _time(seconds: float, longest: float) -> Content:
    return tag("div.timing", tag("span", duration(seconds)), bar(seconds, longest))


def _measurements(stage: Stage) -> Content:
    return [
        tag("div.note", f"{name}: {f'{value:.3g}' if isinstance(value, float) else _as_text(value)}")
        for name, value in stage["measurements"].items()
    ]


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _outputs(name: str, stage: Stage) -> Content:
    links = [file_link(f"{name}/{path}", path) for path in stage["outputs"]]
    return folded(count(len(links), "file"), code_list(links, shown=20)) if links else None


def _inputs(run: Run) -> Section | None:
    config, inputs = run.config_text(), run.record["inputs"]
    if config is None and not inputs:
        return None
    rows = (
        row(
            tag("code", file_link(each["copy"], name) if each["copy"] else name),
            tag("code", (each["sha256"] or "")[:12]),
        )
        for name, each in inputs.items()
    )
    listed = folded(f"{count(len(inputs), 'file')} read", table("inputs", ["File", "SHA-256"], rows))
    body = [config and folded("Configuration", tag("pre", config)), listed if inputs else None]
    return Section("Inputs", tag("div.panels", body))
