"""Compare two recordings of a model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch

from ..failures import private_api

_NUMBERS = (torch.Tensor, float, complex)


def compare(request: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Job: the values of `groups` that differ between the files `actual` and `expected`."""
    # Both files were written by this run, and may hold the model's own tensor subclasses.
    actual, expected = (
        torch.load(request[key], weights_only=False, mmap=True) for key in ("actual", "expected")
    )
    differences = []
    for group, name in {**expected, **actual}:
        if group in request["groups"]:
            pair = actual.get((group, name)), expected.get((group, name))
            if found := _difference(*pair, request["rtol"], request["atol"]):
                differences.append({"group": group, "name": name, **found})
    return differences


def _difference(actual: Any, expected: Any, rtol: float | None, atol: float | None) -> dict[str, Any] | None:
    first, second = _describe(actual), _describe(expected)
    if first != second:
        return {"how": f"{first} against {second}"}
    if not isinstance(actual, _NUMBERS):
        return None
    actual, expected = (_tensor(each) for each in (actual, expected))
    if (rtol is None) != (atol is None):
        usual = private_api("torch.testing._comparison:default_tolerances", "Giving one tolerance alone")(
            actual
        )
        rtol, atol = usual[0] if rtol is None else rtol, usual[1] if atol is None else atol
    try:
        torch.testing.assert_close(actual, expected, rtol=rtol, atol=atol, equal_nan=True)
    except AssertionError:
        return _distance(actual, expected)
    return None


def _tensor(value: Any) -> torch.Tensor:
    return value if isinstance(value, torch.Tensor) else torch.tensor(value)


def _describe(value: Any) -> str:
    """All that must be exactly equal."""
    if isinstance(value, torch.Tensor):
        return f"{value.dtype} of shape {list(value.shape)}"
    if isinstance(value, _NUMBERS):
        return f"a {type(value).__name__}"
    return "nothing" if value is None else repr(value)


def _distance(actual: torch.Tensor, expected: torch.Tensor) -> dict[str, Any]:
    wide = torch.complex128 if actual.is_complex() else torch.float64
    actual, expected = (
        each.dequantize() if each.is_quantized else each.to(wide) for each in (actual, expected)
    )
    same = (actual == expected) | (actual.isnan() & expected.isnan())
    gap = (actual - expected).abs().masked_fill(same, 0).max()
    if not gap.isfinite():
        return {"how": "NaN or infinity on one side only"}
    return {"how": "other values", "gap": float(gap)}
