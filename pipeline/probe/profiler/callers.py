"""Mark, in a profile, which module and which patch is running.

A Python profile function does this because it leaves the model alone: hooks and torch function modes
turn off the fast paths of torch's own layers, and so change the operators.
"""

from __future__ import annotations

import contextlib
import dataclasses
import sys
from collections.abc import Iterator, Mapping
from types import CodeType, FrameType

import torch

from ..failures import JobFailed, private_api
from ..loss import loss_of
from .patches import PatchFinder

FEATURE = "Tracing a model's operators"

MODEL = "(model)"
LOSS = "(loss)"
AUTOGRAD = "(autograd)"
AUTOCAST = "(autocast)"
OPTIMIZER = "(optimizer)"
CLIPPING = "(clipping)"
# Only a command has the next four.
SCRIPT = "(script)"
IMPORT = "(import)"
INITIALISATION = "(initialisation)"
GENERATE = "(generate)"
UNSEEN = "(unseen)"
"""The probe's own work, Dynamo's, and what stands in for a kernel on fake tensors. All are left out."""

_METHODS = frozenset(("_call_impl", "forward", "__init__", "generate", "step", "zero_grad"))
_SCALER_METHODS = frozenset(("scale", "unscale_", "step", "update"))
_BLOCK_START = "profiler::_record_function_enter_new"
_BLOCK_END = "profiler::_record_function_exit._RecordFunction"
_ON_FAKE_TENSORS = {"__torch_dispatch__": "fake_tensor.py", "_compile": "convert_frame.py"}
_CLIPPING_PREFIXES = ("clip_grad", "_clip_grad")


@dataclasses.dataclass(frozen=True)
class OperatorCaller:
    """The module, and the patch if any, whose code calls an operator."""

    module: str = AUTOGRAD
    """The path of the calling module, or one of the names in brackets above."""
    patch: str | None = None
    mode: str | None = None
    """In a command: that of the outermost call which is under way."""


@dataclasses.dataclass
class _OpenRange:
    frame: FrameType | None
    """The call whose return closes it."""
    caller: OperatorCaller
    name: str
    marker: contextlib.AbstractContextManager[object] = dataclasses.field(init=False)


def paths_in(module: torch.nn.Module) -> dict[int, str]:
    """Name each part of a module, by its `id`."""
    return {id(part): path or MODEL for path, part in module.named_modules()}


