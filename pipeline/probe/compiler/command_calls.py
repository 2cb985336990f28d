"""Make a command's calls of its outermost modules under `torch.compile`."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

import torch

from ..command.observer import ModelCall, unwrapped
from ..failures import private_api
from .hooks import FEATURE

Backend = str | Callable[..., object]


class CompiledCalls:
    """Compiles with one back end, and only inside those calls. What the command has compiled stays so."""

    def __init__(self, backend: Backend, *, whole: bool = True) -> None:
        self._backend = backend
        self._whole = whole
        """Whether a module that the command leaves uncompiled is compiled. If not, only its regions are."""
        self._compiled: dict[torch.nn.Module, Callable[..., object]] = {}
        self._has_regions = False
        torch.compiler.set_stance("force_eager")
        # The probe's hook would be the one function that Dynamo compiles for every module.
        private_api("torch._dynamo.eval_frame:skip_code", FEATURE)(torch.nn.Module.__call__.__code__)
        self._compile = torch.compile
        torch.compile = functools.wraps(self._compile)(self._noting_regions())

    @property
    def hides_regions(self) -> bool:
        """Whether the command compiles parts of something that was compiled here as a whole."""
        return self._has_regions and bool(self._compiled)

    def run(self, call: ModelCall) -> object:
        """Make one call."""
        with torch.compiler.set_stance(force_backend=self._backend):
            if not (self._whole and _is_worth_compiling(call.module)):
                return call.run()
            if not isinstance(call.module, torch.nn.parallel.DistributedDataParallel):
                return call.run(self._compiled_form(call.module))
            # The wrapper's own breaks are none of the model's.
            inner = call.module.module
            call.module.module = self._compiled_form(inner)
            try:
                return call.run()
            finally:
                call.module.module = inner

    def _compiled_form(self, module: torch.nn.Module) -> Any:
        if module not in self._compiled:
            self._compiled[module] = self._compile(module, backend=self._backend)
        return self._compiled[module]

    def _noting_regions(self) -> Callable[..., Any]:
        def compile(*args: Any, **kwargs: Any) -> Any:
            caller = sys._getframe(1).f_code
            is_torchs_own = caller.co_filename.startswith(os.path.dirname(torch.__file__) + os.sep)
            self._has_regions |= not is_torchs_own or caller.co_name == "compile"
            return self._compile(*args, **kwargs)

        return compile


def _is_worth_compiling(module: torch.nn.Module) -> bool:
    """Say no for what the command has compiled itself, and for one of torch's own losses or activations."""
    inner = unwrapped(module)
    for part in module.modules():
        if "_orig_mod" in dict(part.named_children()) or vars(part).get("_compiled_call_impl"):
            return False
        if part is inner:
            break
    is_torchs_own = type(inner).__module__.startswith("torch.nn.")
    return not is_torchs_own or bool([*inner.parameters(), *inner.children()])
