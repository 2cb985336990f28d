"""Run a command that was written for the CPU with its model on the device."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ...formats.backend import SupportedKernels
from ..command.observer import ModelCall, Observer, unwrapped
from ..eager import run_uncompiled
from ..model import named_tensors
from ..model_placement import map_tensors
from ..profiler.patches import PatchFinder
from .backend import Backend
from .device import HostDevice, map_arguments
from .tally import DeviceLog

_NEED_THE_CPU = ("numpy", "__array__")
_WRITE_TO_SELF = ("__setitem__", "__iadd__", "__isub__", "__imul__", "__itruediv__", "__iand__", "__ior__")
_ACROSS_DEVICES = ("copy_", "to", "type_as", "__set__", "_has_compatible_shallow_copy_type")
# Their second argument, if it holds whole numbers, must be on the CPU.
_TAKE_LENGTHS = (
    "_pack_padded_sequence",
    "_pad_packed_sequence",
    "lstm",
    "gru",
    "rnn_tanh",
    "rnn_relu",
    "tensor_split",
)


class CommandOnDevice(Observer[DeviceLog]):
    """Moves each outermost module when it is called. The loss, clipping and the optimizer follow it there."""

    def __init__(self, supported: SupportedKernels, patches: PatchFinder) -> None:
        self._supported = supported
        self._patches = patches
        self._backend: Backend | None = None
        self._in_model = False

    def start(self) -> None:
        run_uncompiled()

    def call(self, call: ModelCall) -> object:
        if self._backend is None:
            self._backend = Backend(self._supported, self._patches, has_values=True)
            _JoinDevices(self._backend.device, self._note_join).__enter__()  # type: ignore[no-untyped-call]
        backend = self._backend
        backend.kernels.mode = call.mode
        # DDP's buckets stay on the CPU, and averaging gradients is no work of a kernel.
        module = unwrapped(call.module)
        # At every call, since `model.to(device)` takes the buffers back to the CPU.
        backend.move_module(module, call.name)
        call.args, call.kwargs = map_tensors(backend.device.copy_of, (call.args, call.kwargs))
        self._in_model = True
        try:
            with _as_autocast_is_on_cpu(backend.device):
                return call.run(None if module is call.module else module)
        finally:
            self._in_model = False

    def _note_join(self) -> None:
        # Outside the model it is the batch, which a loader makes on the CPU for any device.
        if self._in_model and self._backend is not None:
            self._backend.kernels.note_work_on_cpu()

    def after_backward(self, loss: object) -> None:
        self._note_training()

    def before_update(self, optimizer: torch.optim.Optimizer) -> None:
        self._note_training()
        assert self._backend is not None
        # State that was made or loaded before the model moved would keep the update on the CPU.
        for parameter, state in optimizer.state.items():
            if self._backend.device.holds(parameter):
                self._backend.move(tensor for _, tensor in named_tensors(state) if tensor.dim() > 0)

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

    def __init__(self, device: HostDevice, on_join: Callable[[], None]) -> None:
        super().__init__()
        self._device = device
        self._on_join = on_join

    def __torch_function__(self, func: Any, types: object, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        values: list[object] = []
        map_arguments(values.append, (args, kwargs))
        if not any(map(self._device.holds, values)):
            return func(*args, **kwargs)
        name = getattr(func, "__name__", "")
        writes = name in _WRITE_TO_SELF or (name.endswith("_") and not name.endswith("__"))
        if name in _NEED_THE_CPU:
            args, kwargs = map_arguments(self._to_cpu, (args, kwargs))
        elif writes and args and isinstance(args[0], torch.Tensor) and args[0].is_cpu:
            self._on_join()
            args, kwargs = map_arguments(self._to_cpu, (args, kwargs))
        elif name in ("to", "cpu") and isinstance(args[0], torch.nn.Parameter):
            # The script takes it to be on the CPU. A copy there would be lost to the optimizer.
            if name == "cpu":
                return args[0]
            args, kwargs = map_arguments(self._for_cpu, (args, kwargs))
        elif name == "__set__" and self._device.holds(args[0]) and isinstance(args[1], torch.Tensor):
            # `model.to` gives each parameter its gradient back.
            args = args[0], self._device.copy_of(args[1])
        elif name in _TAKE_LENGTHS and len(args) > 1 and _is_integral(args[1]):
            first, *rest = map_arguments(self._to_device, (args[0], *args[2:]))
            args = first, self._to_cpu(args[1]), *rest
        elif name not in _ACROSS_DEVICES:
            args, kwargs = map_arguments(self._to_device, (args, kwargs))
        return func(*args, **kwargs)

    def _to_cpu(self, value: Any) -> Any:
        return value.cpu() if self._device.holds(value) else value

    def _for_cpu(self, value: Any) -> Any:
        """Put the device in place of a name for the CPU."""
        is_cpu = isinstance(value, str | torch.device) and torch.device(value).type == "cpu"
        return self._device.device if is_cpu else value

    def _to_device(self, value: Any) -> Any:
        # A number in a tensor may stay on the CPU, as an optimizer's count of steps does.
        if isinstance(value, torch.Tensor) and value.is_cpu and value.dim() > 0:
            self._on_join()
            return self._device.copy_of(value)
        return value


def _is_integral(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.dtype == torch.long
