"""The model's example inputs, which every pass gets as the factory made them."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import torch

from .leaves import tensors_in
from .model_placement import Placement, is_plug_in


class Example:
    """The arguments of one call of the model."""

    def __init__(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], placement: Placement | None = None
    ) -> None:
        self.args = args
        self.kwargs = kwargs
        self.placement = placement or Placement()
        self._made = (args, kwargs)
        self._is_fresh = False
        self.optimizer: torch.optim.Optimizer | None = None
        """What takes a step after each training pass."""

    def call(self, forward: Callable[..., object]) -> object:
        """Call the model on these arguments."""
        self._is_fresh = False
        with self.placement.casting():
            return forward(*self.args, **self.kwargs)

    def renew(self, module: torch.nn.Module) -> None:
        """Copy the arguments as the factory made them.

        A pass may change its inputs: a tensor in place, a batch by `pop`, a cache by filling it.
        """
        if self._is_fresh:
            return
        # What is in `deepcopy`'s memo is not copied: an input may refer to the model itself.
        memo = {id(part): part for part in (*module.modules(), *module.parameters(), *module.buffers())}
        with self.placement.running(), torch.enable_grad():
            for _, tensor in named_tensors(self._made):
                if tensor.requires_grad and tensor.is_leaf:
                    # It collects its gradient.
                    memo[id(tensor)] = tensor
                elif tensor.requires_grad:
                    # The graph behind it bears one backward pass only.
                    memo[id(tensor)] = tensor.detach().requires_grad_().clone()
                elif self.placement.fake:
                    memo.setdefault(id(tensor), tensor.detach())
            for _, tensor in tensors_in(self._made, "inputs"):
                # A device that is written in Python has no allocator, and copying a storage crashes on it.
                if id(tensor) not in memo and is_plug_in(tensor.device):
                    memo[id(tensor)] = tensor.detach().clone().requires_grad_(tensor.requires_grad)
        try:
            self.args, self.kwargs = copy.deepcopy(self._made, memo)
        except Exception:  # noqa: BLE001 - an object may refuse in any way, and is then used as it is
            self.args, self.kwargs = self._made
        self._is_fresh = True


def examples_of(inputs: object, placement: Placement) -> list[Example]:
    """Turn a factory's inputs into examples: a list of tuples or dicts is several, and anything else one."""
    if isinstance(inputs, list) and inputs and all(isinstance(item, tuple | Mapping) for item in inputs):
        return [example for item in inputs for example in examples_of(item, placement)]
    if isinstance(inputs, Mapping):
        return [Example((), placement.move(dict(inputs)), placement)]
    if isinstance(inputs, tuple | list):
        return [Example(placement.move(tuple(inputs)), {}, placement)]
    return [Example(placement.move((inputs,)), {}, placement)]


def named_tensors(value: object, name: str = "output") -> Iterator[tuple[str, torch.Tensor]]:
    """Yield every tensor inside tuples, lists, mappings, namespaces and dataclasses, with its path."""
    if isinstance(value, torch.Tensor):
        yield name, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from named_tensors(item, f"{name}.{key}")
    elif isinstance(value, SimpleNamespace):
        yield from named_tensors(vars(value), name)
    elif isinstance(value, tuple | list):
        for index, item in enumerate(value):
            yield from named_tensors(item, f"{name}[{index}]")
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        for field in dataclasses.fields(value):
            yield from named_tensors(getattr(value, field.name), f"{name}.{field.name}")
