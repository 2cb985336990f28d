"""A model's graph breaks: each once, with its ID and its page."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from ..formats.compile_jobs import BreakEvent, BreakMessage, DynamoEvents, ErrorEvent, RecompileEvent
from ..formats.graph_breaks import (
    BreakReason,
    GraphBreak,
    GraphBreaksDocument,
    Recompile,
    TraceError,
    without_values,
)
from ..formats.messages import as_message
from ..formats.stack import StackFrame
from .entries import Registry, known_ids
from .portable import Portable

T = TypeVar("T")

_PAGE = "https://meta-pytorch.github.io/compile-graph-break-site/gb/{}.html"


def graph_breaks_document(
    events: DynamoEvents,
    modes: Sequence[str],
    registry: Registry,
    torch_registry: Registry,
    portable: Portable,
) -> GraphBreaksDocument:
    """Make `graph_breaks.json` from what Dynamo met in these modes."""
    return GraphBreaksDocument(
        modes=list(dict.fromkeys(modes)),
        complete=events.is_complete,
        breaks=collect_breaks(events.breaks, registry, torch_registry, portable),
        errors=collect_errors(events.errors, portable),
        stopped=[portable.text(reason) for reason in events.stopped],
        recompiles=collect_recompiles(events.recompiles, portable) if modes else None,
    )


def collect_breaks(
    events: Iterable[BreakEvent | Mapping[str, object]],
    registry: Registry,
    torch_registry: Registry,
    portable: Portable,
) -> list[GraphBreak]:
    """Merge the probe's events, in the order met. Dynamo meets one break again in each function around it."""
    torch_ids = known_ids(torch_registry)
    ids = torch_ids | known_ids(registry)

    def reason_for(message: BreakMessage) -> BreakReason:
        link = None
        if message.type in torch_ids:
            link = _PAGE.format(torch_ids[message.type].lower())
        return BreakReason(
            id=ids.get(message.type),
            type=message.type,
            explanation=portable.text(message.explanation).strip(),
            hints=[portable.text(hint).strip() for hint in message.hints],
            link=link,
        )

    found: dict[tuple[str, str | None, int | None], GraphBreak] = {}
    for raw in events:
        event = as_message(BreakEvent, raw)
        stack = [portable.frame(frame) for frame in event.stack]
        key = (event.type, *_file_and_line(stack))
        if key not in found:
            found[key] = _break_at(stack, reason_for(event))
        if event.rank is not None:
            found[key] = dataclasses.replace(
                found[key], ranks=sorted({event.rank, *(found[key].ranks or ())})
            )
        known = found[key]
        _add_once(known.modes, event.mode)
        for later in event.leads_to:
            if all(reason.type != later.type for reason in known.leads_to):
                known.leads_to.append(reason_for(later))
        for function in event.skipped:
            _add_once(known.skipped, portable.frame(function))
    return list(found.values())


def collect_recompiles(events: Iterable[RecompileEvent], portable: Portable) -> list[Recompile]:
    """Merge the probe's recompiles over modes, ranks and runs, in the order met."""
    found: dict[tuple[str, StackFrame, StackFrame], Recompile] = {}
    for event in events:
        guard = portable.text(event.guard)
        place, compiled = portable.frame(event.place), portable.frame(event.function)
        first = Recompile(guard=guard, **vars(place), compiled=compiled, count=0, hits_limit=False, modes=[])
        known = found.setdefault((without_values(guard), place, compiled), first)
        known.count = max(known.count, event.count)
        known.hits_limit |= event.hits_limit
        _add_once(known.modes, event.mode)
        if event.rank is not None:
            known.ranks = sorted({event.rank, *(known.ranks or ())})
    return list(found.values())


def collect_errors(
    events: Iterable[ErrorEvent | Mapping[str, object]], portable: Portable
) -> list[TraceError]:
    """Merge the probe's errors, in the order met, into one for each type and message."""
    # A back end's error has no line of its own, so each enclosing function reports it at another.
    found: dict[tuple[str, str], TraceError] = {}
    for raw in events:
        event = as_message(ErrorEvent, raw)
        message = portable.text(event.message)
        if (event.type, message) not in found:
            file, line = _file_and_line([portable.frame(frame) for frame in event.stack])
            found[event.type, message] = TraceError(type=event.type, message=message, file=file, line=line)
        _add_once(found[event.type, message].modes, event.mode)
    return list(found.values())


def _break_at(stack: list[StackFrame], reason: BreakReason) -> GraphBreak:
    if not stack:
        return GraphBreak(**vars(reason), file=None, line=None, function=None, source=None)
    frame = stack[-1]
    return GraphBreak(
        **vars(reason),
        file=frame.file,
        line=frame.line,
        function=frame.function,
        source=frame.source,
        stack=stack,
    )


def _file_and_line(stack: list[StackFrame]) -> tuple[str | None, int | None]:
    if not stack:
        return None, None
    return stack[-1].file, stack[-1].line


def _add_once(items: list[T], item: T) -> None:
    if item not in items:
        items.append(item)
