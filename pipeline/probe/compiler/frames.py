"""Tell the user's frames from those of torch, of Python and of the probe."""

from __future__ import annotations

import linecache
import os
import re
import traceback
from collections.abc import Iterable
from types import CodeType
from typing import NamedTuple

import torch

from ...formats.stack import StackFrame
from ...installation import is_standard_library
from ..watcher import FOLDER

_TORCH = os.path.dirname(torch.__file__) + os.sep
_MACHINERY = ("<", FOLDER, os.path.join(_TORCH, "_dynamo", ""))
_RESUMED = re.compile(r"torch_dynamo_resume_in_(.+)_at_\d+")
_PRINTED_FRAME = re.compile(r'^\s*File "(.+)", line (\d+), in (.+)$', re.MULTILINE)


class CodePosition(NamedTuple):
    """A line of a function, which may be anyone's."""

    file: str
    line: int
    function: str


def user_frames(positions: Iterable[CodePosition]) -> list[StackFrame]:
    """Give the user's part of a stack, outermost first; or its last frame, if the model is all torch's."""
    stack = [position for position in positions if not _is_machinery(position.file)]
    outside_torch = [position for position in stack if not position.file.startswith(_TORCH)]
    frames: list[StackFrame] = []
    for file, line, function in outside_torch or stack[-1:]:
        # After a break, Dynamo calls the rest of a function as if it were another.
        if resumed := _RESUMED.fullmatch(function):
            function = resumed[1]
            if frames and (frames[-1].file, frames[-1].function) == (file, function):
                frames.pop()
        frames.append(StackFrame(file, line, function, linecache.getline(file, line).strip()))
    return frames


def start_of(code: CodeType) -> CodePosition:
    """Give the first line of a function."""
    return CodePosition(code.co_filename, code.co_firstlineno, code.co_name)


def running_frames() -> list[CodePosition]:
    """Give this thread's stack, outermost first."""
    stack = reversed(list(traceback.walk_stack(None)))
    return [
        CodePosition(frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in stack if line
    ]


def printed_frames(text: str) -> list[CodePosition]:
    """Read the frames of a stack that Python has printed."""
    return [CodePosition(file, int(line), function) for file, line, function in _PRINTED_FRAME.findall(text)]


def node_place(node: torch.fx.Node) -> StackFrame | None:
    """Find the user's line that gave rise to a node of an FX graph."""
    frames = user_frames(printed_frames(node.meta.get("stack_trace") or ""))
    return frames[-1] if frames else None


def _is_machinery(file: str) -> bool:
    return file.startswith(_MACHINERY) or is_standard_library(file)
