"""Count what checkpointed blocks keep and recompute, as their operators really run."""

from __future__ import annotations

import contextlib
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode

from ..catalog import name_of
from ..model import named_tensors

_ATTENTION_PRODUCTS = {
    # Products over the key's width and over the value's width. Torch has no formula for these kernels.
    "aten::_scaled_dot_product_flash_attention_for_cpu": (0, 1, 1),
    "aten::_scaled_dot_product_flash_attention_for_cpu_backward": (1, 3, 2),
}
# Nor for an LSTM's layer on a CPU, which multiplies each step by both of its weights this often.
_RECURRENT_PRODUCTS = {"aten::mkldnn_rnn_layer": 1, "aten::mkldnn_rnn_layer_backward": 2}


@dataclass
class Step:
    """One operator call in a block's forward pass."""

    name: str
    storages: dict[StorageWeakRef, int]
    """Of its outputs, with their sizes in bytes."""
    overwritten: bool = False
    """A later operator changed an output in place."""


@dataclass
class BlockCall:
    steps: list[Step] = field(default_factory=list)
    repeats: Counter[str] = field(default_factory=Counter)
    """The calls that ran again in the backward pass, which stops at the last tensor that it needs."""
    ran: bool = False

    def repeated_steps(self) -> Iterator[Step]:
        left = Counter(self.repeats)
        for step in self.steps:
            left[step.name] -= 1
            if left[step.name] >= 0:
                yield step


class Meter(TorchDispatchMode):
    """Lies beneath the policy, so a saved operator does not reach it a second time."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[BlockCall] = []
        self.flops = 0
        self.recomputed: Counter[str] = Counter()
        self.made: dict[StorageWeakRef, int] = {}
        """What the blocks allocated, without their results: those are kept under every plan."""
        self._writers: dict[StorageWeakRef, list[Step]] = {}
        self._current: BlockCall | None = None

    @contextlib.contextmanager
    def inside(self, call: BlockCall) -> Iterator[None]:
        outer, self._current = self._current, call
        try:
            yield
        finally:
            self._current, call.ran = outer, True

    def leave_out(self, result: Any) -> None:
        for storage in _storages(result):
            self.made.pop(storage, None)

    def bytes_alive(self) -> int:
        return sum(size for storage, size in self.made.items() if not storage.expired())

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        call = self._current
        if call is not None and call.ran:
            call.repeats[name_of(func)] += 1
        result = func(*args, **kwargs)
        flops = _flops(func, args, kwargs, result)
        self.flops += flops
        if call is not None and call.ran:
            self.recomputed[name_of(func)] += flops
            return result
        for storage in _storages(_written(func, args, kwargs)):
            for step in self._writers.pop(storage, ()):
                step.overwritten = True
        if call is not None:
            self._note(call, Step(name_of(func), _storages(result)), _storages((args, kwargs)))
        return result

    def _note(self, call: BlockCall, step: Step, inputs: dict[StorageWeakRef, int]) -> None:
        call.steps.append(step)
        for storage, size in step.storages.items():
            self._writers.setdefault(storage, []).append(step)
            if storage not in inputs:
                self.made[storage] = size


def _storages(value: Any) -> dict[StorageWeakRef, int]:
    tensors = (each for _, each in named_tensors(value) if each.layout == torch.strided)
    return {StorageWeakRef(each.untyped_storage()): each.untyped_storage().nbytes() for each in tensors}


def _written(func: Any, args: Any, kwargs: Any) -> list[Any]:
    arguments = getattr(getattr(func, "_schema", None), "arguments", ())
    return [
        args[index] if index < len(args) else kwargs.get(each.name)
        for index, each in enumerate(arguments)
        if each.alias_info is not None and each.alias_info.is_write
    ]


def _flops(func: Any, args: Any, kwargs: Any, result: Any) -> int:
    """By torch's formulas, which count matrix products, convolutions and attention."""
    from torch.utils.flop_counter import flop_registry

    if formula := flop_registry.get(getattr(func, "overloadpacket", func)):
        return int(formula(*args, **kwargs, out_val=result))
    if products := _ATTENTION_PRODUCTS.get(name_of(func)):
        first, over_key, over_value = products
        query, key, value = (each.shape for each in args[first : first + 3])
        return int(2 * math.prod(query[:-1]) * key[-2] * (over_key * key[-1] + over_value * value[-1]))
    if times := _RECURRENT_PRODUCTS.get(name_of(func)):
        return int(2 * times * math.prod(args[0].shape[:-1]) * (args[1].numel() + args[2].numel()))
    return 0
