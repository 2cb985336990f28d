"""Group a stage's warnings by kind, so that many of one kind do not hide the others."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

_MOST_OF_A_KIND = 3
_MOST_LINES_OF_A_KIND = 12
_MOST_KINDS = 10
# Whatever names a place or a thing: quoted text, and words with a digit, a capital or punctuation inside.
_PARTICULAR = re.compile(r"'[^']*'|`[^`]*`|\S*(?:[\d_/\[]|\w[.:]+\w|[a-z][A-Z])\S*")
_WORDS_OF_A_KIND = 6


def grouped(warnings: Sequence[str]) -> Iterator[str]:
    """Yield the first few of each kind, and then how many more there are."""
    kinds: dict[tuple[str, ...], list[str]] = {}
    for warning in warnings:
        words = re.findall(r"[A-Za-z]+", _PARTICULAR.sub("", warning.partition("\n")[0]))
        kinds.setdefault(tuple(words[:_WORDS_OF_A_KIND]), []).append(warning)
    groups = list(kinds.values())
    for group in groups[:_MOST_KINDS]:
        shown = lines = 0
        while shown < min(len(group), _MOST_OF_A_KIND) and lines < _MOST_LINES_OF_A_KIND:
            lines += group[shown].count("\n") + 1
            yield group[shown]
            shown += 1
        if shown < len(group):
            yield f"{len(group) - shown} more of this kind are in report.html and run.json"
    if others := sum(map(len, groups[_MOST_KINDS:])):
        yield f"{others} more are in report.html and run.json"
