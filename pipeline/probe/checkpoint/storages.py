"""The memory behind tensors, as this process holds it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.nn.parameter import is_lazy
from torch.utils._python_dispatch import TorchDispatchMode

from ..failures import private_api
from ..model import named_tensors

if TYPE_CHECKING:
    from ..operators import TorchOperator

FEATURE = "resolve_ops.checkpoint"


def local_tensors(value: object) -> Iterator[torch.Tensor]:
    """Yield the dense tensors in a value. A wrapper, such as a DTensor, stands for those that it holds."""
    tensor: Any
    for _, tensor in named_tensors(value):
        if _is_wrapper(type(tensor)):
            names, _ = tensor.__tensor_flatten__()
            yield from local_tensors([getattr(tensor, name) for name in names])
        elif tensor.layout == torch.strided and not is_lazy(tensor):
            yield tensor


def storage_sizes(value: object) -> dict[StorageWeakRef, int]:
    """Give the bytes of each storage in a value."""
    storages = (tensor.untyped_storage() for tensor in local_tensors(value))
    return {StorageWeakRef(storage): storage.nbytes() for storage in storages}


def version_of(tensor: torch.Tensor) -> int:
    """Give how often a tensor has been written to in place."""
    return tensor._version


def in_backward() -> bool:
    """Say whether a backward pass is under way."""
    return bool(private_api("torch._C:_current_graph_task_id", FEATURE)() != -1)


class LocalOperators(TorchDispatchMode):
    """Sees the calls that this process really computes: those on a DTensor's shard, and not on the whole."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._active_fake_mode = private_api("torch._guards:active_fake_mode", FEATURE)

    def __enter__(self) -> Any:
        self._fake_mode = self._active_fake_mode()
        return super().__enter__()  # type: ignore[no-untyped-call]

    def __torch_dispatch__(
        self,
        func: TorchOperator,
        types: Sequence[type],
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> object:
        if any(map(_is_wrapper, types)):
            return NotImplemented
        result = func(*args, **(kwargs or {}))
        # A DTensor finds its result's shape by a call on fake tensors of its own.
        if func is not torch.ops.prim.device.default and self._active_fake_mode() is self._fake_mode:
            self.saw(func, args, kwargs or {}, result)
        return result

    def saw(
        self, operator: TorchOperator, args: Sequence[object], kwargs: Mapping[str, object], result: object
    ) -> None:
        """Hear of a call that has been made."""
        raise NotImplementedError


def _is_wrapper(kind: type) -> bool:
    return hasattr(kind, "__tensor_flatten__")
