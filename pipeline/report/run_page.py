"""A run's page: findings first, then the evidence."""

from __future__ import annotations

from collections.abc import Iterator

from ..wording import byte_size, count
from .documents import backend, checkpoint, graph_breaks, operators, own_stages, patches, record
from .folders import Run
from .html.page import Section, write_page
from .html.widgets import Tile, notices, summaries, tiles
from .operator_index import join_operators


def write_run_page(run: Run) -> None:
    """Write `report.html` into the run's folder."""
    joined = list(join_operators(run.ops, run.selection, run.registry).values())
    evidence = [
        record.stages_section(run),
        backend.section(run),
        operators.section(run, joined),
        patches.section(run),
        graph_breaks.section(run),
        graph_breaks.recompiles_section(run),
        checkpoint.section(run),
        *own_stages.sections(run),
        record.inputs_section(run),
    ]
    facts = [f"{name} {version}" for name, version in run.record.versions.items()]
    if run.record.commit:
        facts.append(f"commit {run.record.commit}")
    # The findings are made last, so that they can name a file that could not be read.
    findings = _findings(run, len(joined))
    write_page(run.path, "run", run.record.variant, run.record, facts, [findings, *evidence])


def _findings(run: Run, operator_count: int) -> Section:
    stages = run.record.stages
    errors = [(name, text) for name, stage in stages.items() for text in stage.errors]
    if run.record.error:
        errors.insert(0, ("", run.record.error))
    warnings = [(name, text) for name, stage in stages.items() for text in stage.warnings]
    warnings += [("left out of this report", str(problem)) for problem in run.problems]
    body = [
        notices("error", errors),
        notices("warning", warnings),
        summaries(stages),
        tiles(_figures(run, operator_count)),
    ]
    return Section("Findings", body, len(errors) + len(warnings) or None)


def _figures(run: Run, operator_count: int) -> Iterator[Tile]:
    if run.selection and run.selection.include_all_operators:
        yield Tile("all", "operators selected", "operators")
    elif run.selection and operator_count:
        yield _counted(len(run.selection.operators), "operator", " selected", "operators")
    elif operator_count:
        yield _counted(operator_count, "operator", "", "operators")
    if run.patches and run.patches.patches:
        baked = sum(map(patches.is_baked, run.patches.patches)) if run.patches.files else 0
        yield Tile(f"{baked:,}", f"of {count(len(run.patches.patches), 'patch')} baked", "patches")
    if run.breaks and run.breaks.modes:
        so_far = "" if run.breaks.complete else " so far"
        yield _counted(len(run.breaks.breaks), "graph break", so_far, "graph-breaks")
    if run.backend:
        yield _counted(len(run.backend.missing), "kernel", f" missing from {run.backend.backend}", "back-end")
    if run.ops and run.ops.checkpoint.plans:
        plan = run.ops.checkpoint.plans.get("list")
        if plan and plan.bytes_kept is not None:
            yield Tile(byte_size(plan.bytes_kept), "kept by the save list", "checkpointing")


def _counted(number: int, noun: str, suffix: str, anchor: str) -> Tile:
    figure, _, caption = count(number, noun).partition(" ")
    return Tile(figure, caption + suffix, anchor)
