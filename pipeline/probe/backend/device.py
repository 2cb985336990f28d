"""A PrivateUse1 device whose tensors keep their values in the CPU's memory."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import torch
from torch.nn.parameter import is_lazy

from ..failures import JobFailed, private_api
from .dispatcher import FEATURE, call_kernel, internal, is_compiled_kernel, registered_for, swap_contents

KEY = "PrivateUse1"

_NAME = "backend"
_SET = torch.ops.aten.set_.source_Storage_storage_offset


class _DeviceModule:
    """What `torch.cuda` is to its device. Random numbers are the CPU's."""

    def is_available(self) -> bool:
        return True

    def is_initialized(self) -> bool:
        return True

    def _is_in_bad_fork(self) -> bool:
        return False

    def current_device(self) -> int:
        return 0

    def device_count(self) -> int:
        return 1

    def device(self, _: object) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def synchronize(self, _: object = None) -> None:
        pass

    def manual_seed_all(self, seed: int) -> None:
        pass

    def get_rng_state(self, _: object = None) -> torch.Tensor:
        return torch.get_rng_state()

    def set_rng_state(self, state: torch.Tensor, _: object = None) -> None:
        torch.set_rng_state(state)

    def get_amp_supported_dtype(self) -> list[torch.dtype]:
        return [torch.bfloat16, torch.float16]


