"""Count the floating-point operations of one operator call."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch

from ..operators import name_of

if TYPE_CHECKING:
    from ..operators import TorchOperator

# Torch has no formula for these kernels. Each has the position of its query, and its number of matrix
# products over the key's width and over the value's width.
_ATTENTION_PRODUCTS = {
    "aten::_scaled_dot_product_flash_attention_for_cpu": (0, 1, 1),
    "aten::_scaled_dot_product_flash_attention_for_cpu_backward": (1, 3, 2),
}
# Nor for an LSTM's layer on a CPU, which multiplies each step by both of its weights this often.
_RECURRENT_PRODUCTS = {"aten::mkldnn_rnn_layer": 1, "aten::mkldnn_rnn_layer_backward": 2}
# Matrix products that are one kernel here or on some back end, with the position of their left factor.
_PRODUCTS = {
    "aten::linear": 0,
    "aten::matmul": 0,
    "aten::mkldnn_linear": 0,
    "aten::mv": 0,
    "aten::dot": 0,
    "aten::vdot": 0,
    "aten::_int_mm": 0,
    "aten::_weight_int8pack_mm": 0,
    "aten::addmv": 1,
    "aten::_addmm_activation": 1,
    "aten::addmm_": 1,
    "aten::baddbmm_": 1,
}
_GROUPED_PRODUCTS = ("aten::_grouped_mm", "aten::_scaled_grouped_mm", "transformers::grouped_mm_fallback")
_HEAVY = re.compile(
    "fft|linalg|dist$|dist_|lstm|gru|rnn|attention|transformer|conv(?!ert)|ctc|matmul|linear(?![123]d)"
    "|mm$|mm_|mv_|solve|cholesky|mqr|geqrf"
)


def count_flops(
    operator: TorchOperator, args: Sequence[Any], kwargs: Mapping[str, object], result: Any
) -> int | None:
    """Count the FLOPs of a matrix product, a convolution or attention. Other operators have no formula."""
    from torch.utils.flop_counter import flop_registry

    if formula := flop_registry.get(getattr(operator, "overloadpacket", operator)):
        return int(formula(*args, **kwargs, out_val=result))
    name = name_of(operator)
    if name in _ATTENTION_PRODUCTS:
        first, over_key, over_value = _ATTENTION_PRODUCTS[name]
        query, key, value = (tensor.shape for tensor in args[first : first + 3])
        return int(2 * math.prod(query[:-1]) * key[-2] * (over_key * key[-1] + over_value * value[-1]))
    if name in _RECURRENT_PRODUCTS:
        steps = math.prod(args[0].shape[:-1])
        weights = args[1].numel() + args[2].numel()
        return int(2 * _RECURRENT_PRODUCTS[name] * steps * weights)
    if name in _PRODUCTS:
        return int(2 * result.numel() * args[_PRODUCTS[name]].shape[-1])
    if name in _GROUPED_PRODUCTS:
        # A factor with two dimensions is split among the groups, so each of its elements is used once.
        left, right = args[0].shape, args[1].shape
        groups = left[0] if len(left) == len(right) == 3 else 1
        return int(2 * groups * left[-2] * left[-1] * right[-1])
    if name == "aten::linear_backward":
        return int(2 * args[1].numel() * args[0].shape[-1] * sum(args[3][:2]))
    if name == "aten::matmul_backward":
        return int(2 * args[0].numel() * args[1].shape[-1] * sum(args[3]))
    return None


@functools.cache
def is_light(operator: Any) -> bool:
    """Say whether an operator with no formula is known to do little more than read and write its tensors."""
    if operator.namespace != "aten":
        return operator.namespace in ("prim", "prims", "profiler") or name_of(operator).endswith(
            "wait_tensor"
        )
    return torch.Tag.pointwise in operator.tags or not _HEAVY.search(name_of(operator).partition(".")[0])
