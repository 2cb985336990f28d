"""Ask about accelerators. One that a process has initialised cannot be used in its forks."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from collections.abc import Iterator

from ..formats.probe import AcceleratorRequest

_ASK_THE_DRIVER_TOOLS = "PYTORCH_NVML_BASED_CUDA_CHECK"
_DEVICE_FUNCTIONS = {"is_initialized", "device_count", "_lazy_init"}


def has_accelerator(request: AcceleratorRequest) -> bool:
    """Job: say whether torch can use an accelerator here."""
    return bool(importlib.import_module("torch").accelerator.is_available())


@contextlib.contextmanager
def asking_without_initialising() -> Iterator[None]:
    """Make `torch.cuda.is_available()`, which libraries call as they are imported, leave CUDA alone."""
    is_ours = _ASK_THE_DRIVER_TOOLS not in os.environ
    os.environ.setdefault(_ASK_THE_DRIVER_TOOLS, "1")
    try:
        yield
    finally:
        if is_ours:
            del os.environ[_ASK_THE_DRIVER_TOOLS]


def is_accelerator_initialised() -> bool:
    """Say whether a device's module, such as `torch.cuda` or a plug-in's `torch.npu`, has started it."""
    names = [name for name in sys.modules if name.startswith("torch.") and name.count(".") == 1]
    modules = [vars(sys.modules[name]) for name in names]
    return any(module["is_initialized"]() for module in modules if module.keys() >= _DEVICE_FUNCTIONS)
