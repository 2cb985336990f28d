"""The operator calls inside a block, as a policy sees them."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import TYPE_CHECKING

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode

from ..compiler.frames import running_frames, user_frames
from ..failures import private_api
from ..operators import arguments_of, is_mutating, name_of
from .meter import BlockMeter
from .storages import FEATURE, storage_sizes

if TYPE_CHECKING:
    from ..operators import TorchOperator


@dataclass
class Step:
    """One operator call in a block."""

    name: str
    flops: int
    writes: dict[StorageWeakRef, int]
    """The storages of its outputs, with how often each had been changed in place by then."""
    draws: bool
    """It uses up random numbers."""
    mutates: bool

    def is_overwritten(self, meter: BlockMeter) -> bool:
        """Say whether a later operator changed an output in place."""
        return any(meter.writes[storage] > count for storage, count in self.writes.items())


@dataclass
class BlockCall:
    """One call of a block: its forward pass, and what the backward pass computes again."""

    path: str
    steps: list[Step] = field(default_factory=list)
    repeats: list[Step] = field(default_factory=list)
    """The recomputation stops at the last tensor that the backward pass needs."""

    def repeated_steps(self) -> Iterator[tuple[int, Step]]:
        """Give the steps that ran again, each with its number among the calls of its operator."""
        repeats = Counter(step.name for step in self.repeats)
        numbers: Counter[str] = Counter()
        for step in self.steps:
            if numbers[step.name] < repeats[step.name]:
                yield numbers[step.name], step
            numbers[step.name] += 1


def first_difference(one: Sequence[Step], other: Sequence[Step]) -> tuple[str, str] | None:
    """Name the first two operators in which two runs of a block differ."""
    names = zip_longest((step.name for step in one), (step.name for step in other), fillvalue="nothing")
    return next((pair for pair in names if pair[0] != pair[1]), None)


def user_line() -> str:
    """Name the innermost running line that is not torch's."""
    frames = user_frames(running_frames())
    return f"{os.path.basename(frames[-1].file)}:{frames[-1].line}"


class CallLister(TorchDispatchMode):
    """Lists calls at the level of the policy, above the meter: on a DTensor, and not on its shard."""

    supports_higher_order_operators = True

    def __init__(self, steps: list[Step], meter: BlockMeter) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._steps, self._meter = steps, meter
        self._ignored = private_api("torch.utils.checkpoint:SAC_IGNORED_OPS", FEATURE)

    def __torch_dispatch__(
        self,
        func: TorchOperator,
        types: object,
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> object:
        kwargs = kwargs or {}
        before = self._meter.flops
        result = func(*args, **kwargs)
        if func not in self._ignored:
            writes = {storage: self._meter.writes[storage] for storage in storage_sizes(result)}
            flops = self._meter.flops - before
            self._steps.append(
                Step(name_of(func), flops, writes, _draws(func, args, kwargs), is_mutating(func))
            )
        return result


def _draws(operator: TorchOperator, args: Sequence[object], kwargs: Mapping[str, object]) -> bool:
    if torch.Tag.nondeterministic_seeded not in getattr(operator, "tags", ()):
        return False
    # Attention has that tag whether or not it drops anything.
    for index, argument in enumerate(arguments_of(operator)):
        if argument.name == "dropout_p":
            return bool(args[index] if index < len(args) else kwargs.get(argument.name))
    return True
