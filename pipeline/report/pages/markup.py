"""HTML from text. Everything is escaped unless it is `Markup`, which only this module and `document` make.

Every run writes a report, and a template engine's import and compile would cost more than all the rest.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable

from markupsafe import Markup, escape

Content = str | Iterable["Content"] | None
"""Text, markup, nothing, or any number of these."""

_VOID = ("br", "col", "input", "link", "meta")


def tag(selector: str, /, *children: Content, **attributes: object) -> Markup:
    """`tag("td.number", "3", aria_label="three")`. The selector is never a user's text.

    An attribute that is `None` or `False` is left out.
    """
    start, end = _ends(selector)
    for name, value in attributes.items():
        if value is not None and value is not False:
            start += f' {name.replace("_", "-")}="{"" if value is True else escape(str(value))}"'
    # Markup's own constructor takes several times as long, and a page has thousands of elements.
    return str.__new__(Markup, f"{start}>{_flatten(children)}{end}")


def join(*children: Content) -> Markup:
    return Markup(_flatten(children))


def _flatten(children: Iterable[Content]) -> str:
    parts: list[str] = []
    for child in children:
        if type(child) is Markup:
            parts.append(child)
        elif isinstance(child, str):
            parts.append(escape(child))
        elif child is not None:
            parts.append(_flatten(child))
    return "".join(parts)


@functools.cache
def _ends(selector: str) -> tuple[str, str]:
    name, *classes = selector.split(".")
    start = f'<{name} class="{" ".join(classes)}"' if classes else f"<{name}"
    return start, "" if name in _VOID else f"</{name}>"
