"""A model's graph breaks: each once, with its ID and its page."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..formats.graph_breaks import BreakReason
from ..formats.graph_breaks import GraphBreak as GraphBreak
from ..formats.graph_breaks import TraceError as TraceError
from .entries import Registry, known_ids
from .portable import Portable

_PAGE = "https://meta-pytorch.github.io/compile-graph-break-site/gb/{}.html"


def collect_breaks(
    events: Iterable[Mapping[str, Any]], registry: Registry, torch_registry: Registry, portable: Portable
) -> list[GraphBreak]:
    """Merge the probe's events, in the order met. Dynamo meets one break again in each function around it."""
    pages = known_ids(torch_registry)
    ids = pages | known_ids(registry)

    def reason(raw: Mapping[str, Any]) -> BreakReason:
        page = pages.get(raw["type"])
        return BreakReason(
            id=ids.get(raw["type"]),
            type=raw["type"],
            explanation=portable.text(raw["explanation"]).strip(),
            hints=[portable.text(hint).strip() for hint in raw["hints"]],
            link=_PAGE.format(page.lower()) if page else None,
        )

    found: dict[tuple[Any, ...], GraphBreak] = {}
    for event in events:
        stack = [portable.frame(frame) for frame in event["stack"]]
        place = vars(stack[-1]) if stack else dict.fromkeys(("file", "line", "function", "source"))
        key = (event["type"], place["file"], place["line"])
        if key not in found:
            found[key] = GraphBreak(**vars(reason(event)), **place, stack=stack)
        known = found[key]
        _add_once(known.modes, event["mode"])
        for later in event["leads_to"]:
            if all(each.type != later["type"] for each in known.leads_to):
                known.leads_to.append(reason(later))
        for function in event["skipped"]:
            _add_once(known.skipped, portable.frame(function))
    return list(found.values())


def collect_errors(events: Iterable[Mapping[str, Any]], portable: Portable) -> list[TraceError]:
    found: dict[tuple[str, str], TraceError] = {}
    for event in events:
        place = portable.frame(event["stack"][-1]) if event["stack"] else None
        message = portable.text(event["message"])
        file, line = (place.file, place.line) if place else (None, None)
        error = TraceError(type=event["type"], message=message, file=file, line=line)
        # A back end's error has no line of its own, so each enclosing function reports it at another.
        _add_once(found.setdefault((error.type, message), error).modes, event["mode"])
    return list(found.values())


def _add_once(items: list[Any], item: Any) -> None:
    if item not in items:
        items.append(item)
