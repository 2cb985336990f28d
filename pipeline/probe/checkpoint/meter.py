"""Count what checkpointed blocks keep and recompute, as their operators really run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from torch.multiprocessing.reductions import StorageWeakRef

from ..operators import arguments_of, name_of
from .flops import count_flops, is_light
from .storages import LocalOperators, storage_sizes

if TYPE_CHECKING:
    from ..operators import TorchOperator


class BlockMeter(LocalOperators):
    """Counts the bytes and FLOPs of one pass.

    It lies beneath the policy, so a saved operator does not reach it a second time.
    """

    def __init__(self) -> None:
        super().__init__()
        self.inside: Literal["forward", "recompute"] | None = None
        """The run of a block that is under way."""
        self.flops = 0
        self.recomputed: Counter[str] = Counter()
        """FLOPs, by operator."""
        self.uncounted: dict[str, bool] = {}
        """The recomputed operators that have no formula, and whether each is known to be light."""
        self.allocated: dict[StorageWeakRef, int] = {}
        """What the blocks allocated, without their results: those are kept under every plan."""
        self.writes: Counter[StorageWeakRef] = Counter()
        """How often each storage has been changed in place."""

    def leave_out(self, result: object) -> None:
        """Stop counting the tensors in a block's result."""
        for storage in storage_sizes(result):
            self.allocated.pop(storage, None)

    def bytes_alive(self) -> int:
        """Add up what the blocks allocated and that has not been freed."""
        return sum(size for storage, size in self.allocated.items() if not storage.expired())

    def saw(
        self, operator: TorchOperator, args: Sequence[object], kwargs: Mapping[str, object], result: object
    ) -> None:
        flops = count_flops(operator, args, kwargs, result)
        self.flops += flops or 0
        if self.inside == "recompute":
            self.recomputed[name_of(operator)] += flops or 0
            if flops is None and not getattr(operator, "is_view", False):
                self.uncounted[name_of(operator)] = is_light(operator)
            return
        self.writes.update(storage_sizes(_written_arguments(operator, args, kwargs)).keys())
        if self.inside == "forward":
            inputs = storage_sizes((args, kwargs))
            for storage, size in storage_sizes(result).items():
                if storage not in inputs:
                    self.allocated[storage] = size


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
