"""Small helpers that keep messages in one voice."""

import re
from collections.abc import Iterable, Mapping

# Control characters from a user's file could rewrite the terminal, and bidirectional marks reorder it.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out the characters that would act on a terminal."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def count(number: int, noun: str, plural: str | None = None) -> str:
    """Put a number before its noun: `1 patch`, `2 patches`."""
    if number == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith(("ch", "s", "x")) else "s"
    return f"{number:,} {plural or noun + ending}"


def listing(items: Iterable[str], most: int = 5) -> str:
    """List the first few items: `a, b and 3 more`."""
    names = list(items)
    shown = ", ".join(names[:most])
    if len(names) > most:
        return f"{shown} and {len(names) - most} more"
    return shown


def byte_size(size: float) -> str:
    """Word a number of bytes: `1.5 MB`."""
    if abs(size) < 1000:
        return f"{size:.0f} B"
    for unit in ("kB", "MB", "GB"):
        size /= 1000
        if abs(size) < 1000:
            return f"{size:.1f} {unit}"
    return f"{size / 1000:.1f} TB"


def byte_sizes(parts: Mapping[str, int]) -> str:
    """Name each part that is not empty, with its size."""
    return ", ".join(f"{name} {byte_size(size)}" for name, size in parts.items() if size)
