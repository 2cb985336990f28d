"""Run a command that was written for the CPU with its model on the device."""

from __future__ import annotations

import contextlib
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ...formats.backend import SupportedKernels
from ..command.observer import ModelCall, Observer, unwrapped
from ..eager import run_uncompiled
from ..model_placement import map_tensors
from ..profiler.patches import PatchFinder
from .backend import Backend
from .device import HostDevice, map_arguments
from .tally import DeviceLog

_NEED_THE_CPU = ("numpy", "__array__")
_WRITE_TO_SELF = ("__setitem__", "__iadd__", "__isub__", "__imul__", "__itruediv__", "__iand__", "__ior__")


class CommandOnDevice(Observer[DeviceLog]):
    """Moves each outermost module at its first call. The loss, clipping and the optimizer follow it there."""

    def __init__(self, supported: SupportedKernels, patches: PatchFinder) -> None:
        self._supported = supported
        self._patches = patches
        self._backend: Backend | None = None
        self._moved: set[int] = set()

    def start(self) -> None:
        run_uncompiled()

    def call(self, call: ModelCall) -> object:
        if self._backend is None:
            self._backend = Backend(self._supported, self._patches, has_values=True)
            _JoinDevices(self._backend.device).__enter__()  # type: ignore[no-untyped-call]
        backend = self._backend
        backend.kernels.mode = call.mode
        # DDP's buckets stay on the CPU, and averaging gradients is no work of a kernel.
        module = unwrapped(call.module)
        if id(module) not in self._moved:
            self._moved.add(id(module))
            backend.move_module(module, call.name)
        call.args, call.kwargs = map_tensors(backend.device.copy_of, (call.args, call.kwargs))
        with _as_autocast_is_on_cpu(backend.device):
            return call.run(None if module is call.module else module)

    def after_backward(self, loss: object) -> None:
        self._note_training()

    def before_update(self, optimizer: torch.optim.Optimizer) -> None:
        self._note_training()

    def _note_training(self) -> None:
        assert self._backend is not None
        self._backend.kernels.mode = "training"

    def answer(self) -> DeviceLog:
        assert self._backend is not None
        return self._backend.finish()


def _as_autocast_is_on_cpu(device: HostDevice) -> contextlib.AbstractContextManager[object]:
    if not torch.is_autocast_enabled("cpu"):
        return contextlib.nullcontext()
    return torch.autocast(device.name, torch.get_autocast_dtype("cpu"))


class _JoinDevices(TorchFunctionMode):
    """Makes the copies that the script would have, had it been written for the device."""

    def __init__(self, device: HostDevice) -> None:
        super().__init__()
        self._device = device

    def __torch_function__(self, func: Any, types: object, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        values: list[object] = []
        map_arguments(values.append, (args, kwargs))
        if not any(map(self._device.holds, values)):
            return func(*args, **kwargs)
        name = getattr(func, "__name__", "")
        writes = name in _WRITE_TO_SELF or (name.endswith("_") and not name.endswith("__"))
        if name in _NEED_THE_CPU or (writes and isinstance(args[0], torch.Tensor) and args[0].is_cpu):
            args, kwargs = map_arguments(self._to_cpu, (args, kwargs))
        elif name not in ("copy_", "to", "type_as", "__set__"):
            args, kwargs = map_arguments(self._to_device, (args, kwargs))
        return func(*args, **kwargs)

    def _to_cpu(self, value: Any) -> Any:
        return value.cpu() if self._device.holds(value) else value

    def _to_device(self, value: Any) -> Any:
        # A number in a tensor may stay on the CPU, as an optimizer's count of steps does.
        if isinstance(value, torch.Tensor) and value.is_cpu and value.dim() > 0:
            return self._device.copy_of(value)
        return value
