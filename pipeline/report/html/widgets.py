"""The parts that several sections are made of."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import quote

from markupsafe import Markup

from ...formats.run import StageRecord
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


class Tile(NamedTuple):
    """A headline figure, and the section that it leads to."""

    figure: str
    caption: str
    anchor: str


def badge(text: str, tone: str = "plain", title: str | None = None) -> Markup:
    """Make a small coloured label."""
    return tag(f"span.badge.{tone}", text, title=title)


def status_badge(status: str, text: str | None = None) -> Markup:
    """Make a label in the colour of a status."""
    tone = _TONES.get(status, "plain")
    if text:
        return badge(text, tone, title=status)
    return badge(status, tone)


def note(*content: Content) -> Markup:
    """Make a paragraph of small print."""
    return tag("p.note", content)


def with_code(text: str) -> Content:
    """Show as code what a message puts between backticks."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return text
    return [tag("code", part) if number % 2 else part for number, part in enumerate(parts)]


def folded(summary: Content, *content: Content, is_open: bool = False) -> Markup:
    """Make a part that opens when its summary is clicked."""
    return tag("details", tag("summary", summary), content, open=is_open)


def code_list(items: Sequence[Content], shown: int = 3, most: int = 500) -> Markup:
    """List one item a line. Those after `shown` are folded away, and those after `most` only counted."""
    lines = [tag("div", item) for item in items[:most]]
    if len(items) > most:
        lines.append(tag("div.note", f"and {len(items) - most:,} more"))
    return folded_lines(lines, shown, len(items))


def folded_lines(lines: Sequence[Markup], shown: int, total: int | None = None) -> Markup:
    """Fold away the lines after `shown`. `total` is the number of items, if some have no line."""
    hidden = (total or len(lines)) - shown
    if hidden <= 1:
        return _LINES(joined(lines))
    return _FOLDED_LINES(joined(lines[:shown]), f"{hidden:,}", joined(lines[shown:]))


def file_link(path: str, text: str | None = None) -> Markup:
    """Link to a file beside the report. The `./` keeps any name from being read as a scheme or a host."""
    return tag("a", text or path, href="./" + quote(path, errors="backslashreplace"))


def table(name: str, headers: Iterable[Content], rows: Iterable[Content]) -> Content:
    """Make a table, in a frame that scrolls. `name` is its CSS classes."""
    head = tag("thead", tag("tr", (tag("th", header, scope="col") for header in headers)))
    return wrap("div.frame", wrap(f"table.{name}", head, wrap("tbody", rows)), tabindex=0)


def row(*cells: Content) -> Markup:
    """Make a row of a table."""
    return tag("tr", [tag("td", cell) for cell in cells])


def searchable(framed_table: Content, noun: str, placeholder: str, *extra: Content) -> Content:
    """Put a search box above a table. The script unhides it, as it would do nothing without one."""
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
    """Draw a value as a share of the largest."""
    share = min(max(value / most, 0), 1) if most > 0 else 0
    return tag("svg.bar", tag("rect", width=f"{share:.1%}", height="100%"), aria_hidden="true")


def tiles(figures: Iterable[Tile]) -> Content:
    """Show headline figures side by side."""
    links = [tag("a", tag("b", figure), " ", text, href=f"#{anchor}") for figure, text, anchor in figures]
    return tag("div.tiles", links) if links else None


def summaries(stages: Mapping[str, StageRecord]) -> Markup | None:
    """List the stages' one-line findings."""
    pairs = [(tag("dt", name), tag("dd", stage.summary)) for name, stage in stages.items() if stage.summary]
    return tag("dl.summaries", pairs) if pairs else None


def notices(kind: str, found: Sequence[tuple[Content, str]]) -> Content:
    """Show errors or warnings, each with its source."""
    boxes = [_notice(kind, source, text) for source, text in found]
    shown, rest = boxes[:_NOTICES_SHOWN], boxes[_NOTICES_SHOWN:]
    if rest:
        shown.append(folded(f"{len(rest):,} more of these", rest))
    return shown


def _notice(kind: str, source: Content, text: str) -> Markup:
    first, _, rest = text.strip("\n").partition("\n")
    label = tag("p.label", tag("b", kind), " ", source)
    return tag(f"div.notice.{kind}", label, tag("p", first), tag("pre", rest) if rest else None)
