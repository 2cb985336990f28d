"""The operators that only other devices are asked for, written in those that the CPU has."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten


def _copy_from(source: Tensor, target: Tensor, non_blocking: bool = False) -> Tensor:
    return target.copy_(source)


def _copy_from_and_resize(source: Tensor, target: Tensor) -> Tensor:
    return target.resize_(source.shape).copy_(source)


def _convolution_backward(gradient: Tensor, image: Tensor, weight: Tensor, *options: object) -> Any:
    return aten.convolution_backward(gradient, image, weight, [gradient.shape[1]], *options)


def _linear_backward(features: Tensor, gradient: Tensor, weight: Tensor, _: Sequence[bool]) -> Any:
    rows = gradient.reshape(-1, gradient.shape[-1])
    return gradient @ weight, rows.T @ features.reshape(-1, features.shape[-1]), rows.sum(0)


def _matmul_backward(gradient: Tensor, left: Tensor, right: Tensor, _: Sequence[bool]) -> Any:
    rows, columns = left, right
    if right.dim() == 1:
        columns, gradient = right.unsqueeze(-1), gradient.unsqueeze(-1)
    if left.dim() == 1:
        rows, gradient = left.unsqueeze(0), gradient.unsqueeze(-2)
    of_left = (gradient @ columns.mT).sum_to_size(rows.shape)
    of_right = (rows.mT @ gradient).sum_to_size(columns.shape)
    return of_left.reshape(left.shape), of_right.reshape(right.shape)


def _max_pool2d_backward(
    gradient: Tensor,
    image: Tensor,
    size: object,
    stride: object = (),
    padding: object = 0,
    dilation: object = 1,
    ceil_mode: bool = False,
) -> Any:
    options = size, stride, padding, dilation, ceil_mode
    _, indices = aten.max_pool2d_with_indices(image, *options)
    return aten.max_pool2d_with_indices_backward(gradient, image, *options, indices)


def _rms_norm_backward(
    gradient: Tensor, features: Tensor, shape: Sequence[int], scale: Tensor, weight: Tensor | None, _: object
) -> Any:
    dims = list(range(-len(shape), 0))
    normalised = features * scale
    inner = gradient if weight is None else gradient * weight
    of_features = (inner - normalised * (inner * normalised).mean(dims, keepdim=True)) * scale
    of_weight = None if weight is None else (gradient * normalised).sum_to_size(shape).to(weight.dtype)
    return of_features.to(features.dtype), of_weight


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


def _lstm_cell(
    of_input: Tensor,
    of_hidden: Tensor,
    cell: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> Any:
    i, f, g, o = (_biased(of_input, input_bias) + _biased(of_hidden, hidden_bias)).chunk(4, 1)
    i, f, g, o = i.sigmoid(), f.sigmoid(), g.tanh(), o.sigmoid()
    new_cell = f * cell + i * g
    return o * new_cell.tanh(), new_cell, torch.cat([i, f, g, o], 1)


def _lstm_cell_backward(
    of_hidden: Tensor | None,
    of_cell: Tensor | None,
    cell: Tensor,
    new_cell: Tensor,
    saved: Tensor,
    bias: bool,
) -> Any:
    i, f, g, o = saved.chunk(4, 1)
    squashed = new_cell.tanh()
    of_hidden = _biased(torch.zeros_like(cell), of_hidden)
    total = _biased(of_hidden * o * (1 - squashed**2), of_cell)
    parts = [total * g * i * (1 - i), total * cell * f * (1 - f), total * i * (1 - g**2)]
    gates = torch.cat([*parts, of_hidden * squashed * o * (1 - o)], 1)
    return gates, total * f, gates.sum(0) if bias else None


def _gru_cell(
    of_input: Tensor,
    of_hidden: Tensor,
    hidden: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> Any:
    input_r, input_z, input_n = _biased(of_input, input_bias).chunk(3, 1)
    hidden_r, hidden_z, hidden_n = _biased(of_hidden, hidden_bias).chunk(3, 1)
    r, z = (input_r + hidden_r).sigmoid(), (input_z + hidden_z).sigmoid()
    n = (input_n + r * hidden_n).tanh()
    return n + z * (hidden - n), torch.cat([r, z, n, hidden, hidden_n], 1)


def _gru_cell_backward(gradient: Tensor, saved: Tensor, bias: bool) -> Any:
    r, z, n, hidden, hidden_n = saved.chunk(5, 1)
    of_z = gradient * (hidden - n) * z * (1 - z)
    of_n = gradient * (1 - z) * (1 - n**2)
    of_r = of_n * hidden_n * r * (1 - r)
    of_input, of_hidden = torch.cat([of_r, of_z, of_n], 1), torch.cat([of_r, of_z, of_n * r], 1)
    biases = (of_input.sum(0), of_hidden.sum(0)) if bias else (None, None)
    return of_input, of_hidden, gradient * z, *biases


CPU_FORMS: dict[str, Callable[..., Any]] = {
    "aten::_copy_from": _copy_from,
    "aten::_copy_from_and_resize": _copy_from_and_resize,
    # The CPU's has no memory, and each tensor of the device needs some.
    "aten::_efficientzerotensor": aten.zeros,
    "aten::convolution_overrideable": aten.convolution,
    "aten::convolution_backward_overrideable": _convolution_backward,
    "aten::linear_backward": _linear_backward,
    "aten::matmul_backward": _matmul_backward,
    "aten::max_pool2d_backward": _max_pool2d_backward,
    "aten::_fused_rms_norm_backward": _rms_norm_backward,
    "aten::_thnn_fused_lstm_cell": _lstm_cell,
    "aten::_thnn_fused_lstm_cell_backward_impl": _lstm_cell_backward,
    "aten::_thnn_fused_gru_cell": _gru_cell,
    "aten::_thnn_fused_gru_cell_backward": _gru_cell_backward,
}
