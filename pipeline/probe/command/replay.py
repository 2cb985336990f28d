"""Keep the calls that a command makes, so that a job can run its model again as it would a factory's."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable
from typing import TypeVar

import torch

from ...formats.command import RankAnswer
from ...formats.model import ModelSpec
from .. import model
from ..eager import run_uncompiled
from ..model_placement import Placement
from .observer import CommandRun, ModelCall, Observer, unwrapped
from .supervisor import observe

T = TypeVar("T")

MOST_EXAMPLES = 4
"""For each module and mode. A command may give every call another shape."""


class CallKeeper:
    """Copies the arguments of the first calls that differ in module, mode or shapes."""

    def __init__(self) -> None:
        self._examples: dict[tuple[str, str], dict[str, model.Example]] = {}

    def keep(self, call: ModelCall) -> None:
        """Note a call before it is made, since it may change its arguments."""
        known = self._examples.setdefault((call.name, call.mode), {})
        shapes = shapes_of((call.args, call.kwargs))
        if shapes not in known and len(known) < MOST_EXAMPLES:
            known[shapes] = example_of(call)

    def built(self, run: CommandRun, spec: ModelSpec, mode: str) -> model.Built:
        """Give the largest outermost module, with its calls in `mode`, or failing those its others."""
        name = run.largest()
        modes = [used for called, used in self._examples if called == name]
        if mode not in modes:
            mode = modes[0]
        return model.Built(run.modules[name], list(self._examples[name, mode].values()), [mode], spec.seed)


def shapes_of(arguments: object) -> str:
    """Give a text that is the same for calls that differ in their values alone."""
    tensors = [tensor for _, tensor in model.named_tensors(arguments)]
    return str([(tensor.dtype, tensor.is_nested or tensor.shape) for tensor in tensors])


def example_of(call: ModelCall) -> model.Example:
    """Copy a call's arguments, with the autocast that it is made under."""
    placement = Placement()
    placement.autocast = _autocast_now(call.module)
    copier = model.Example(call.args, call.kwargs)
    with torch.inference_mode(False):
        copier.renew(unwrapped(call.module))
    return model.Example(copier.args, copier.kwargs, placement)


def _autocast_now(module: torch.nn.Module) -> tuple[str, torch.dtype] | None:
    device = model.device_type(module)
    if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
        return device, torch.get_autocast_dtype(device)
    return None


def run_apart(function: Callable[[model.Built], T], built: model.Built) -> T:
    """Call a function outside the grad mode and the autocast in which the command was stopped."""
    device = model.device_type(built.module)
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        if torch.amp.is_autocast_available(device):
            stack.enter_context(torch.autocast(device, enabled=False))
        return function(built)


@dataclasses.dataclass
class _Replayer(Observer[T]):
    spec: ModelSpec
    function: Callable[[model.Built], T]
    mode: str
    keeper: CallKeeper = dataclasses.field(default_factory=CallKeeper)

    def start(self) -> None:
        run_uncompiled()

    def call(self, call: ModelCall) -> object:
        self.keeper.keep(call)
        return call.run()

    def answer(self) -> T:
        torch.compiler.set_stance("default")
        return run_apart(self.function, self.keeper.built(self.run, self.spec, self.mode))


def on_model(spec: ModelSpec, function: Callable[[model.Built], T], mode: str) -> list[RankAnswer[T]]:
    """Call a function on the variant's model: the factory's, or that of each rank of the command.

    For a command, `function` is pickled, and gets the calls that were made in `mode` if there are any.
    """
    if not spec.command:
        return [RankAnswer(rank=None, answer=function(model.build(spec)))]
    return observe(spec, _Replayer(spec, function, mode))
