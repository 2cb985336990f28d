"""The frame of a page: one file that can load nothing, and run no script but its own."""

from __future__ import annotations

import base64
import functools
import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from ... import files
from ...formats.run import RunRecord, SweepRecord
from ..phrases import duration
from .markup import Content, render, tag, wrap
from .widgets import status_badge

NAME = "report.html"


class Section(NamedTuple):
    """One part of a page, with a link in its navigation."""

    title: str
    body: Content
    total: int | None = None
    """A number to show beside the link."""
    name: str | None = None
    """For the link, in place of the title, which another section may have too."""

    @property
    def anchor(self) -> str:
        return self.name or self.title.lower().replace(" ", "-")


def write_page(
    folder: Path,
    kind: str,
    title: str,
    record: RunRecord | SweepRecord,
    facts: list[str],
    sections: Iterable[Section | None],
) -> None:
    """Write the page of a run or a sweep. `facts` stand below its title."""
    shown = [section for section in sections if section is not None]
    head, script = _fixed_parts()
    started = record.started[:19].replace("T", " ")
    facts = [f"{kind} {record.id}", f"{started} UTC", duration(record.seconds), *facts]
    header = tag(
        "header",
        tag("p.brand", "torchkiln"),
        tag("h1", tag("span", title), " ", status_badge(record.status)),
        tag("ul.facts", (tag("li", fact) for fact in facts)),
    )
    links = (tag("a", section.title, _total(section), href=f"#{section.anchor}") for section in shown)
    main = wrap(
        "main",
        (wrap("section", tag("h2", section.title), section.body, id=section.anchor) for section in shown),
    )
    page = wrap(
        "html",
        tag("head", head, tag("title", f"{title}: {record.status} · torchkiln {kind}")),
        wrap("body", header, tag("nav", tag("div", links)), main, script),
        lang="en",
    )
    files.write_text(folder / NAME, render(Markup("<!doctype html>\n"), page, "\n"))


def _total(section: Section) -> Content:
    if section.total is None:
        return None
    return tag("small", f"{section.total:,}")


@functools.cache
def _fixed_parts() -> tuple[Content, Content]:
    style, script = (
        Path(__file__).with_name(f"report.{suffix}").read_text("utf-8") for suffix in ("css", "js")
    )
    policy = (
        f"default-src 'none'; style-src {_source(style)}; script-src {_source(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    head = (
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", name="referrer", content="no-referrer"),
        # Without an icon of its own, a page that is served asks the server for one.
        tag("link", rel="icon", href="data:,"),
        tag("style", Markup(style)),
    )
    return head, tag("script", Markup(script))


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
