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
from typing import Any

import torch

from .. import model
from ..failures import private_api
from .patches import PatchFinder

FEATURE = "Tracing a model's operators"
MODEL, LOSS, AUTOGRAD = "(model)", "(loss)", "(autograd)"


@dataclass(frozen=True)
class Place:
    module: str = AUTOGRAD
    """The path of the calling module, or one of the names in brackets above."""
    patch: str | None = None


class Marker:
    """Opens a named range of the profiler for each Python call that changes the place."""

    def __init__(self, module: torch.nn.Module, patches: PatchFinder) -> None:
        self.places: dict[str, Place] = {}
        """By the name of the range."""
        self._paths = {id(each): path or MODEL for path, each in module.named_modules()}
        self._patches = patches
        self._range = private_api("torch._C._profiler:_RecordFunctionFast", FEATURE)
        self._higher_order = private_api("torch._ops:HigherOrderOperator.__call__.__code__", FEATURE)
        self._open: list[tuple[FrameType | None, Place, Any]] = [(None, Place(), None)]

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        previous = sys.getprofile()
        sys.setprofile(self._on_event)
        try:
            yield
        finally:
            sys.setprofile(previous)

    def _on_event(self, frame: FrameType, event: str, _: Any) -> None:
        if event == "call":
            place = self._open[-1][1]
            if frame.f_code is self._higher_order:
                self._enter(frame, place, f"higher_order::{frame.f_locals['self'].name()}")
            elif (inner := self._place_in(frame, place)) is not place:
                name = f"place {len(self.places)}"
                self.places[name] = inner
                self._enter(frame, inner, name)
        elif event == "return" and frame is self._open[-1][0]:
            self._open.pop()[2].__exit__(None, None, None)

    def _enter(self, frame: FrameType, place: Place, name: str) -> None:
        opened = self._range(name)
        opened.__enter__()
        self._open.append((frame, place, opened))

    def _place_in(self, frame: FrameType, place: Place) -> Place:
        code = frame.f_code
        if code.co_name in ("_call_impl", "forward") and code.co_argcount:
            path = self._paths.get(id(frame.f_locals.get(code.co_varnames[0])), place.module)
            place = place if path == place.module else Place(path)
        elif code is model.loss_of.__code__:
            return Place(LOSS)
        patch = self._patches.running_in(frame, place.patch)
        return place if patch == place.patch else Place(place.module, patch)
