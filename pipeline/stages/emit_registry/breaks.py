"""Write `graph_breaks.json`, and hold the gate on breaks."""

from __future__ import annotations

import textwrap
from dataclasses import asdict
from typing import Any

from ... import files
from ...errors import Problem
from ...registry import GraphBreak, Registry, collect_breaks, collect_errors
from ...wording import count, listing
from ..protocol import StageContext
from .report import Report, portable_for
from .schema import EmitRegistrySettings


def emit_breaks(
    survey: dict[str, Any],
    registry: Registry,
    torch_registry: Registry,
    settings: EmitRegistrySettings,
    context: StageContext,
    report: Report,
) -> int:
    """The number of breaks."""
    traced, portable = "breaks" in survey, portable_for(context)
    breaks = collect_breaks(survey.get("breaks", []), registry, torch_registry, portable)
    errors = collect_errors(survey.get("errors", []), portable)
    stopped = [portable.text(text) for text in survey.get("stopped", [])]
    document = {
        "format": 1,
        "modes": list(dict.fromkeys(context.variant.model.modes)) if traced else [],
        "complete": not errors and not stopped,
        "breaks": list(map(asdict, breaks)),
        "errors": list(map(asdict, errors)),
        "stopped": stopped,
    }
    files.write_json(context.out / "graph_breaks.json", document)
    report.findings.append(_summary(breaks, bool(errors or stopped)) if traced else "no model to trace")
    for error in errors:
        gist = textwrap.shorten(error.message, 240, placeholder=" [...]")
        message = f"torch.compile raises {error.type} on this model: {gist}"
        fix = "Breaks and operators behind it may be missing; graph_breaks.json has the whole error."
        report.warnings.append(str(Problem(message, error.file, error.line, fix)))
    report.warnings += [f"{text}. Breaks behind it may be missing." for text in stopped]
    if settings.max_breaks is not None:
        _gate(breaks, settings.max_breaks, document, report)
    return len(breaks)


def _summary(breaks: list[GraphBreak], cut_short: bool) -> str:
    ids = listing(dict.fromkeys(each.id or each.type for each in breaks))
    text = f"{count(len(breaks), 'graph break')} ({ids})" if breaks else "no graph breaks"
    return f"{text} in an incomplete trace" if cut_short else text


def _title(found: GraphBreak) -> str:
    return f"{found.id} {found.type}" if found.id else found.type


def _gate(breaks: list[GraphBreak], most: int, document: dict[str, Any], report: Report) -> None:
    if len(breaks) > most:
        places = "".join(f"\n  {Problem(_title(each), each.file, each.line)}" for each in breaks)
        report.failures.append(
            f"{count(len(breaks), 'graph break')}, above emit_registry.max_breaks={most}{places}"
        )
    elif not document["complete"]:
        report.failures.append(
            f"emit_registry.max_breaks={most} cannot be confirmed, as the trace is incomplete"
        )
    elif not document["modes"]:
        report.warnings.append("emit_registry.max_breaks is set, but the variant has no model to trace")
