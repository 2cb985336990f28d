"""Take out of torch's messages what differs between machines and between runs."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..formats.messages import as_message
from ..formats.stack import StackFrame

_ADDRESS = re.compile(r" at 0x[0-9a-f]+\b|(?<=[(=:\s])0x[0-9a-f]{8,}\b")
_UNIQUE_SUFFIX = re.compile(r"_[0-9a-f]{8}(?:_[0-9a-f]{4}){3}_[0-9a-f]{12}\b")
_OBJECT_ID = re.compile(r"(?<![\d.])(?:9\d{13}|1[0-4]\d{13})(?![\d.])")
_PATH_START = re.compile(r"(?:(?<![\w./:<>)\]}])|(?<=-[IL]))/(?=[\w.])")
_PATH_END = re.compile(r"""[\s'"`:,;)>\]]|$""")
_LONGEST_PATH = 1000


@dataclass(frozen=True)
class Portable:
    """Rewrites frames and texts so that they are the same on every machine and in every run."""

    label: Callable[[Path], str] = str
    """Names a file."""
    scratch: Path | None = None
    """The folder of torch's temporary files, which are gone by now."""

    def frame(self, raw: StackFrame | Mapping[str, object]) -> StackFrame:
        """Give a frame with a label in place of its path."""
        frame = as_message(StackFrame, raw)
        return dataclasses.replace(frame, file=self.label(Path(frame.file)))

    def text(self, text: str) -> str:
        """Give a text without addresses, and with a label for each path that exists."""
        if self.scratch:
            text = re.sub(rf"{re.escape(str(self.scratch))}(?:/tmp\w{{8}})?", "<temp>", text)
        text = _UNIQUE_SUFFIX.sub("", text)
        text = _ADDRESS.sub("", text)
        text = _OBJECT_ID.sub("<id>", text)
        return self._label_paths(text)

    def _label_paths(self, text: str) -> str:
        pieces = []
        while slash := _PATH_START.search(text):
            start = slash.start()
            if path := _existing_path(text[start : start + _LONGEST_PATH]):
                pieces.append(text[:start] + self.label(Path(path)))
                text = text[start + len(path) :]
            else:
                # The slash and the character after it are plain text.
                pieces.append(text[: start + 2])
                text = text[start + 2 :]
        return "".join(pieces) + text


def _existing_path(text: str) -> str:
    """Find the longest start of the line that names a file.

    Only the disk knows where a path with spaces ends.
    """
    line = text.partition("\n")[0]
    for end in reversed([match.start() for match in _PATH_END.finditer(line)]):
        for path in (line[:end], line[:end].rstrip(".")):
            if os.path.lexists(path):
                return path.rstrip(".")
    return ""
