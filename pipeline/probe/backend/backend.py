"""Put the device together, and move a model to it."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

import torch

from ...formats.backend import SupportedKernels
from ...formats.catalog import dotted_name
from ..model import named_tensors
from ..profiler.patches import PatchFinder
from . import autocast, dispatcher
from .device import KEY, HostDevice
from .dispatcher import IMPLICIT, Overload
from .kernels import DeviceKernels
from .sites import SiteFinder
from .tally import DeviceLog

# Collectives are a process group's work, and no kernels.
_COLLECTIVES = ("c10d", "_c10d_functional", "_c10d_functional_autograd")


class Backend:
    """A device with a back end's kernels. It lasts as long as the process."""

    def __init__(self, supported: SupportedKernels, patches: PatchFinder, *, has_values: bool) -> None:
        self.device = HostDevice(has_values=has_values)
        self.kernels = DeviceKernels(self.device, supported, SiteFinder(patches))
        self._own_backward = set(supported.own_backward)
        self._libraries: dict[str, torch.library.Library] = {}
        self._moved: dict[str, torch.nn.Module] = {}
        overloads = dispatcher.all_overloads()
        for pattern in supported.patterns:
            matched = [name for name in overloads if _matches(name, pattern)]
            self.kernels.log.matched[pattern] = sorted(matched)
            self.kernels.listed.update(matched)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            self._register(overloads)
        # A device's backward pass would run on a thread of autograd's own, away from the user's stack.
        torch.autograd.set_multithreading_enabled(False)

    def _register(self, overloads: Mapping[str, Overload]) -> None:
        kernels = self.kernels
        implicit = dispatcher.registered_for(IMPLICIT)
        with_derivative = dispatcher.registered_for("Autograd") - self._own_backward
        taken = dispatcher.registered_for(KEY)
        for name, overload in overloads.items():
            if name == "aten::detach" and name not in taken:
                # It needs no kernel, and `nn.Parameter` refuses a result that has been through Python.
                continue
            if overload.namespace in _COLLECTIVES:
                if name not in implicit:
                    self._set(overload, KEY, functools.partial(self._collective, overload))
            elif name not in implicit or (name in kernels.listed and name in with_derivative):
                self._set(overload, KEY, functools.partial(kernels.call, overload))
            elif name in kernels.listed or name in taken:
                kernel = functools.partial(kernels.call_own_composite, overload)
                if name not in kernels.listed:
                    kernel = functools.partial(dispatcher.call_kernel, overload, IMPLICIT)
                self._set(overload, KEY, kernel)
                self._set(overload, f"Autograd{KEY}", kernel)
        for key in ("Conjugate", "Negative"):
            # Their fallback resolves such a view by a copy, which would come back here.
            self._set(overloads["aten::_copy_from"], key, torch.library.fallthrough_kernel)
        casts = autocast.DeviceAutocast(self.device)
        for name in dispatcher.registered_for("AutocastCPU"):
            self._set(overloads[name], autocast.KEY, casts.kernel(overloads[name]))
        if not dispatcher.has_fallback(autocast.KEY):
            self._library("_").fallback(torch.library.fallthrough_kernel, autocast.KEY)
        if not dispatcher.has_fallback(KEY):
            # For the operators that are registered while the model runs.
            self._library("_").fallback(kernels.call, KEY)

    def _library(self, namespace: str) -> torch.library.Library:
        if namespace not in self._libraries:
            self._libraries[namespace] = torch.library.Library(namespace, "IMPL")
        return self._libraries[namespace]

    def _set(self, overload: Overload, key: str, kernel: object) -> None:
        self._library(overload.namespace).impl(overload.name(), kernel, key, allow_override=True)

    def _collective(self, overload: Overload, /, *args: object, **kwargs: object) -> object:
        return self.kernels.host.compute(overload, args, kwargs)

    def move_module(self, module: torch.nn.Module, name: str = "") -> None:
        """Move every tensor that a module and its parts hold."""
        read = set(self.kernels.host.read)
        for part in module.modules():
            self.move(tensor for _, tensor in named_tensors(vars(part)))
            if isinstance(part, torch.jit.ScriptModule):
                self._move_scripted(part)
        self.kernels.host.read = read
        self._moved[name] = module

    def _move_scripted(self, module: torch.nn.Module) -> None:
        """Move the tensors that a TorchScript module keeps in C++."""
        held = [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]
        for name, tensor in held:
            self.device.move_in_place(tensor)
            setattr(module, name, tensor)

    def move(self, tensors: Iterable[torch.Tensor]) -> None:
        """Move tensors in place."""
        for tensor in list(tensors):
            self.device.move_in_place(tensor)

    def finish(self) -> DeviceLog:
        """Give all that was noted."""
        log = self.kernels.log
        parts = [part for module in self._moved.values() for part in module.modules()]
        # Of like parts, such as experts, one that ran answers for the others.
        judged = {type(part) for part in parts if self._has_run(part)}
        log.not_run = [
            path for name, module in self._moved.items() for path in self._idle(module, name, judged)
        ]
        return log

    def _has_run(self, module: torch.nn.Module) -> bool:
        read = self.kernels.host.read
        return any(id(parameter.untyped_storage()) in read for parameter in module.parameters())

    def _idle(self, module: torch.nn.Module, path: str, judged: set[type]) -> Iterator[str]:
        for name, part in module.named_children():
            inner = f"{path}.{name}".lstrip(".")
            if self._has_run(part):
                yield from self._idle(part, inner, judged)
            elif any(type(each) not in judged and list(each.parameters()) for each in part.modules()):
                yield inner


def _matches(name: str, pattern: str) -> bool:
    dotted = dotted_name(name)
    return fnmatchcase(dotted, pattern) or fnmatchcase(dotted.rpartition(".")[0], pattern)
