"""Unified diffs in git's format, over bytes."""

from __future__ import annotations

import difflib
import io


def file_diff(path: str, old: bytes | None, new: bytes) -> bytes:
    """Return the change to one file, for `git apply` or `patch -p1`. `old` is `None` for a new file."""
    old_name = f"a/{path}".encode()
    new_name = f"b/{path}".encode()
    diff = [b"diff --git %s %s\n" % (old_name, new_name)]
    if old is None:
        diff.append(b"new file mode 100644\n")
        old_name = b"/dev/null"
    for line in difflib.diff_bytes(difflib.unified_diff, _lines(old or b""), _lines(new), old_name, new_name):
        diff.append(line)
        if not line.endswith(b"\n"):
            diff.append(b"\n\\ No newline at end of file\n")
    return b"".join(diff)


def _lines(data: bytes) -> list[bytes]:
    """Split as git and patch do: at `\\n` alone, where `splitlines` would split at `\\r` too."""
    return io.BytesIO(data).readlines()
