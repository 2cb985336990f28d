import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn


def fused_gelu(x: Tensor) -> Tensor:
    # One kernel in place of five.
    return torch.nn.functional.gelu(x)


def fused_attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    return torch.nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)


def rsqrt_forward(self: Any, x: Tensor) -> Tensor:
    scaled: Tensor = self.weight * x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
    return scaled


def check_finite(forward: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @functools.wraps(forward)
    def checked(*args: Any, **kwargs: Any) -> Tensor:
        result = forward(*args, **kwargs)
        # A branch on a tensor's value: torch.compile has to break the graph here.
        if not result.isfinite().all():
            raise FloatingPointError("the model's output is not finite")
        return result

    return checked


class FlatFeedForward(nn.Module):
    """Upstream's FeedForward on a matrix, for a device whose kernels take two dimensions only."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        from tinyformer.layers import activation

        flat: Tensor = self.down(activation(self.up(x.flatten(0, -2))))
        return flat.view_as(x)
