"""The calls that a command makes of its model for one backward pass, as one example to replay."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from .. import model
from ..command.replay import MOST_EXAMPLES, shapes_of
from ..leaves import tensors_in
from ..loss import own_loss


class JointCalls(model.Example):
    """Calls whose graphs are alive together, as of the two views in contrastive training."""

    def __init__(self, parts: list[model.Example]) -> None:
        super().__init__((), {})
        self._parts = parts
        self.placement = parts[0].placement

    def call(self, forward: Callable[..., object]) -> object:
        return [_loss_or_all(part.call(forward)) for part in self._parts]

    def renew(self, module: torch.nn.Module) -> None:
        for part in self._parts:
            part.renew(module)
        self.args = tuple((part.args, part.kwargs) for part in self._parts)


def _loss_or_all(output: object) -> object:
    loss = own_loss(output)
    return output if loss is None else loss


class _Token:
    """It lives as long as the graph that holds it."""


@dataclass
class _Waiting:
    example: model.Example
    graph: weakref.ref[_Token]
    next_number: int


class TrainingCalls:
    """Groups the calls of one module by the backward pass that they wait for."""

    def __init__(self) -> None:
        self._waiting: list[_Waiting] = []
        self._examples: dict[str, model.Example] = {}

    @property
    def examples(self) -> list[model.Example]:
        """The first groups that differ in their shapes."""
        return list(self._examples.values())

    def is_waiting(self) -> bool:
        """Say whether a call's graph is alive, and has had no backward pass."""
        self._waiting = [call for call in self._waiting if call.graph() is not None]
        return bool(self._waiting)

    def numbers(self) -> Iterator[int]:
        """Count the blocks' calls on from those that wait."""
        return itertools.count(self._waiting[-1].next_number if self.is_waiting() else 0)

    def add(self, example: model.Example, output: object, next_number: int) -> None:
        """Note a call that has been made."""
        token = _Token()
        for _, tensor in tensors_in(output, "output"):
            node: Any = tensor.grad_fn
            if node is not None:
                node.metadata["torchkiln"] = token
        self._waiting.append(_Waiting(example, weakref.ref(token), next_number))

    def after_backward(self) -> None:
        """Close the group."""
        if not self.is_waiting():
            return
        parts, self._waiting = [call.example for call in self._waiting], []
        shapes = shapes_of([(part.args, part.kwargs) for part in parts])
        if shapes not in self._examples and len(self._examples) < MOST_EXAMPLES:
            self._examples[shapes] = parts[0] if len(parts) == 1 else JointCalls(parts)
