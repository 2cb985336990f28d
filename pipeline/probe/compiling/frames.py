"""Tell the user's frames from those of torch, of Python and of the probe."""

from __future__ import annotations

import linecache
import os
import re
from collections.abc import Iterable
from typing import Any

import torch

from ...installation import is_standard_library
from ..watching import FOLDER

_TORCH = os.path.dirname(torch.__file__) + os.sep
_MACHINERY = ("<", FOLDER, os.path.join(_TORCH, "_dynamo", ""))
_RESUMED = re.compile(r"torch_dynamo_resume_in_(.+)_at_\d+")
_PRINTED_FRAME = re.compile(r'^\s*File "(.+)", line (\d+), in (.+)$', re.MULTILINE)

Place = tuple[str, int, str]
"""A file, a line and a function."""


def user_frames(places: Iterable[Place]) -> list[dict[str, Any]]:
    """The user's part of a stack, outermost first; or its last frame, if the model is all torch's own."""
    stack = [
        place for place in places if not place[0].startswith(_MACHINERY) and not is_standard_library(place[0])
    ]
    frames: list[dict[str, Any]] = []
    for file, line, function in [place for place in stack if not place[0].startswith(_TORCH)] or stack[-1:]:
        resumed = _RESUMED.fullmatch(function)
        name = resumed[1] if resumed else function
        # After a break, Dynamo calls the rest of a function as if it were another.
        if resumed and frames and (frames[-1]["file"], frames[-1]["function"]) == (file, name):
            frames.pop()
        source = linecache.getline(file, line).strip()
        frames.append({"file": file, "line": line, "function": name, "source": source})
    return frames


def node_place(node: Any) -> dict[str, Any] | None:
    """The user's line that gave rise to a node of an FX graph."""
    printed = _PRINTED_FRAME.findall(node.meta.get("stack_trace") or "")
    frames = user_frames((file, int(line), function) for file, line, function in printed)
    return frames[-1] if frames else None
