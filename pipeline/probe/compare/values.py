"""Compare the saved values of two recordings of a model."""

from __future__ import annotations

import math

import torch

from ...formats.comparison import CompareRequest, ModelDifference, Tolerance
from ..failures import private_api

SavedValues = dict[tuple[str, str], object]
"""What a recording's file holds: each output and gradient, by its group and its name."""

_NUMBERS = (torch.Tensor, float, complex)


def compare(request: CompareRequest) -> list[ModelDifference]:
    """Job: list the values that differ between the two files."""
    actual = _load(request.actual)
    expected = _load(request.expected)
    differences = []
    for group, name in {**expected, **actual}:
        if group not in request.groups:
            continue
        found = _difference(actual.get((group, name)), expected.get((group, name)), request.tolerance)
        if found is not None:
            how, gap = found
            differences.append(ModelDifference(group=group, name=name, how=how, gap=gap))
    return differences


def _load(path: str) -> SavedValues:
    # The file was written by this run, and may hold the model's own tensor subclasses.
    values: SavedValues = torch.load(path, weights_only=False, mmap=True)
    return values


def _difference(actual: object, expected: object, tolerance: Tolerance) -> tuple[str, float | None] | None:
    """Say how two values differ, and by how much if that can be said. `None`: they agree."""
    if _describe(actual) != _describe(expected):
        return f"{_describe(actual)} against {_describe(expected)}", None
    if not isinstance(actual, _NUMBERS):
        return None
    first = _tensor(actual)
    second = _tensor(expected)
    if _are_close(first, second, tolerance):
        return None
    gap = _largest_gap(first, second)
    if not math.isfinite(gap):
        return "NaN or infinity on one side only", None
    return "other values", gap


def _describe(value: object) -> str:
    """Give all that must be exactly equal."""
    if isinstance(value, torch.Tensor):
        return f"{value.dtype} of shape {list(value.shape)}"
    if isinstance(value, _NUMBERS):
        return f"a {type(value).__name__}"
    if value is None:
        return "nothing"
    return repr(value)


def _tensor(value: object) -> torch.Tensor:
    if isinstance(value, torch.Tensor):
        return value
    return torch.tensor(value)


def _are_close(actual: torch.Tensor, expected: torch.Tensor, tolerance: Tolerance) -> bool:
    rtol, atol = tolerance.rtol, tolerance.atol
    # `assert_close` takes both limits or neither.
    if rtol is None and atol is not None:
        rtol, _ = _default_tolerances(actual)
    elif atol is None and rtol is not None:
        _, atol = _default_tolerances(actual)
    try:
        torch.testing.assert_close(actual, expected, rtol=rtol, atol=atol, equal_nan=True)
    except AssertionError:
        return False
    return True


def _default_tolerances(tensor: torch.Tensor) -> tuple[float, float]:
    defaults = private_api("torch.testing._comparison:default_tolerances", "Giving one tolerance alone")
    rtol, atol = defaults(tensor)
    return rtol, atol


def _largest_gap(actual: torch.Tensor, expected: torch.Tensor) -> float:
    actual = _widened(actual)
    expected = _widened(expected)
    same = (actual == expected) | (actual.isnan() & expected.isnan())
    return float((actual - expected).abs().masked_fill(same, 0).max())


def _widened(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.is_quantized:
        return tensor.dequantize()
    if tensor.is_complex():
        return tensor.to(torch.complex128)
    return tensor.to(torch.float64)
