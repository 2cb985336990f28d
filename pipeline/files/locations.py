"""Lists and mappings that remember where, and how, each entry was written."""

from __future__ import annotations

from typing import Any


class _Located:
    def __init__(self, line: int = 1) -> None:
        self.line = line
        self.lines: dict[object, int] = {}
        """The line of each key or index."""
        self.texts: dict[object, str] = {}
        """The spelling of each value that was read as a number, a truth value or a date."""


class LocatedDict(_Located, dict[Any, Any]):
    """A `dict` with the line of each key."""


class LocatedList(_Located, list[Any]):
    """A `list` with the line of each item."""


def line_of(container: object, key: object = None) -> int | None:
    """Return the line of a key or index, or else of the container. Data that no reader made has none."""
    if isinstance(container, _Located):
        return container.lines.get(key, container.line)
    return None


def text_of(container: Any, key: object) -> Any:
    """Return an entry as it was spelt: `1.10`, `no` and `010` as those strings. Null and containers stay."""
    if isinstance(container, _Located) and key in container.texts:
        return container.texts[key]
    return container[key]
