"""Time the model's steps. The fastest of several counts, since a busy machine only ever adds."""

from __future__ import annotations

import itertools
import time

import torch

from ...formats.comparison import TimingRequest
from .. import model
from ..command.observer import ModelCall, Observer
from ..command.supervisor import observe
from ..failures import JobFailed

_FEWEST_ROUNDS = 5
_SHORTEST_SECONDS = 0.3


def time_steps(request: TimingRequest) -> dict[str, float]:
    """Job: give the seconds of a step, by mode. A command has one figure, that of its slowest rank."""
    if request.model.command:
        return {"the command": max(rank.answer for rank in observe(request.model, _StepClock()))}
    built = model.build(request.model)
    return {mode: _fastest_round(built, mode) for mode in built.modes}


def _fastest_round(built: model.Built, mode: str) -> float:
    rounds: list[float] = []
    end = time.perf_counter() + _SHORTEST_SECONDS
    while len(rounds) < _FEWEST_ROUNDS or time.perf_counter() < end:
        rounds.append(0)
        for one in model.passes(built, mode, steps=1):
            started = _now()
            model.run_pass(built.module, one.example, mode)
            rounds[-1] += _now() - started
    return min(rounds)


class _StepClock(Observer[float]):
    """Notes the same point of each step: the optimizer's update, or without one the start of the call."""

    def __init__(self) -> None:
        self._calls: list[float] = []
        self._updates: dict[int, float] = {}

    def call(self, call: ModelCall) -> object:
        self._calls.append(_now())
        return call.run()

    def after_update(self, optimizer: torch.optim.Optimizer) -> None:
        self._updates[self.run.step] = _now()

    def answer(self) -> float:
        times = list(self._updates.values()) or self._calls
        if len(times) < 2:
            raise JobFailed("merge_patches.time needs two steps of a command. Raise variant.model.steps.")
        return min(later - earlier for earlier, later in itertools.pairwise(times))


def _now() -> float:
    if torch.accelerator.is_available():
        torch.accelerator.synchronize()
    return time.perf_counter()
