"""Save what the steps of a command yield or change, in each of its processes."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator

import torch

from ...formats.comparison import Recording, RecordRequest
from ..command.observer import ModelCall, Observer
from ..command.supervisor import observe
from ..profiler.callers import IMPORT
from ..profiler.calls import OperatorCall
from ..profiler.patches import PatchFinder
from ..profiler.whole_run import WholeRunProfile
from .steps import (
    COARSEST_FIRST,
    OperatorLog,
    StepRecorder,
    buffers_of,
    inputs_of,
    use_deterministic_algorithms,
)

_NAMES_OF_ANY_RANK = (
    "operators",
    "only_at_first",
    "not_numbers",
    "blank",
    "opaque",
    "references",
    "between_calls",
    "used_at_import",
)
_WHOLE_CALLS = 8
"""In each step and mode. Of later calls, such as a long evaluation's, large outputs are sampled."""


class CommandRecorder(Observer[Recording]):
    """Saves outputs, losses and gradients as they come, and the state that each step leaves."""

    def __init__(self, request: RecordRequest) -> None:
        self.request = request
        self._events: Counter[str] = Counter()
        self._update = "step 1's update"
        """An optimizer that calls the model itself begins its first step before there is a model."""
        self._prefixes: dict[torch.nn.Module, str] = {}
        """What begins the names in each outermost module. A patch may well change its class's name."""

    def unseen(self) -> contextlib.AbstractContextManager[None]:
        """Surround the saving of values."""
        return contextlib.nullcontext()

    def make_call(self, call: ModelCall) -> object:
        """Make the call whose values are saved."""
        return call.run()

    def call(self, call: ModelCall) -> object:
        with self.unseen():
            if call.number == 1:
                self._recorder = StepRecorder(self.request.path, self.run.rank, follow=self.request.follow)
            self._note_new_modules()
            label, number = self._label(f"{call.mode}, step {call.step}", "call")
            self._recorder.note("inputs", inputs_of(call.args, call.kwargs))
        output = self.make_call(call)
        with self.unseen():
            sample = number > _WHOLE_CALLS
            self._recorder.save_output(output, label, sample=sample)
            self._recorder.save_changes("inputs", inputs_of(call.args, call.kwargs), label, sample=sample)
            if not sample:
                self._recorder.save_changes("buffers", self._buffers(), label)
        return output

    def after_backward(self, loss: object) -> None:
        with self.unseen():
            label, number = self._label(f"step {self.run.step}", "backward pass")
            self._recorder.save_output(loss, label, "the loss")
            # Clipping may hide a wrong scale. What later passes add is seen before the update.
            if number == 1:
                self._recorder.save_gradients(self._parameters(), label)

    def before_update(self, optimizer: torch.optim.Optimizer) -> None:
        with self.unseen():
            self._update, _ = self._label(f"step {self.run.step}'s update", "optimizer")
            self._recorder.before_update(self._trained_by(optimizer), self._update)

    def after_update(self, optimizer: torch.optim.Optimizer) -> None:
        with self.unseen():
            self._recorder.save_changes("parameters", self._trained_by(optimizer), self._update)

    def answer(self) -> Recording:
        self._recorder.save_changes("buffers", self._buffers(), "at the end")
        self._recorder.save_changes("parameters", self._parameters(), "at the end")
        return self._recorder.finish()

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


class TracingRecorder(CommandRecorder):
    """Also lists the operators, and has torch use deterministic algorithms."""

    def start(self) -> None:
        use_deterministic_algorithms()
        self._operators = OperatorLog()
        self._outside_imports: set[str] = set()
        self._profile = WholeRunProfile(self.run.paths, PatchFinder(), self._note_operator)

    def patching(self) -> contextlib.AbstractContextManager[None]:
        """Surround the patching, whose operators baked source may call at another time or never."""
        return self._profile.calling_as(IMPORT)

    def unseen(self) -> contextlib.AbstractContextManager[None]:
        return self._profile.unseen()

    def make_call(self, call: ModelCall) -> object:
        with self._profile.model_call(call.name, call.mode):
            return call.run()

    def answer(self) -> Recording:
        self._profile.stop()
        recording = super().answer()
        self._operators.fill_in(recording)
        recording.only_at_first = sorted(self._operators.names - self._outside_imports)
        return recording

    def _note_operator(self, call: OperatorCall) -> None:
        self._operators.add(call)
        if call.caller.module != IMPORT:
            self._outside_imports.add(call.name)


def record_command(recorder: CommandRecorder) -> Recording:
    """Run the command under a recorder, and make one recording of those of its ranks."""
    answers = observe(recorder.request.model, recorder)
    ranks = [rank.answer for rank in answers]
    whole = Recording(
        counts=dict(sum((Counter(rank.counts) for rank in ranks), Counter[str]())),
        updates=max(rank.updates for rank in ranks),
        has_values=all(rank.has_values for rank in ranks),
        precision=min((rank.precision for rank in ranks), key=COARSEST_FIRST.index),
        warnings=list(dict.fromkeys(warning for rank in answers for warning in rank.warnings)),
        compile_errors=next((rank.compile_errors for rank in ranks if rank.compile_errors), []),
    )
    for name in _NAMES_OF_ANY_RANK:
        setattr(whole, name, list(dict.fromkeys(item for rank in ranks for item in getattr(rank, name))))
    reached: dict[int, bool | None] = {}
    for rank in ranks:
        for place, ran in rank.reached:
            reached[place] = reached.get(place) or ran
    whole.reached = list(reached.items())
    return whole
