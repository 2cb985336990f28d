"""Lists and mappings that remember where each entry was written."""

from __future__ import annotations

from typing import Any


class _Located:
    def __init__(self, line: int = 1) -> None:
        self.line = line
        self.lines: dict[Any, int] = {}
        self.texts: dict[Any, str] = {}


class LocatedDict(_Located, dict[Any, Any]):
    """A `dict` with the line of each key."""


class LocatedList(_Located, list[Any]):
    """A `list` with the line of each item."""


def line_of(container: object, key: object = None) -> int | None:
    """The line of a key or index, else of the container itself; `None` for data that no reader made."""
    return container.lines.get(key, container.line) if isinstance(container, _Located) else None


def text_of(container: Any, key: object) -> Any:
    """An entry as it was spelt: `1.10`, `no` and `010` as those strings. Null and containers stay."""
    if isinstance(container, _Located) and key in container.texts:
        return container.texts[key]
    return container[key]
