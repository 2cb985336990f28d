"""Keep the ranks of a command in step: all must run the same passes, or their collectives would hang."""

from __future__ import annotations

from typing import Any, TypeVar

import torch.distributed as dist

T = TypeVar("T")


def of_every_rank(value: T) -> list[T]:
    """Give each rank's value. A process that is alone, or only pretends to have others, gives its own."""
    if not dist.is_available() or not dist.is_initialized() or "fake" in dist.get_backend():
        return [value]
    values: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(values, value)
    return values
