"""Compute any kernel of the device on the host, so that a model which reads values goes its usual way."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from .cpu_forms import CPU_FORMS
from .device import HostDevice, map_arguments
from .dispatcher import Overload, without_autocast

DENSE_ONLY = "the check of a back end follows dense tensors only"


class HostKernels:
    """Calls the CPU's kernel for an operator, on the device's tensors."""

    def __init__(self, device: HostDevice, on_unknown_value: Callable[[], None]) -> None:
        self._device = device
        self._on_unknown_value = on_unknown_value
        self.read: set[int] = set()
        """The address of each storage on the device that a kernel has been given."""

    def compute(self, overload: Overload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Give an operator's results, with views and in-place changes as a real kernel has them."""
        call = _HostCall(self._device)
        host_args, host_kwargs = map_arguments(call.lower, (args, kwargs))
        self.read.update(map(id, call.storages.values()))
        function = CPU_FORMS.get(overload.name()) or overload
        with without_autocast():
            if self._device.host.type == "meta":
                result = self._without_values(overload, function, host_args, host_kwargs)
            else:
                result = _in_any_dtype(function, host_args, host_kwargs)
        if call.stays_on_host:
            return result
        return map_arguments(call.lift, result)

    def _without_values(
        self, overload: Overload, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        if overload is torch.ops.aten._local_scalar_dense.default:
            self._on_unknown_value()
            return torch.zeros((), dtype=args[0].dtype).item()
        if overload is torch.ops.aten._copy_from.default and not args[1].is_meta:
            self._on_unknown_value()
            return args[1].zero_()
        return function(*args, **kwargs)


def _in_any_dtype(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Compute in doubles where the CPU's kernel lacks a dtype that other devices get, as `histc` does."""
    try:
        return function(*args, **kwargs)
    except RuntimeError as error:
        dtype = next((value.dtype for value in args if isinstance(value, torch.Tensor)), None)
        if "not implemented for '" not in str(error) or dtype is None or dtype.is_complex:
            raise
    originals: dict[torch.Tensor, torch.Tensor] = {}

    def widened(value: Any) -> Any:
        if not isinstance(value, torch.Tensor) or value.dtype != dtype:
            return value
        originals[wide := value.to(torch.float64, copy=True)] = value
        return wide

    def narrowed(value: Any) -> Any:
        if not isinstance(value, torch.Tensor) or value.dtype != torch.float64:
            return value
        return originals[value].resize_(value.shape).copy_(value) if value in originals else value.to(dtype)

    return map_arguments(narrowed, function(*map_arguments(widened, args), **map_arguments(widened, kwargs)))


class _HostCall:
    """The way of one call's arguments to the host, and of its results back."""

    def __init__(self, device: HostDevice) -> None:
        self._device = device
        self._arguments: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        """By the `id` of the host's tensor: that tensor, and the one that the caller gave."""
        self.storages: dict[int, torch.UntypedStorage] = {}
        """The device's, by the `id` of the host's."""
        self._bases: dict[int, torch.Tensor] = {}
        """The device's arguments, by the `id` of the host's storage."""
        self.stays_on_host = False
        """Whether the call names another device for its result."""

    def lower(self, value: Any) -> Any:
        device = self._device
        if isinstance(value, torch.Tensor):
            lowered = value
            if value.device.type == device.name:
                lowered = device.to_host(value)
                self.storages[id(lowered.untyped_storage())] = value.untyped_storage()
                self._bases[id(lowered.untyped_storage())] = value
            self._arguments[id(lowered)] = lowered, value
            return lowered
        if isinstance(value, torch.device):
            self.stays_on_host = value.type != device.name
            return value if self.stays_on_host else device.host
        if isinstance(value, torch.UntypedStorage) and value.device.type == device.name:
            self.storages[id(device.host_storage(value))] = value
            return device.host_storage(value)
        return value

    def lift(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        _, given = self._arguments.get(id(value), (None, None))
        if given is value:
            return value
        if value.layout != torch.strided or value.is_nested or value.is_quantized:
            raise NotImplementedError(DENSE_ONLY)
        host = value.untyped_storage()
        storage = self.storages.get(id(host))
        if storage is None or storage.nbytes() != host.nbytes():
            storage = self.storages[id(host)] = self._device.storage_over(host)
        if given is not None and given.untyped_storage() is storage and _layout(given) == _layout(value):
            return given
        if given is None:
            given = self._device.new_tensor(value, self._bases.get(id(host)))
        return self._device.from_host(value, storage, given)


def _layout(tensor: torch.Tensor) -> tuple[object, ...]:
    return tensor.shape, tensor.stride(), tensor.storage_offset()
