"""Mark, in a profile, which module and which patch is running.

A Python profile function does this because it leaves the model alone: hooks and torch function modes
turn off the fast paths of torch's own layers, and so change the operators.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType
from typing import NamedTuple

import torch

from .. import model
from ..failures import private_api
from .patches import PatchFinder

FEATURE = "Tracing a model's operators"
MODEL, LOSS, AUTOGRAD = "(model)", "(loss)", "(autograd)"


@dataclass(frozen=True)
class OperatorCaller:
    """The module, and the patch if any, whose code calls an operator."""

    module: str = AUTOGRAD
    """The path of the calling module, or one of the names in brackets above."""
    patch: str | None = None


class _OpenRange(NamedTuple):
    frame: FrameType | None
    """The call whose return closes it."""
    caller: OperatorCaller
    marker: contextlib.AbstractContextManager[object]


class CallerMarker:
    """Opens a named range of the profiler for each Python call that changes the caller."""

    def __init__(self, module: torch.nn.Module, patches: PatchFinder) -> None:
        self.callers: dict[str, OperatorCaller] = {}
        """By the name of the range."""
        self._paths = {id(part): path or MODEL for path, part in module.named_modules()}
        self._patches = patches
        self._make_range = private_api("torch._C._profiler:_RecordFunctionFast", FEATURE)
        self._higher_order = private_api("torch._ops:HigherOrderOperator.__call__.__code__", FEATURE)
        self._open = [_OpenRange(None, OperatorCaller(), contextlib.nullcontext())]

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Follow the Python calls of this thread, for as long as the context lasts."""
        previous = sys.getprofile()
        sys.setprofile(self._on_event)
        try:
            yield
        finally:
            sys.setprofile(previous)

    def _on_event(self, frame: FrameType, event: str, _: object) -> None:
        if event == "call":
            self._on_call(frame)
        elif event == "return" and frame is self._open[-1].frame:
            self._open.pop().marker.__exit__(None, None, None)

    def _on_call(self, frame: FrameType) -> None:
        outer = self._open[-1].caller
        if frame.f_code is self._higher_order:
            self._enter(frame, outer, f"higher_order::{frame.f_locals['self'].name()}")
            return
        inner = self._caller_in(frame, outer)
        if inner is not outer:
            name = f"caller {len(self.callers)}"
            self.callers[name] = inner
            self._enter(frame, inner, name)

    def _enter(self, frame: FrameType, caller: OperatorCaller, name: str) -> None:
        marker = self._make_range(name)
        marker.__enter__()
        self._open.append(_OpenRange(frame, caller, marker))

    def _caller_in(self, frame: FrameType, caller: OperatorCaller) -> OperatorCaller:
        """Find the caller inside a new frame. It is the very same object if nothing changes."""
        code = frame.f_code
        if code.co_name in ("_call_impl", "forward") and code.co_argcount:
            receiver = frame.f_locals.get(code.co_varnames[0])
            path = self._paths.get(id(receiver), caller.module)
            if path != caller.module:
                caller = OperatorCaller(path)
        elif code is model.loss_of.__code__:
            return OperatorCaller(LOSS)
        patch = self._patches.running_in(frame, caller.patch)
        if patch == caller.patch:
            return caller
        return OperatorCaller(caller.module, patch)
