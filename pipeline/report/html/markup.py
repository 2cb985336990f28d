"""HTML from text. Everything is escaped unless it is `Markup`, which only this module and `page.py` make.

Every run writes a report, and a template engine's import and compile would cost more than all the rest.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Mapping

from markupsafe import Markup, escape

from ...wording import printable

Content = str | Iterable["Content"] | None
"""Text, markup, nothing, or any number of these."""

_VOID = ("br", "col", "input", "link", "meta")
_SPECIAL = re.compile("[&<>\"']")


def tag(selector: str, /, *children: Content, **attributes: object) -> Markup:
    """Make an element, as in `tag("td.number", "3", aria_label="three")`.

    The selector is never a user's text. An attribute that is `None` or `False` is left out.
    """
    start, end = _ends(selector)
    parts = [_start_tag(start, attributes)]
    _collect(children, parts)
    parts.append(end)
    # Markup's own constructor takes several times as long, and a page has thousands of elements.
    return str.__new__(Markup, "".join(parts))


def wrap(selector: str, /, *children: Content, **attributes: object) -> Content:
    """Make an element in pieces, so that a large table is not copied for each element around it."""
    start, end = _ends(selector)
    return Markup(_start_tag(start, attributes)), children, Markup(end)


def template(shape: Markup) -> Callable[..., Markup]:
    """Make a function that fills each `{}` in `shape`. It is faster than nested calls of `tag`."""
    fill = str(shape).format

    def filled(*values: str) -> Markup:
        escaped = [value if type(value) is Markup else _escape(value) for value in values]
        return str.__new__(Markup, fill(*escaped))

    return filled


def joined(parts: Iterable[Markup]) -> Markup:
    """Put pieces of markup together."""
    return str.__new__(Markup, "".join(parts))


def render(*children: Content) -> str:
    """Turn content into HTML."""
    parts: list[str] = []
    _collect(children, parts)
    return "".join(parts)


def _start_tag(start: str, attributes: Mapping[str, object]) -> str:
    for name, value in attributes.items():
        if value is None or value is False:
            continue
        text = "" if value is True else _escape(str(value))
        start += f' {name.replace("_", "-")}="{text}"'
    return start + ">"


def _collect(children: Iterable[Content], parts: list[str]) -> None:
    for child in children:
        if type(child) is Markup:
            parts.append(child)
        elif isinstance(child, str):
            parts.append(_escape(child))
        elif child is not None:
            _collect(child, parts)


def _escape(text: str) -> str:
    if text.isprintable() and not _SPECIAL.search(text):
        return text
    return escape(printable(text))


@functools.cache
def _ends(selector: str) -> tuple[str, str]:
    name, *classes = selector.split(".")
    start = f'<{name} class="{" ".join(classes)}"' if classes else f"<{name}"
    return start, "" if name in _VOID else f"</{name}>"
