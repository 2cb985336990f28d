"""Hear why Dynamo compiles a function again."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from types import CodeType
from typing import Any

from ...formats.compile_jobs import RecompileEvent
from ...formats.graph_breaks import without_values
from ...formats.stack import StackFrame
from ..failures import private_api
from ..watcher import module_files
from . import hooks
from .frames import CodePosition, printed_frames, running_frames, start_of, user_frames

_COMPILE_ID = re.compile(r"^(?:!\d+/?)?(?:\d+/\d+(?:_\d+)?)?: ")
_COMMENT = re.compile(r"  +# .*", re.DOTALL)
_GUARDED_LINE = re.compile(r"# ([^#\n]+\.py):(\d+) in (\S+)")
# `torch.cond` and its kind compile one function of their own for every use.
_TORCH_OWN = os.path.join("torch", "_higher_order_ops")


class RecompileListener:
    """Adds each recompile to `events`. It hooks into Dynamo for the rest of the process."""

    def __init__(self, events: list[RecompileEvent]) -> None:
        self.mode = ""
        self.is_listening = True
        self.count = 0
        self._events = events
        self._open: dict[object, RecompileEvent] = {}
        """The events of this run of the model, by what makes two recompiles alike."""
        self._latest: dict[CodeType, RecompileEvent] = {}
        name = "get_and_maybe_log_recompilation_reasons"
        hooks.wrap("torch._dynamo.convert_frame:", name, self._on_reasons, needs=("frame",))

    def start_run(self) -> None:
        """Count afresh, since Dynamo has been reset."""
        self._open.clear()
        self._latest.clear()

    def note_limit(self, code: CodeType) -> None:
        """Hear that Dynamo has refused the last recompile of a function."""
        if self.is_listening and code in self._latest:
            self._latest[code].hits_limit = True

    def _on_reasons(self, call: Callable[[], list[str]], arguments: Mapping[str, Any]) -> list[str]:
        reasons = call()
        code = arguments["frame"].f_code
        if self.is_listening and not arguments.get("skip_logging") and _TORCH_OWN not in code.co_filename:
            # There is one for each earlier compilation, the one last used first.
            self._add(code, _COMPILE_ID.sub("", reasons[0]) if reasons else "Dynamo gives no reason")
        return reasons

    def _add(self, code: CodeType, reason: str) -> None:
        guard = _COMMENT.sub("", reason.partition("\n")[0]).strip()
        running = running_frames()
        function = (user_frames([*running, start_of(code)]) or [StackFrame(*start_of(code), "")])[-1]
        place = (user_frames([start_of(code), *guarded_lines(reason, code)]) or [function])[-1]
        key = (code.co_filename, code.co_firstlineno, code.co_name, place, without_values(guard), self.mode)
        if key not in self._open:
            self._open[key] = RecompileEvent(guard=guard, function=function, place=place, mode=self.mode)
            self._events.append(self._open[key])
        self._latest[code] = self._open[key]
        self._open[key].count += 1
        self.count += 1


def guarded_lines(reason: str, code: CodeType) -> list[CodePosition]:
    """Find the lines that a guard was made for, outermost first."""
    if stack := printed_frames(reason):
        return stack
    # Without a stack, torch names one line, by a path that it has cut short, even in the middle of a name.
    shorten = private_api("torch.utils._traceback:shorten_filename", hooks.FEATURE)
    for short, line, function in _GUARDED_LINE.findall(reason)[:1]:
        for file in (code.co_filename, *module_files()):
            if shorten(file) == short:
                return [CodePosition(file, int(line), function)]
    return []
