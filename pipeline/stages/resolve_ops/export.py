"""Export the patched model, for a runtime that runs an exported program, and judge how that program ran."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ...formats.pte import ExportedProgram, ExportSettings, MethodRun
from ...selective.runtimes import get_runtime
from ...wording import count, listing
from ..model import ask_model, portable_for
from ..protocol import StageContext


@dataclass
class ExportReview:
    """The `export` section of `ops.json`, with what the user is told about it."""

    program: ExportedProgram
    summary: str
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def export_program(settings: ExportSettings, context: StageContext) -> ExportReview | None:
    """Export the variant's model if its runtime needs that. Call this only if there is a model.

    `merge_selective` reads the model's real kernels from the file.
    """
    export = get_runtime(context.variant.runtime).export
    if export is None:
        return None
    context.progress(export.progress)
    program = ask_model(context, export.request(context.out / export.file_name, settings))
    portable = portable_for(context)
    program.places = {name: list(map(portable.frame, places)) for name, places in program.places.items()}
    program.runs = [
        replace(run, detail=portable.text(run.detail), place=run.place and portable.frame(run.place))
        for run in program.runs
    ]
    review = ExportReview(program, f"exported {export.file_name}{_verdict(program)}")
    skipped: dict[str, list[str]] = {}
    for run in program.runs:
        if run.status in ("fails", "differs"):
            review.failures.append(f"{export.file_name}: {_fault(run)}")
        elif run.status != "matches":
            skipped.setdefault(f"{run.status}: {run.detail}", []).append(run.method)
    review.warnings = [f"{export.file_name}: {listing(names, 3)} {why}" for why, names in skipped.items()]
    if program.unused_examples:
        names = listing([f"example {number}" for number in program.unused_examples], 3)
        review.warnings.append(f"{export.file_name}: not compared on {names}, which no method takes")
    return review


def _verdict(program: ExportedProgram) -> str:
    methods = {run.method for run in program.runs}
    matching = methods - {run.method for run in program.runs if run.status != "matches"}
    if not methods:
        return ", not run"
    if not matching:
        return ""
    how = " within the tolerance for quantised programs" if program.quantized else ""
    if matching == methods:
        return f", which matches eager mode{how}"
    return f", which matches eager mode{how} in {len(matching)} of {count(len(methods), 'method')}"


def _fault(run: MethodRun) -> str:
    where = f"{run.operator}"
    if run.place is not None:
        where += f", at {run.place}: {run.place.source}"
    if run.status == "fails":
        text = f"{run.method} fails in ExecuTorch's runtime: {run.detail}."
        return f"{text}\n  in {where}" if run.operator else text
    text = f"{run.method}'s {run.detail}."
    return f"{text}\n  first in {where}" if run.operator else text