class CallerMarker:
    """Opens a named range of the profiler for each Python call that changes the caller.

    `outermost` is the caller where no other is found: `SCRIPT` in a command.
    """

    def __init__(self, paths: Mapping[int, str], patches: PatchFinder, outermost: str = AUTOGRAD) -> None:
        self.callers: dict[str, OperatorCaller] = {}
        """By the name of the range."""
        self.outermost = OperatorCaller(outermost)
        self.foreign_ranges = 0
        """How many `record_function` blocks are open."""
        self._names: dict[OperatorCaller, str] = {}
        self._paths = paths
        self._patches = patches
        self._make_range = private_api("torch._C._profiler:_RecordFunctionFast", FEATURE)
        self._higher_order = private_api("torch._ops:HigherOrderOperator.__call__.__code__", FEATURE)
        self._profiler_start = private_api("torch.autograd.profiler:profile._prepare_trace.__code__", FEATURE)
        block = torch.autograd.profiler.record_function
        self._block_edges = {
            id(block.__enter__.__code__): _BLOCK_START,
            id(block.__exit__.__code__): _BLOCK_END,
        }
        self._open: list[_OpenRange] = []
        self._outer_hook = sys.getprofile()

    @property
    def is_listening(self) -> bool:
        """Whether Python still reports this thread's calls here."""
        return sys.getprofile() == self._on_event

    def start(self) -> None:
        """Follow the Python calls of this thread. Ranges that `stop` has closed are opened again."""
        for open_range in self._open:
            self._begin(open_range)
        sys.setprofile(self._on_event)

    def stop(self) -> None:
        """Follow no more calls, and close the ranges: none may outlive the profile that it began in."""
        sys.setprofile(self._outer_hook)
        for open_range in reversed(self._open):
            open_range.marker.__exit__(None, None, None)

    @contextlib.contextmanager
    def calling_as(self, caller: OperatorCaller) -> Iterator[None]:
        """Set the caller for a block. In an `UNSEEN` one, no call changes it."""
        hook = sys.getprofile()
        if caller.module == UNSEEN:
            sys.setprofile(None)
        self._enter(None, caller)
        try:
            yield
        finally:
            self._open.pop().marker.__exit__(None, None, None)
            if caller.module == UNSEEN:
                sys.setprofile(hook)

    def _on_event(self, frame: FrameType, event: str, _: object) -> None:
        if event == "call":
            self._on_call(frame)
        elif event == "return" and self._open and frame is self._open[-1].frame:
            self._open.pop().marker.__exit__(None, None, None)

    def _on_call(self, frame: FrameType) -> None:
        code = frame.f_code
        outer = self._open[-1].caller if self._open else self.outermost
        if id(code) in self._block_edges:
            self._on_block_edge(self._block_edges[id(code)])
        if code is self._higher_order:
            self._enter(frame, outer, f"higher_order::{frame.f_locals['self'].name()}")
            return
        if code is self._profiler_start:
            raise JobFailed(
                "torch's profiler cannot run twice, and torchkiln traces with it. Turn yours off."
            )
        place = self._place_of(frame, code, outer.module)
        if place == outer.module:
            patch = self._patches.running_in(frame, outer.patch)
        elif place == LOSS:
            patch = None
        else:
            patch = self._patches.running_in(frame, None)
        if place != outer.module or patch != outer.patch:
            self._enter(frame, OperatorCaller(place, patch, outer.mode))

    def _on_block_edge(self, operator: str) -> None:
        self.foreign_ranges += 1 if operator == _BLOCK_START else -1
        # A command's list has all that it dispatches, and the profiler leaves out its own two operators.
        if self.outermost.module == SCRIPT:
            with self._make_range(operator):
                pass

    def _enter(self, frame: FrameType | None, caller: OperatorCaller, name: str | None = None) -> None:
        if name is None:
            name = self._names.setdefault(caller, f"caller {len(self._names)}")
            self.callers[name] = caller
        open_range = _OpenRange(frame, caller, name)
        self._begin(open_range)
        self._open.append(open_range)

    def _begin(self, open_range: _OpenRange) -> None:
        open_range.marker = self._make_range(open_range.name)
        open_range.marker.__enter__()

    def _place_of(self, frame: FrameType, code: CodeType, outer: str) -> str:
        """Find the module, or the name in brackets, that a new frame belongs to."""
        name = code.co_name
        if code.co_argcount and (name in _METHODS or name in _SCALER_METHODS):
            return self._place_of_method(frame.f_locals.get(code.co_varnames[0]), name, outer)
        if code is loss_of.__code__:
            return LOSS
        if name in _ON_FAKE_TENSORS and code.co_filename.endswith(_ON_FAKE_TENSORS[name]):
            return UNSEEN
        if name.startswith(_CLIPPING_PREFIXES):
            return CLIPPING
        if name == "_find_and_load" and self.outermost.module == SCRIPT:
            return IMPORT
        return outer

    def _place_of_method(self, receiver: object, name: str, outer: str) -> str:
        if name in ("_call_impl", "forward"):
            return self._paths.get(id(receiver), outer)
        # By `type`: an object that is being initialised may not survive a look at its `__class__`.
        kind = type(receiver)
        if issubclass(kind, torch.optim.Optimizer):
            return OPTIMIZER
        if issubclass(kind, torch.amp.GradScaler):
            return AUTOCAST
        if outer in (SCRIPT, IMPORT) and issubclass(kind, torch.nn.Module):
            return {"__init__": INITIALISATION, "generate": GENERATE}.get(name, outer)
        return outer
