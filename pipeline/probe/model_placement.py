"""Where a model's tensors live: on the device that the user chose, or nowhere, as fake tensors."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import os
import traceback
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from types import ModuleType
from typing import Any

import torch

from .failures import BadInput, JobFailed, private_api

_FAKE = "variant.model.fake"
_FAKE_MODULE = "torch._subclasses.fake_tensor"


class Placement:
    """The device of a model's tensors, and whether they are fake."""

    def __init__(self, device: str | None = None, *, fake: bool = False) -> None:
        self.device: torch.device | None = None
        if device is not None:
            self.device = _usable_device(device)
        self.fake = fake
        self.autocast: tuple[str, torch.dtype] | None = None
        """The kind of device and the dtype under which forward passes are cast."""
        self._mode: contextlib.AbstractContextManager[object] = contextlib.nullcontext()
        if fake:
            # Tensors that a module made when it was imported are real.
            self._mode = private_api(f"{_FAKE_MODULE}:FakeTensorMode", _FAKE)(allow_non_fake_inputs=True)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Surround any work with the model's tensors."""
        try:
            with self._mode:
                yield
        except self._value_errors() as error:
            raise JobFailed(
                f"{_FAKE}: {_caller(error)} needs the values of a tensor ({error}), and a fake tensor has "
                f"none. Set {_FAKE}=false, on a smaller model if need be."
            ) from None

    def cast_to(self, dtype: str, device: str) -> None:
        """Run forward passes under `torch.autocast` for this kind of device."""
        if not torch.amp.is_autocast_available(device):
            raise BadInput(f"variant.model.autocast: torch has no autocast on the {device} device")
        self.autocast = device, getattr(torch, dtype)

    def casting(self) -> contextlib.AbstractContextManager[object]:
        """Surround a forward pass."""
        if self.autocast is None:
            return contextlib.nullcontext()
        return torch.autocast(*self.autocast)

    @contextlib.contextmanager
    def building(self) -> Iterator[None]:
        """Surround the call of the model's factory."""
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.running())
            # A model without values is made in its place at once: it may not fit anywhere else.
            if self.device is not None and (self.fake or self.device.type == "meta"):
                stack.enter_context(self.device)
            if self.fake:
                # `trunc_normal_`, which initialises most vision models, draws until it likes the values.
                stack.enter_context(_replaced(torch.nn.init, "_no_grad_trunc_normal_", lambda x, *_, **__: x))
                # `Module.to` swaps fake parameters, which the mode's own weak references forbid.
                stack.enter_context(_replaced(torch.utils, "swap_tensors", _become))
            yield

    def _value_errors(self) -> tuple[type[Exception], ...]:
        if not self.fake:
            return ()
        names = ("DataDependentOutputException", "DynamicOutputShapeException")
        return tuple(private_api(f"{_FAKE_MODULE}:{name}", _FAKE) for name in names)

    def move_module(self, module: torch.nn.Module) -> None:
        """Move a module to the device, unless it is all there."""
        tensors = [*module.parameters(), *module.buffers()]
        if self.device is not None and any(tensor.device != self.device for tensor in tensors):
            module.to(self.device)

    def move(self, value: Any) -> Any:
        """Copy nested inputs, with each tensor on the device."""
        if self.device is None:
            return value
        return map_tensors(lambda x: x.detach().to(self.device).requires_grad_(x.requires_grad), value)


def is_plug_in(device: torch.device) -> bool:
    """Say whether a device is torch's PrivateUse1, under whatever name."""
    return bool(
        device.type == private_api("torch._C:_get_privateuse1_backend_name", "variant.model.device")()
    )


def map_tensors(function: Callable[[torch.Tensor], torch.Tensor], value: Any) -> Any:
    """Copy nested inputs, with a function applied to each tensor."""
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, tuple | list):
        items = [map_tensors(function, item) for item in value]
        if hasattr(value, "_fields"):
            return type(value)(*items)
        return type(value)(items)
    if dataclasses.is_dataclass(value) and not isinstance(value, type | Mapping):
        names = [field.name for field in dataclasses.fields(value) if field.init]
        return dataclasses.replace(
            value, **{name: map_tensors(function, getattr(value, name)) for name in names}
        )
    if isinstance(value, MutableMapping):
        mapped = copy.copy(value)
        for key, item in value.items():
            mapped[key] = map_tensors(function, item)
        return mapped
    return value


@contextlib.contextmanager
def _replaced(module: ModuleType, name: str, replacement: object) -> Iterator[None]:
    original = private_api(f"{module.__name__}:{name}", _FAKE)
    setattr(module, name, replacement)
    try:
        yield
    finally:
        setattr(module, name, original)


def _become(parameter: Any, converted: Any) -> None:
    parameter.data = converted
    parameter.fake_device = converted.fake_device


def _usable_device(name: str) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0].partition(". This could be")[0].rstrip(".")
        raise BadInput(
            f"variant.model.device: torch {torch.__version__} cannot use '{name}' here: {reason}."
        ) from None


def _caller(error: BaseException) -> str:
    """Name the last line outside torch in a traceback."""
    library = os.path.dirname(torch.__file__) + os.sep
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(library)
    ]
    return f"{os.path.basename(frames[-1].filename)}:{frames[-1].lineno}"