class HostDevice:
    """Makes the device's tensors from those of the host, and back. Neither way copies anything."""

    def __init__(self, *, has_values: bool) -> None:
        self.name: str = internal("_get_privateuse1_backend_name")()
        self.is_shared = hasattr(torch, self.name)
        """Whether the user's code has set the device up, with kernels of its own."""
        if self.is_shared:
            self._borrow()
        else:
            self.name = _NAME
            setup = "torch.utils.backend_registration:_setup_privateuseone_for_python_backend"
            private_api(setup, FEATURE)(_NAME, backend_module=_DeviceModule())
        self.device = torch.device(self.name, 0)
        self.host = torch.device("cpu" if has_values else "meta")
        self._new_tensor = internal("_acc.create_empty_tensor")
        self._new_storage = internal("_construct_storage_from_data_pointer")
        self._replaced: list[torch.Tensor] = []
        self._clone_storages()
        self._pickle_from_host()

    def _borrow(self) -> None:
        if any(is_compiled_kernel(name, KEY) for name in registered_for(KEY) if name.startswith("aten::")):
            raise JobFailed(
                f"emit_registry.backend: the check runs on the PrivateUse1 device, and '{self.name}' has it. "
                "Set TORCH_DEVICE_BACKEND_AUTOLOAD=0, or use an environment without that package and "
                "name it in variant.stubs."
            )
        theirs, ours = getattr(torch, self.name), _DeviceModule()
        for name in set(vars(_DeviceModule)) - set(dir(theirs)):
            setattr(theirs, name, getattr(ours, name))

    def _clone_storages(self) -> None:
        """Serve `copy.deepcopy`, which crashes on a device that has no allocator."""
        clone = torch.UntypedStorage.clone

        def clone_anywhere(storage: torch.UntypedStorage) -> Any:
            if storage.device.type != self.name:
                return clone(storage)  # type: ignore[no-untyped-call]
            return self.storage_over(clone(self.host_storage(storage)))  # type: ignore[no-untyped-call]

        torch.UntypedStorage.clone = clone_anywhere  # type: ignore[method-assign,assignment]

    def _pickle_from_host(self) -> None:
        """Serve `torch.save`, which crashes likewise. Its file must load without the device too."""
        reduce = torch.Tensor.__reduce_ex__

        def reduce_anywhere(tensor: torch.Tensor, protocol: int) -> Any:
            if self.holds(tensor):
                tensor = self.to_host(tensor).requires_grad_(tensor.requires_grad)
            return reduce(tensor, protocol)  # type: ignore[no-untyped-call]

        torch.Tensor.__reduce_ex__ = reduce_anywhere  # type: ignore[method-assign]

    def holds(self, value: object) -> bool:
        """Say whether a value is a tensor on the device."""
        return isinstance(value, torch.Tensor) and value.device.type == self.name

    def host_storage(self, storage: torch.UntypedStorage) -> torch.UntypedStorage:
        """Find the memory behind one of the device's storages."""
        host: torch.UntypedStorage | None = vars(storage).get("host")
        if host is None:
            raise JobFailed(
                f"emit_registry.backend: the factory has put a tensor on '{self.name}', where its values "
                "cannot be read. Build on the CPU, and set variant.model.device."
            )
        return host

    def storage_over(self, host: torch.UntypedStorage) -> torch.UntypedStorage:
        """Make a storage of the device. It keeps the host's alive, for as long as any view lives."""
        storage: torch.UntypedStorage = self._new_storage(host.data_ptr(), self.device, host.nbytes())
        vars(storage)["host"] = host
        return storage

    def to_host(self, tensor: torch.Tensor) -> torch.Tensor:
        """View a tensor of the device as one of the host."""
        storage = self.host_storage(tensor.untyped_storage())
        view = torch.empty(0, dtype=tensor.dtype, device=self.host)
        view.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
        if tensor.is_neg():
            view = torch.ops.aten._neg_view(view)
        return view.conj() if tensor.is_conj() else view

    def new_tensor(self, like: torch.Tensor, base: torch.Tensor | None) -> torch.Tensor:
        """Make a tensor that has no memory yet. `base` is the one that it will be a view of, if any."""
        # The view of an ordinary tensor is an ordinary one, even in inference mode.
        is_ordinary = base is not None and torch.is_inference_mode_enabled() and not base.is_inference()
        with torch.inference_mode(False) if is_ordinary else contextlib.nullcontext():
            tensor: torch.Tensor = self._new_tensor((), like.dtype)
        if like.is_conj():
            internal("_set_conj")(tensor, True)
        if like.is_neg():
            internal("_set_neg")(tensor, True)
        return tensor

    def from_host(
        self, view: torch.Tensor, storage: torch.UntypedStorage, tensor: torch.Tensor
    ) -> torch.Tensor:
        """Give a tensor of the device the layout of a tensor of the host."""
        # This kernel sets sizes and strides, and touches no memory.
        call_kernel(_SET, "CPU", tensor, storage, view.storage_offset(), view.shape, view.stride())
        return tensor

    def move_in_place(self, tensor: torch.Tensor) -> None:
        """Move a tensor, so that the optimizer and all else that refers to it follow."""
        if self.holds(tensor):
            return
        if is_lazy(tensor):
            # It has no shape yet, and takes one on whichever device it is.
            with internal("DisableTorchFunctionSubclass")():
                self._move_dense(tensor)
            return
        if tensor.layout != torch.strided or tensor.is_quantized or _dispatches_in_python(tensor):
            raise JobFailed(
                f"emit_registry.backend: the model holds a {_describe(tensor)}, and the check follows "
                "dense tensors only. Check the model as it is before it is sharded or quantised."
            )
        self._move_dense(tensor)

    def _move_dense(self, tensor: torch.Tensor) -> None:
        gradient = tensor.grad if tensor.is_leaf else None
        with torch.inference_mode(False):
            moved = self.copy_of(tensor.detach()).requires_grad_(tensor.requires_grad)
            if gradient is not None:
                moved.grad = self.copy_of(gradient)
        swap_contents(tensor, moved)
        # Whatever holds the old tensor from C++, as DDP does, still expects its Python object.
        self._replaced.append(moved)

    def copy_of(self, tensor: torch.Tensor) -> torch.Tensor:
        """Copy a tensor to the device, through the dispatcher."""
        if tensor.is_meta:
            tensor = torch.empty_like(tensor, device=self.device)
            return tensor.copy_(torch.zeros((), dtype=tensor.dtype))
        return tensor.to(self.device)


def _dispatches_in_python(tensor: torch.Tensor) -> bool:
    return type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def _describe(tensor: torch.Tensor) -> str:
    if _dispatches_in_python(tensor):
        return type(tensor).__name__
    return f"{'quantised' if tensor.is_quantized else tensor.layout} tensor"


def map_arguments(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply a function to each item of an operator's arguments or results. It is far faster than a pytree."""
    if type(value) in (list, tuple):
        return type(value)([map_arguments(function, item) for item in value])
    if type(value) is dict:
        return {name: map_arguments(function, item) for name, item in value.items()}
    return function(value)
