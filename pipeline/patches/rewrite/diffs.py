"""Unified diffs over bytes."""

from __future__ import annotations

import difflib
import io


def file_diff(path: str, old: bytes | None, new: bytes) -> bytes:
    """Return the change to one file, for `git apply` or `patch -p1`. `old` is `None` for a new file.

    It starts as `diff -u` does. After `diff --git`, git takes the paths from the top of the repository, and
    skips without a word those that are not in the current folder.
    """
    header = f"diff -u a/{path} b/{path}\n".encode()
    if old is None and not new:
        # Only git's own header can tell of an empty file, so a line is added and taken away.
        return header + _hunks(path, None, b"\n") + _hunks(path, b"\n", b"")
    return header + _hunks(path, old, new)


def _hunks(path: str, old: bytes | None, new: bytes) -> bytes:
    old_name = b"/dev/null" if old is None else f"a/{path}".encode()
    new_name = f"b/{path}".encode()
    diff = []
    for line in difflib.diff_bytes(difflib.unified_diff, _lines(old or b""), _lines(new), old_name, new_name):
        diff.append(line)
        if not line.endswith(b"\n"):
            diff.append(b"\n\\ No newline at end of file\n")
    return b"".join(diff)


def _lines(data: bytes) -> list[bytes]:
    """Split as git and patch do: at `\\n` alone, where `splitlines` would split at `\\r` too."""
    return io.BytesIO(data).readlines()
