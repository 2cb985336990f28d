"""The parts that several sections are made of."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import quote

from markupsafe import Markup

from ..formats import Stage
from .markup import Content, joined, tag, template, wrap

_TONES = {
    **dict.fromkeys(("ok", "built", "inlined"), "good"),
    **dict.fromkeys(("cached", "bound", "routed"), "info"),
    "failed": "bad",
    "running": "warn",
}
_NOTICES_SHOWN = 8
_LINES = template(tag("div.lines", "{}"))
_FOLDED_LINES = template(tag("div.lines", "{}", tag("details", tag("summary", "{} more"), "{}")))


def badge(text: str, tone: str = "plain", title: str | None = None) -> Markup:
    return tag(f"span.badge.{tone}", text, title=title)


def status_badge(status: str, text: str | None = None) -> Markup:
    return badge(text or status, _TONES.get(status, "plain"), text and status)


def note(*content: Content) -> Markup:
    return tag("p.note", content)


def with_code(text: str) -> Content:
    """Messages put code between backticks."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return text
    return [tag("code", part) if number % 2 else part for number, part in enumerate(parts)]


def folded(summary: Content, *content: Content, is_open: bool = False) -> Markup:
    return tag("details", tag("summary", summary), content, open=is_open)


def code_list(items: Sequence[Content], shown: int = 3, most: int = 500) -> Markup:
    """One item a line. Those after `shown` are folded away, and those after `most` only counted."""
    lines = [tag("div", item) for item in items[:most]]
    if len(items) > most:
        lines.append(tag("div.note", f"and {len(items) - most:,} more"))
    return folded_lines(lines, shown, len(items))


def folded_lines(lines: Sequence[Markup], shown: int, total: int | None = None) -> Markup:
    """`total` is the number of items, if some of them have no line."""
    hidden = (total or len(lines)) - shown
    if hidden <= 1:
        return _LINES(joined(lines))
    return _FOLDED_LINES(joined(lines[:shown]), f"{hidden:,}", joined(lines[shown:]))


def file_link(path: str, text: str | None = None) -> Markup:
    """To a file beside the report. The `./` keeps any name from being read as a scheme or a host."""
    return tag("a", text or path, href="./" + quote(path, errors="backslashreplace"))


def table(name: str, headers: Iterable[Content], rows: Iterable[Content]) -> Content:
    head = tag("thead", tag("tr", (tag("th", header, scope="col") for header in headers)))
    return wrap("div.frame", wrap(f"table.{name}", head, wrap("tbody", rows)), tabindex=0)


def row(*cells: Content) -> Markup:
    return tag("tr", [tag("td", cell) for cell in cells])


def searchable(framed_table: Content, noun: str, placeholder: str, *extra: Content) -> Content:
    """The script unhides the controls, which would do nothing without it."""
    controls = tag(
        "div.controls",
        tag("input", type="search", placeholder=placeholder, aria_label=f"Search the {noun}"),
        extra,
        tag("output", aria_live="polite"),
        tag("button", "Show all", type="button", hidden=True),
        hidden=True,
    )
    return wrap("div.searchable", controls, framed_table)


def bar(value: float, most: float) -> Markup:
    share = min(max(value / most, 0), 1) if most > 0 else 0
    return tag("svg.bar", tag("rect", width=f"{share:.1%}", height="100%"), aria_hidden="true")


def tiles(figures: Iterable[tuple[str, str, str]]) -> Content:
    """Each has a figure, its caption, and the section that it leads to."""
    links = [tag("a", tag("b", figure), " ", text, href=f"#{anchor}") for figure, text, anchor in figures]
    return tag("div.tiles", links) if links else None


def summaries(stages: Mapping[str, Stage]) -> Markup | None:
    pairs = [
        (tag("dt", name), tag("dd", each["summary"])) for name, each in stages.items() if each["summary"]
    ]
    return tag("dl.summaries", pairs) if pairs else None


def notices(kind: str, found: Sequence[tuple[Content, str]]) -> Content:
    """Errors or warnings, each with its source."""
    boxes = [_notice(kind, source, text) for source, text in found]
    rest = boxes[_NOTICES_SHOWN:]
    return boxes[:_NOTICES_SHOWN], folded(f"{len(rest):,} more of these", rest) if rest else None


def _notice(kind: str, source: Content, text: str) -> Markup:
    first, _, rest = text.strip("\n").partition("\n")
    label = tag("p.label", tag("b", kind), " ", source)
    return tag(f"div.notice.{kind}", label, tag("p", first), tag("pre", rest) if rest else None)
