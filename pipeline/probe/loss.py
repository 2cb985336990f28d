"""The loss that a training pass takes the gradients of, where the model has none of its own."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Mapping

import torch

from .failures import JobFailed
from .leaves import tensors_in
from .model_inputs import named_tensors


def loss_of(output: object, *, weighted: bool = False) -> torch.Tensor:
    """Give the output's `loss`, or else the sum of its tensors that have gradients.

    A plain sum adds the fewest operators to a trace. But the sum of a softmax or a norm is constant, and its
    gradients are zero whatever came before. So where gradients are compared, each element is `weighted`.
    """
    parts = _parts(output, everywhere=weighted) or _parts(output, everywhere=True)
    if not parts:
        raise JobFailed(
            "training needs an output with gradients, and the model gave none.\n"
            f"It returned a {type(output).__name__}. Return a `loss` or a float tensor that depends on a "
            "parameter, or set variant.model.modes=[inference]."
        )
    is_own_loss = len(parts) == 1 and parts[0][1].dim() == 0
    if weighted and not is_own_loss:
        first, *others = (_weighted_total(name, tensor) for name, tensor in parts)
    else:
        first, *others = (_total(tensor) for _, tensor in parts)
    return sum(others, start=first)


def has_loss(output: object) -> bool:
    """Say whether an output has anything to take gradients of."""
    return any(tensor.requires_grad for _, tensor in named_tensors(output)) or any(
        tensor.requires_grad for _, tensor in tensors_in(output, "output")
    )


def own_loss(output: object) -> torch.Tensor | None:
    """Give an output's `loss`, if it has one."""
    loss = output.get("loss") if isinstance(output, Mapping) else getattr(output, "loss", None)
    return loss if isinstance(loss, torch.Tensor) else None


def _parts(output: object, *, everywhere: bool) -> list[tuple[str, torch.Tensor]]:
    """List the tensors that make up the loss. `everywhere`: also those inside objects, such as a cache."""
    loss = own_loss(output)
    tensors: Iterable[tuple[str, torch.Tensor]]
    if loss is not None:
        tensors = [("output.loss", loss)]
    elif everywhere:
        tensors = tensors_in(output, "output")
    else:
        tensors = named_tensors(output)
    return [(name, _real(tensor)) for name, tensor in tensors if tensor.requires_grad]


def _real(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.is_complex():
        return torch.view_as_real(tensor.resolve_conj())
    return tensor


def _total(tensor: torch.Tensor) -> torch.Tensor:
    # A model that returns its own loss must not gain an operator from us.
    if tensor.dim() == 0:
        return tensor
    return tensor.sum()


def _weighted_total(name: str, tensor: torch.Tensor) -> torch.Tensor:
    """Sum with random weights that depend on the name and shape alone, and use up no random numbers."""
    if tensor.is_nested:
        tensor = tensor.values()
    elif hasattr(tensor, "to_local"):
        tensor = tensor.to_local()
    elif tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    generator = torch.Generator().manual_seed(zlib.crc32(name.encode(errors="replace")))
    weights = torch.randn(tensor.shape, generator=generator, dtype=torch.float32, device="cpu")
    # No weight is near zero, which would hide its element.
    weights = weights + weights.sign() / 4
    try:
        return (tensor * weights.to(tensor.device)).sum()
    except NotImplementedError:
        # A young back end may have no more kernels than its model needs. Gradients that vanish are named.
        return tensor.sum()
