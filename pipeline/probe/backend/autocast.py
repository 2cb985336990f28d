"""Autocast on the device. Each back end brings its own, so the CPU's is watched and followed."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .device import HostDevice, map_arguments
from .dispatcher import Overload, without_autocast

KEY = "AutocastPrivateUse1"


class _CastsSeen(Exception):
    """Ends the call of an operator once its arguments are cast."""


class _CastWatcher(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.casts: dict[torch.dtype, torch.dtype] = {}

    def __torch_dispatch__(self, func: Any, types: object, args: Any = (), kwargs: Any = None) -> Any:
        if func is not torch.ops.aten._to_copy.default:
            raise _CastsSeen
        self.casts[args[0].dtype] = kwargs["dtype"]
        return torch.empty_like(args[0], dtype=kwargs["dtype"])


class DeviceAutocast:
    """The device's autocast kernel for each operator that the CPU has one for."""

    def __init__(self, device: HostDevice) -> None:
        self._device = device
        self._casts: dict[tuple[object, ...], dict[torch.dtype, torch.dtype]] = {}

    def kernel(self, overload: Overload) -> Any:
        """Make the kernel for one operator."""
        return functools.partial(self._call, overload)

    def _call(self, overload: Overload, /, *args: Any, **kwargs: Any) -> Any:
        holds = self._device.holds
        dtypes: list[torch.dtype] = []
        map_arguments(lambda value: holds(value) and dtypes.append(value.dtype), (args, kwargs))  # type: ignore[func-returns-value]
        target = torch.get_autocast_dtype(self._device.name)
        key = (overload, target, *dtypes)
        if key not in self._casts:
            self._casts[key] = self._casts_on_cpu(overload, target, args, kwargs)
        casts = self._casts[key]
        with without_autocast():
            args, kwargs = map_arguments(
                lambda value: value.to(casts.get(value.dtype, value.dtype)) if holds(value) else value,
                (args, kwargs),
            )
            return overload(*args, **kwargs)

    def _casts_on_cpu(
        self, overload: Overload, target: torch.dtype, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> dict[torch.dtype, torch.dtype]:
        def on_cpu(value: Any) -> Any:
            return torch.empty(value.shape, dtype=value.dtype) if self._device.holds(value) else value

        args, kwargs = map_arguments(on_cpu, (args, kwargs))
        with torch.autocast("cpu", target), contextlib.suppress(_CastsSeen), _CastWatcher() as watcher:
            overload(*args, **kwargs)
        casts: dict[torch.dtype, torch.dtype] = watcher.casts
        return casts
