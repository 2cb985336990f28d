"""Parameters that begin at or near zero, as in adaLN-Zero, LoRA and LayerScale.

They make the gradients behind them vanish, and those would agree under any policy until training moves them.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import torch

from .storages import local_tensors

_VANISHING = 1e-3
_MOVED_BY = 0.02


@contextlib.contextmanager
def moved_from_zero(module: torch.nn.Module) -> Iterator[None]:
    """Lend them values as after some training: the same on every rank, and with the signs that they have."""
    trained = [parameter for parameter in module.parameters() if parameter.requires_grad]
    before = [(local.data, local.data.clone()) for local in filter(_vanishes, local_tensors(trained))]
    for values, _ in before:
        noise = torch.randn(values.shape, generator=torch.Generator().manual_seed(0), device="cpu")
        noise = (_MOVED_BY * noise).to(values.device, values.dtype)
        values.add_(torch.where(values == 0, noise, noise.abs() * values.sign()))
    try:
        yield
    finally:
        # A command may yet save its model.
        for values, old in before:
            values.copy_(old)


def _vanishes(tensor: torch.Tensor) -> bool:
    if not tensor.is_floating_point() or not tensor.numel() or not tensor.untyped_storage().nbytes():
        return False
    return float(tensor.detach().abs().max()) < _VANISHING
