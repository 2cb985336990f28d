"""The job that measures checkpointing. It has a process of its own, in which the model is new."""

from __future__ import annotations

import contextlib
import functools
import math
from collections import defaultdict

import torch

from ...formats.checkpoint import CheckpointRequest, CheckpointStudy
from .. import model
from ..command.observer import ModelCall, Observer
from ..command.replay import CallKeeper, example_of, run_apart
from ..command.supervisor import observe
from ..eager import run_uncompiled
from ..failures import BadInput
from .blocks import choose_blocks
from .command_calls import TrainingCalls
from .own import OwnCheckpointing
from .phases import phases_marked
from .plans import study_checkpointing
from .recorders import Recorder, recorder_for
from .state import ModelState
from .timeline import Phase

PRELOAD = ("torch._dynamo", "torch.utils.flop_counter")


def measure_checkpointing(request: CheckpointRequest) -> CheckpointStudy:
    """Study the factory's model, or each rank of the command. Give a rank that fails, or else the fullest."""
    if not request.model.command:
        return study_checkpointing(model.build(request.model), request.spec)
    ranks = observe(request.model, _CommandStudy(request))
    for rank in ranks:
        rank.answer.rank = rank.rank

    def peak(study: CheckpointStudy) -> float:
        return math.inf if study.figures is None else study.figures.none.peak_bytes

    return max((rank.answer for rank in ranks), key=peak)


class _CommandStudy(Observer[CheckpointStudy]):
    """Records the memory of the command's own steps, with its loss and optimizer, then replays it."""

    def __init__(self, request: CheckpointRequest) -> None:
        self._request = request
        self._keeper = CallKeeper()
        self._training: dict[str, TrainingCalls] = defaultdict(TrainingCalls)
        self._recorder: Recorder | None = None
        self._new: dict[str, ModelState] = {}
        self._optimizers: list[torch.optim.Optimizer] = []

    def start(self) -> None:
        run_uncompiled()

    def call(self, call: ModelCall) -> object:
        if call.name != self.run.largest():
            return call.run()
        with self._unseen():
            self._keeper.keep(call)
        if call.mode == "training":
            return self._train(call)
        if self._recorder is not None:
            self._recorder.enter(Phase("other"))
        return call.run()

    def _train(self, call: ModelCall) -> object:
        module, calls = self.run.modules[call.name], self._training[call.name]
        with self._unseen():
            example = example_of(call)
            if call.name not in self._new:
                self._new[call.name] = ModelState(module, has_values=True)
        if self._recorder is None:
            self._recorder = recorder_for(model.device_type(module), has_values=True)
            self._recorder.start()
        self._recorder.note("activations", (call.args, call.kwargs))
        self._note_state()
        if not calls.is_waiting():
            self._recorder.enter(Phase("start"))
        numbers = calls.numbers()
        with phases_marked(self._blocks_of(module), self._recorder, numbers), OwnCheckpointing().off():
            output = call.run()
        calls.add(example, output, next(numbers))
        return output

    def after_backward(self, loss: object) -> None:
        for calls in self._training.values():
            calls.after_backward()
        if self._recorder is not None:
            self._note_state()
            self._recorder.enter(Phase("update"))

    def after_update(self, optimizer: torch.optim.Optimizer) -> None:
        if optimizer not in self._optimizers:
            self._optimizers.append(optimizer)
        self._note_state()

    def answer(self) -> CheckpointStudy:
        real_step = self._recorder.stop() if self._recorder else None
        new = self._new.get(self.run.largest())
        study = functools.partial(
            study_checkpointing, spec=self._request.spec, new=new, real_step=real_step if new else None
        )
        built = self._keeper.built(self.run, self._request.model, "training")
        built.examples = self._training[self.run.largest()].examples or built.examples
        return run_apart(study, built)

    def _unseen(self) -> contextlib.AbstractContextManager[object]:
        return self._recorder.unseen() if self._recorder else contextlib.nullcontext()

    def _note_state(self) -> None:
        if self._recorder is not None:
            self._recorder.note_state(self.run.modules.values(), self._optimizers)

    def _blocks_of(self, module: torch.nn.Module) -> dict[str, torch.nn.Module]:
        try:
            return choose_blocks(module, self._request.spec.modules)
        except BadInput:
            # A larger module may yet be called. If none is, the study refuses the names.
            return {}
