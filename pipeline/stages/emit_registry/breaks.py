"""Tell the user about the model's graph breaks and recompiles, and hold the gates on them."""

from __future__ import annotations

import textwrap

from ...errors import Problem
from ...formats.graph_breaks import GraphBreak, GraphBreaksDocument, Recompile
from ...wording import count, listing
from .report import RegistryMessages


def report_breaks(document: GraphBreaksDocument, messages: RegistryMessages, *, traced: bool) -> None:
    """Add the breaks to the summary, and warn of whatever may hide more of them."""
    if not traced:
        messages.findings.append("no model to trace")
        return
    messages.findings.append(_summary(document))
    if document.recompiles:
        messages.findings.append(count(_total(document.recompiles), "recompile"))
    for recompile in document.recompiles or ():
        if recompile.hits_limit:
            fix = f"From then on, {recompile.compiled.function} runs uncompiled."
            messages.warnings.append(_recompile_line(recompile, fix))
    for error in document.errors:
        gist = textwrap.shorten(error.message, 240, placeholder=" [...]")
        message = f"torch.compile raises {error.type} on this model: {gist}"
        fix = "Breaks and operators behind it may be missing; graph_breaks.json has the whole error."
        messages.warnings.append(str(Problem(message, error.file, error.line, fix)))
    for reason in document.stopped:
        messages.warnings.append(f"{reason}. Breaks behind it may be missing.")


def check_max_breaks(document: GraphBreaksDocument, most: int, messages: RegistryMessages) -> None:
    """Fail if the model has more than `most` breaks, or if that cannot be known."""
    gate = f"emit_registry.max_breaks={most}"
    if len(document.breaks) > most:
        lines = [f"{count(len(document.breaks), 'graph break')}, above {gate}"]
        lines += [
            f"  {Problem(_title(found) + _on_ranks(found.ranks), found.file, found.line)}"
            for found in document.breaks
        ]
        messages.failures.append("\n".join(lines))
    elif not document.complete:
        messages.failures.append(f"{gate} cannot be confirmed, as the trace is incomplete")
    elif not document.modes:
        messages.warnings.append("emit_registry.max_breaks is set, but the variant has no model to trace")


def check_max_recompiles(
    document: GraphBreaksDocument, most: int, messages: RegistryMessages, *, is_settled: bool
) -> None:
    """Fail if the model is recompiled more than `most` times or without end, or if that cannot be known.

    `is_settled`: the model could be run until it compiled no more.
    """
    gate = f"emit_registry.max_recompiles={most}"
    recompiles = document.recompiles or []
    lines = [f"  {_recompile_line(recompile)}" for recompile in recompiles]
    if _total(recompiles) > most:
        messages.failures.append(
            "\n".join([f"{count(_total(recompiles), 'recompile')}, above {gate}", *lines])
        )
    elif any(recompile.hits_limit for recompile in recompiles):
        messages.failures.append("\n".join([f"only Dynamo's limit keeps the model within {gate}", *lines]))
    elif not (document.complete and is_settled):
        messages.failures.append(f"{gate} cannot be confirmed, as the trace is incomplete")
    elif not document.modes:
        messages.warnings.append("emit_registry.max_recompiles is set, but the variant has no model to trace")


def _total(recompiles: list[Recompile]) -> int:
    return sum(recompile.count for recompile in recompiles)


def _recompile_line(recompile: Recompile, fix: str | None = None) -> str:
    message = f"the guard `{recompile.guard}` causes {count(recompile.count, 'recompile')}"
    if recompile.hits_limit:
        message += ", up to Dynamo's limit"
    return str(Problem(message + _on_ranks(recompile.ranks), recompile.file, recompile.line, fix))


def _on_ranks(ranks: list[int] | None) -> str:
    if not ranks:
        return ""
    return f", on rank {listing(map(str, ranks))}"


def _summary(document: GraphBreaksDocument) -> str:
    text = "no graph breaks"
    if document.breaks:
        ids = dict.fromkeys(found.id or found.type for found in document.breaks)
        text = f"{count(len(document.breaks), 'graph break')} ({listing(ids)})"
    if not document.complete:
        text += " in an incomplete trace"
    return text


def _title(found: GraphBreak) -> str:
    if found.id is None:
        return found.type
    return f"{found.id} {found.type}"
