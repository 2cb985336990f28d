"""Tell the user's frames from those of torch, of Python and of the probe."""

from __future__ import annotations

import linecache
import os
import re
import sysconfig
from collections.abc import Iterable
from typing import Any

import torch

_HIDDEN = tuple(os.path.dirname(file) + os.sep for file in (torch.__file__, __file__))
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_RESUMED = re.compile(r"torch_dynamo_resume_in_(.+)_at_\d+")
_PRINTED_FRAME = re.compile(r'^\s*File "(.+)", line (\d+), in (.+)$', re.MULTILINE)

Place = tuple[str, int, str]
"""A file, a line and a function."""


def user_frames(places: Iterable[Place]) -> list[dict[str, Any]]:
    """The user's part of a stack, outermost first; or its last frame, if the model is all torch's own."""
    stack = [place for place in places if not place[0].startswith(("<", _HIDDEN[1]))]
    frames: list[dict[str, Any]] = []
    for file, line, function in [place for place in stack if _is_users(place[0])] or stack[-1:]:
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


def _is_users(file: str) -> bool:
    in_python = file.startswith(_STANDARD_LIBRARY) and "-packages" + os.sep not in file
    return not in_python and not file.startswith(_HIDDEN)
