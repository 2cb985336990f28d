"""Save what the steps of a command yield or change, in each of its processes."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator

import torch

from ...formats.comparison import Recording, RecordRequest
from ..command.observer import ModelCall, Observer
from ..profiler.callers import IMPORT
from ..profiler.calls import OperatorCall
from ..profiler.patches import PatchFinder
from ..profiler.whole_run import WholeRunProfile
from .steps import StepRecorder, buffers_of, inputs_of, use_deterministic_algorithms

_WHOLE_CALLS = 8
"""In each step and mode. Of later calls, such as a long evaluation's, large outputs are sampled."""


class CommandRecorder(Observer[Recording]):
    """Saves outputs, losses and gradients as they come, and the state that each step leaves."""

    def __init__(self, request: RecordRequest) -> None:
        self.request = request
        self._operators: set[str] = set()
        self._outside_imports: set[str] = set()
        self._events: Counter[str] = Counter()
        self._prefixes: dict[torch.nn.Module, str] = {}
        """What begins the names in each outermost module. A patch may well change its class's name."""

    def start(self) -> None:
        use_deterministic_algorithms()
        self._profile = WholeRunProfile(self.run.paths, PatchFinder(), self._note_operator)

    def patching(self) -> contextlib.AbstractContextManager[None]:
        """Surround the patching, whose operators baked source may call at another time or never."""
        return self._profile.calling_as(IMPORT)

    def call(self, call: ModelCall) -> object:
        with self._profile.unseen():
            if call.number == 1:
                self._recorder = StepRecorder(self.request.path, self.run.rank, follow=self.request.follow)
            self._note_new_modules()
            label, number = self._label(f"{call.mode}, step {call.step}", "call")
            self._recorder.note("inputs", inputs_of(call.args, call.kwargs))
        with self._profile.model_call(call.name, call.mode):
            output = call.run()
        with self._profile.unseen():
            sample = number > _WHOLE_CALLS
            self._recorder.save_output(output, label, sample=sample)
            self._recorder.save_changes("inputs", inputs_of(call.args, call.kwargs), label, sample=sample)
            if not sample:
                self._recorder.save_changes("buffers", self._buffers(), label)
        return output

    def after_backward(self, loss: object) -> None:
        with self._profile.unseen():
            label, number = self._label(f"step {self.run.step}", "backward pass")
            self._recorder.save_output(loss, label, "the loss")
            # Clipping may hide a wrong scale. What later passes add is seen before the update.
            if number == 1:
                self._recorder.save_gradients(self._parameters(), label)

    def before_update(self, optimizer: torch.optim.Optimizer) -> None:
        with self._profile.unseen():
            self._update, _ = self._label(f"step {self.run.step}'s update", "optimizer")
            self._recorder.before_update(self._trained_by(optimizer), self._update)

    def after_update(self, optimizer: torch.optim.Optimizer) -> None:
        with self._profile.unseen():
            self._recorder.save_changes("parameters", self._trained_by(optimizer), self._update)

    def answer(self) -> Recording:
        self._profile.stop()
        self._recorder.save_changes("buffers", self._buffers(), "at the end")
        self._recorder.save_changes("parameters", self._parameters(), "at the end")
        recording = self._recorder.finish()
        recording.operators = sorted(self._operators)
        recording.only_at_first = sorted(self._operators - self._outside_imports)
        return recording

    def _note_operator(self, call: OperatorCall) -> None:
        self._operators.add(call.name)
        if call.caller.module != IMPORT:
            self._outside_imports.add(call.name)

    def _label(self, step: str, event: str) -> tuple[str, int]:
        """Name the next event of a kind in a step, and give its number there."""
        self._events[step + event] += 1
        number = self._events[step + event]
        if number == 1:
            return step, number
        return f"{step}, {event} {number}", number

    def _note_new_modules(self) -> None:
        for module in self.run.modules.values():
            if module not in self._prefixes and [*module.parameters(), *module.buffers()]:
                prefix = f"module {len(self._prefixes) + 1}" if self._prefixes else ""
                self._prefixes[module] = prefix
                self._recorder.note("buffers", buffers_of(module, prefix))
                self._recorder.note("parameters", module.named_parameters(prefix))

    def _buffers(self) -> Iterator[tuple[str, torch.Tensor]]:
        for module, prefix in self._prefixes.items():
            yield from buffers_of(module, prefix)

    def _parameters(self) -> Iterator[tuple[str, torch.Tensor]]:
        for module, prefix in self._prefixes.items():
            yield from module.named_parameters(prefix)

    def _trained_by(self, optimizer: torch.optim.Optimizer) -> list[tuple[str, torch.Tensor]]:
        """Name an optimizer's tensors. Some are in no module, such as master weights."""
        names = {id(parameter): name for name, parameter in self._parameters()}
        tensors = [tensor for group in optimizer.param_groups for tensor in group["params"]]
        return [
            (names.get(id(tensor), f"number {number} of the optimizer"), tensor)
            for number, tensor in enumerate(tensors, 1)
        ]
