"""The model's example inputs, which every pass gets as the factory made them."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import torch

from .model_placement import Placement


class Example:
    def __init__(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], placement: Placement | None = None
    ) -> None:
        self.args, self.kwargs, self.placement = args, kwargs, placement or Placement()
        self._made, self._is_fresh = (args, kwargs), False

    def call(self, forward: Callable[..., Any]) -> Any:
        self._is_fresh = False
        return forward(*self.args, **self.kwargs)

    def renew(self, module: torch.nn.Module) -> None:
        """A pass may change its inputs: a tensor in place, a batch by `pop`, a cache by filling it."""
        if self._is_fresh:
            return
        copies = {id(each): each for each in (*module.modules(), *module.parameters(), *module.buffers())}
        with self.placement.running(), torch.enable_grad():
            for _, each in named_tensors(self._made):
                if each.requires_grad:
                    # A leaf collects its gradient; the graph behind any other bears one backward pass only.
                    copies[id(each)] = each if each.is_leaf else each.detach().requires_grad_().clone()
                elif self.placement.fake:
                    copies.setdefault(id(each), each.detach())
        try:
            self.args, self.kwargs = copy.deepcopy(self._made, copies)
        except Exception:  # noqa: BLE001 - an object may refuse in any way, and is then used as it is
            self.args, self.kwargs = self._made
        self._is_fresh = True


def examples_of(inputs: Any, placement: Placement) -> list[Example]:
    """A list of tuples or dicts is several examples; anything else is one."""
    if isinstance(inputs, list) and inputs and all(isinstance(each, tuple | Mapping) for each in inputs):
        return [example for each in inputs for example in examples_of(each, placement)]
    if isinstance(inputs, Mapping):
        return [Example((), placement.move(dict(inputs)), placement)]
    args = tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)
    return [Example(placement.move(args), {}, placement)]


def named_tensors(value: Any, name: str = "output") -> Iterator[tuple[str, torch.Tensor]]:
    """Every tensor inside tuples, lists, mappings, namespaces and dataclasses, with its path."""
    if isinstance(value, torch.Tensor):
        yield name, value
    elif isinstance(value, Mapping | SimpleNamespace):
        for key, item in (value if isinstance(value, Mapping) else vars(value)).items():
            yield from named_tensors(item, f"{name}.{key}")
    elif isinstance(value, tuple | list):
        for index, item in enumerate(value):
            yield from named_tensors(item, f"{name}[{index}]")
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        for field in dataclasses.fields(value):
            yield from named_tensors(getattr(value, field.name), f"{name}.{field.name}")
