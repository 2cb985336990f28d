"""Run the passes of a factory's model, and save what each yields or changes."""

from __future__ import annotations

import functools
from collections.abc import Callable

from .. import model
from ..profiler import calls
from ..profiler.callers import LOSS
from .steps import OperatorLog, StepRecorder, buffers_of, differentiable_inputs, inputs_of

Runner = Callable[[Callable[[], object]], object]
"""Calls a piece of a pass, perhaps under a tracer, and returns its result."""


def record_passes(built: model.Built, recorder: StepRecorder) -> OperatorLog:
    """Save the values of every mode, and return the operators called."""
    tracer = _Tracer(built)
    for mode in built.modes:
        save_passes(built, built.module, mode, recorder, tracer.run)
    return tracer.operators


def save_passes(
    built: model.Built,
    forward: Callable[..., object],
    mode: str,
    recorder: StepRecorder,
    run: Runner = lambda work: work(),
) -> None:
    """Save the values of one mode. `forward` is the module, perhaps compiled."""
    module = built.module
    recorder.note("buffers", buffers_of(module))
    recorder.note("parameters", module.named_parameters())
    for one in model.passes(built, mode):
        example, label = one.example, one.label
        inputs = differentiable_inputs(example.args, example.kwargs)
        for _, tensor in inputs:
            tensor.grad = None
        recorder.note("inputs", inputs_of(example.args, example.kwargs))
        output = run(functools.partial(model.run_model, forward, example, mode, weighted=True))
        recorder.save_output(output, label)
        recorder.save_changes("inputs", inputs_of(example.args, example.kwargs), label)
        recorder.save_changes("buffers", buffers_of(module), label)
        recorder.save_gradients(inputs, label)
        if mode == "training" and example.optimizer is not None:
            recorder.before_update(module.named_parameters(), label)
            run(functools.partial(model.update, example, mode))
        else:
            recorder.save_gradients(module.named_parameters(), label)
        recorder.save_changes("parameters", module.named_parameters(), label)


def only_at_first(built: model.Built, operators: set[str]) -> set[str]:
    """Find those of the operators that a second round no longer calls."""
    tracer = _Tracer(built)
    try:
        for mode in built.modes:
            for one in model.passes(built, mode):
                tracer.run(functools.partial(model.run_pass, built.module, one.example, mode))
    except Exception:  # noqa: BLE001 - a model need not survive a second round, and then nothing is excused
        return set()
    return operators - tracer.operators.names


class _Tracer:
    def __init__(self, built: model.Built) -> None:
        self._built = built
        self.operators = OperatorLog()

    def run(self, work: Callable[[], object]) -> object:
        results = []
        traced = calls.record(
            lambda: results.append(work()), self._built.module, fake=self._built.placement.fake
        )
        for call in traced:
            # The operators of a loss that is ours would hide the same ones in a patch.
            if call.caller.module != LOSS:
                self.operators.add(call)
        return results[-1]
