"""Count the floating-point operations of one operator call."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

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


def count_flops(
    operator: TorchOperator, args: Sequence[Any], kwargs: Mapping[str, object], result: object
) -> int:
    """Count a call's FLOPs by torch's formulas, which cover matrix products, convolutions and attention."""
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
    return 0
