"""Unified diffs in git's format, over bytes."""

from __future__ import annotations

import difflib
import io
from collections.abc import Iterator, Sequence

Kept = tuple[int, int, int]
"""A run of equal lines: where it starts in the old file and in the new one, from 0, and its length."""


def file_diff(path: str, old: bytes | None, new: bytes, kept: Sequence[Kept] = ()) -> bytes:
    name = path.encode()
    head = b"diff --git a/%s b/%s\n" % (name, name)
    head += b"new file mode 100644\n" if old is None else b""
    if not old and not new:
        return head
    head += b"--- %s\n+++ b/%s\n" % (b"/dev/null" if old is None else b"a/" + name, name)
    lines = _hunks(io.BytesIO(old or b"").readlines(), io.BytesIO(new).readlines(), kept)
    return head + b"".join(
        each if each.endswith(b"\n") else each + b"\n\\ No newline at end of file\n" for each in lines
    )


class _Matcher(difflib.SequenceMatcher[bytes]):
    """Searches only between the runs that are known to be equal, which is many times faster."""

    def __init__(self, old: list[bytes], new: list[bytes], kept: Sequence[Kept]) -> None:
        super().__init__(None, [], [])
        self.old, self.new, self.kept = old, new, kept

    def get_matching_blocks(self) -> list[difflib.Match]:
        blocks: list[Kept] = []
        i = j = 0
        for run in (*self.kept, (len(self.old), len(self.new), 0)):
            between = difflib.SequenceMatcher(None, self.old[i : run[0]], self.new[j : run[1]])
            blocks += [(i + a, j + b, size) for a, b, size in between.get_matching_blocks() if size]
            blocks.append(run)
            i, j = run[0] + run[2], run[1] + run[2]
        joined: list[difflib.Match] = []
        for a, b, size in blocks:
            if size and joined and (joined[-1].a + joined[-1].size, joined[-1].b + joined[-1].size) == (a, b):
                joined[-1] = joined[-1]._replace(size=joined[-1].size + size)
            else:
                joined.append(difflib.Match(a, b, size))
        return joined


def _hunks(old: list[bytes], new: list[bytes], kept: Sequence[Kept]) -> Iterator[bytes]:
    for group in _Matcher(old, new, kept).get_grouped_opcodes():
        yield b"@@ -%s +%s @@\n" % (_range(group[0][1], group[-1][2]), _range(group[0][3], group[-1][4]))
        for tag, old_start, old_end, new_start, new_end in group:
            yield from ((b" " if tag == "equal" else b"-") + line for line in old[old_start:old_end])
            if tag != "equal":
                yield from (b"+" + line for line in new[new_start:new_end])


def _range(start: int, end: int) -> bytes:
    return b"%d,%d" % (start + (end > start), end - start)
