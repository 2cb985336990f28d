"""Take out of torch's messages what differs between machines and between runs."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..formats.stack import StackFrame

_ADDRESS = re.compile(r" at 0x[0-9a-f]+\b|(?<=[(=:\s])0x[0-9a-f]{8,}\b")
_UNIQUE_SUFFIX = re.compile(r"_[0-9a-f]{8}(?:_[0-9a-f]{4}){3}_[0-9a-f]{12}\b")
_OBJECT_ID = re.compile(r"(?<![\d.])(?:9\d{13}|1[0-4]\d{13})(?![\d.])")
_PATH_START = re.compile(r"(?:(?<![\w./:<>)\]}])|(?<=-[IL]))/(?=[\w.])")
_PATH_END = re.compile(r"""[\s'"`:,;)>\]]|$""")
_LONGEST_PATH = 1000


Frame = StackFrame


@dataclass(frozen=True)
class Portable:
    label: Callable[[Path], str] = str
    """Names a file."""
    scratch: Path | None = None
    """The folder of torch's temporary files, which are gone by now."""

    def frame(self, raw: Mapping[str, Any]) -> Frame:
        return Frame(self.label(Path(raw["file"])), raw["line"], raw["function"], raw["source"])

    def text(self, text: str) -> str:
        """Without addresses, and with a label for each path that exists."""
        if self.scratch:
            text = re.sub(rf"{re.escape(str(self.scratch))}(?:/tmp\w{{8}})?", "<temp>", text)
        rest, done = _OBJECT_ID.sub("<id>", _ADDRESS.sub("", _UNIQUE_SUFFIX.sub("", text))), []
        while start := _PATH_START.search(rest):
            path = _existing_path(rest[start.start() : start.start() + _LONGEST_PATH])
            done += [
                rest[: start.start()],
                self.label(Path(path)) if path else rest[start.start() : start.end() + 1],
            ]
            rest = rest[start.start() + (len(path) or 2) :]
        return "".join(done) + rest


def _existing_path(text: str) -> str:
    """The longest start of the line that names a file. Only the disk knows where a path with spaces ends."""
    line = text.partition("\n")[0]
    for end in reversed([match.start() for match in _PATH_END.finditer(line)]):
        for path in (line[:end], line[:end].rstrip(".")):
            if os.path.lexists(path):
                return path.rstrip(".")
    return ""
