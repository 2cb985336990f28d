"""Count what checkpointed blocks keep and recompute, as their operators really run."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode

from ..model import named_tensors
from ..operators import arguments_of, name_of
from .flops import count_flops

if TYPE_CHECKING:
    from ..operators import TorchOperator


@dataclass
class ForwardStep:
    """One operator call in a block's forward pass."""

    name: str
    storages: dict[StorageWeakRef, int]
    """Of its outputs, with their sizes in bytes."""
    overwritten: bool = False
    """A later operator changed an output in place."""


@dataclass
class BlockCall:
    """One call of a block: its forward pass, and what the backward pass computes again."""

    steps: list[ForwardStep] = field(default_factory=list)
    repeats: Counter[str] = field(default_factory=Counter)
    """The calls that ran again in the backward pass, which stops at the last tensor that it needs."""
    ran: bool = False
    """Whether the forward pass is over, so that any further call is a recomputation."""

    def repeated_steps(self) -> Iterator[ForwardStep]:
        """Give the steps that the backward pass ran again."""
        left = Counter(self.repeats)
        for step in self.steps:
            left[step.name] -= 1
            if left[step.name] >= 0:
                yield step


class BlockMeter(TorchDispatchMode):
    """Counts the bytes and FLOPs of one pass.

    It lies beneath the policy, so a saved operator does not reach it a second time.
    """

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[BlockCall] = []
        self.flops = 0
        self.recomputed: Counter[str] = Counter()
        """FLOPs, by operator."""
        self.allocated: dict[StorageWeakRef, int] = {}
        """What the blocks allocated, without their results: those are kept under every plan."""
        self._writers: dict[StorageWeakRef, list[ForwardStep]] = {}
        self._current: BlockCall | None = None

    @contextlib.contextmanager
    def inside(self, call: BlockCall) -> Iterator[None]:
        """Charge the operators that run in this context to one call of a block."""
        outer = self._current
        self._current = call
        try:
            yield
        finally:
            self._current = outer
            call.ran = True

    def leave_out(self, result: object) -> None:
        """Stop counting the tensors in a block's result."""
        for storage in _storages(result):
            self.allocated.pop(storage, None)

    def bytes_alive(self) -> int:
        """Add up what the blocks allocated and that has not been freed."""
        return sum(size for storage, size in self.allocated.items() if not storage.expired())

    def __torch_dispatch__(
        self,
        func: TorchOperator,
        types: object,
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> object:
        kwargs = kwargs or {}
        call = self._current
        if call is not None and call.ran:
            call.repeats[name_of(func)] += 1
        result = func(*args, **kwargs)
        flops = count_flops(func, args, kwargs, result)
        self.flops += flops
        if call is not None and call.ran:
            self.recomputed[name_of(func)] += flops
            return result
        for storage in _storages(_written_arguments(func, args, kwargs)):
            for step in self._writers.pop(storage, ()):
                step.overwritten = True
        if call is not None:
            self._note(call, ForwardStep(name_of(func), _storages(result)), _storages((args, kwargs)))
        return result

    def _note(self, call: BlockCall, step: ForwardStep, inputs: dict[StorageWeakRef, int]) -> None:
        call.steps.append(step)
        for storage, size in step.storages.items():
            self._writers.setdefault(storage, []).append(step)
            if storage not in inputs:
                self.allocated[storage] = size


def _storages(value: object) -> dict[StorageWeakRef, int]:
    sizes = {}
    for _, tensor in named_tensors(value):
        if tensor.layout == torch.strided:
            storage = tensor.untyped_storage()
            sizes[StorageWeakRef(storage)] = storage.nbytes()
    return sizes


def _written_arguments(
    operator: TorchOperator, args: Sequence[object], kwargs: Mapping[str, object]
) -> list[object]:
    written = []
    for index, argument in enumerate(arguments_of(operator)):
        if argument.alias_info is None or not argument.alias_info.is_write:
            continue
        if index < len(args):
            written.append(args[index])
        else:
            written.append(kwargs.get(argument.name))
    return written
