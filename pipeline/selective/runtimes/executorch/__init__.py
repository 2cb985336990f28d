"""ExecuTorch: its export, the check of its kernels, and its headers."""

from .kernel_check import check_executorch
from .runtime import ExecuTorch, for_executorch

RUNTIME = ExecuTorch()

__all__ = ["RUNTIME", "check_executorch", "for_executorch"]
