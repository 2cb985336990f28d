"""Compare the saved values of two recordings of a model."""

from __future__ import annotations

import functools
import math
from collections import defaultdict

import torch

from ...formats.comparison import CompareRequest, ModelDifference, Tolerance, ValueComparison
from ..failures import private_api
from .value_file import SAMPLE_SIZE, UNCHANGED, SavedValue, ValueReader, ranks_in, widened

NOISE_FACTOR = 8
"""A difference counts as noise up to this many times the largest one between equal runs."""
_DROWNED = 0.01
"""Noise above this share of a value leaves nothing to judge."""
_CANCELLED = 0.01
_STATE = ("buffers", "parameters")
"""A replacement class may keep other state than the original, and be right."""


def compare(request: CompareRequest) -> ValueComparison:
    """Job: find the values that differ between two recordings, and those that cannot be compared."""
    result = ValueComparison()
    placed: list[tuple[int, ModelDifference]] = []
    for rank in sorted(ranks_in(request.actual) | ranks_in(request.expected), key=lambda rank: rank or 0):
        earlier = len(result.differences)
        comparer = _RankComparer(request, rank, result)
        placed += zip(comparer.compare(), result.differences[earlier:], strict=True)
    # The earliest difference on any rank comes first, since the others may follow from it.
    result.differences = [difference for _, difference in sorted(placed, key=lambda pair: pair[0])]
    return result


@functools.cache
def default_tolerance(dtype: torch.dtype) -> tuple[float, float]:
    """Give the `rtol` and `atol` that `torch.testing.assert_close` uses for a dtype."""
    rtol, atol = private_api("torch.testing._comparison:default_tolerances", "Comparing values")(dtype)
    return rtol, atol


class _RankComparer:
    def __init__(self, request: CompareRequest, rank: int | None, result: ValueComparison) -> None:
        self._request = request
        self._result = result
        self._actual = ValueReader(request.actual, rank)
        self._expected = ValueReader(request.expected, rank)
        self._equal_runs = [ValueReader(folder, rank) for folder in request.equal_runs]
        self._largest_gradient: dict[str, float] = defaultdict(float)
        """Of each pass, by its label."""
        for value in self._expected.values.values():
            if value.group == "gradients":
                self._largest_gradient[value.label] = max(self._largest_gradient[value.label], value.largest)

    def compare(self) -> list[int]:
        """Add to the result, and return the place in the recording of each difference added."""
        places = []
        for place, (key, value) in enumerate({**self._expected.values, **self._actual.values}.items()):
            if value.group not in self._request.groups:
                continue
            found = self._difference(self._actual.values.get(key), self._expected.values.get(key), value)
            if found is not None and not self._is_noise(found, value):
                self._result.differences.append(found)
                places.append(place)
        return places

    def _difference(
        self, actual: SavedValue | None, expected: SavedValue | None, either: SavedValue
    ) -> ModelDifference | None:
        differs = functools.partial(
            ModelDifference, group=either.group, name=either.title, after_update=either.after_update
        )
        if actual is None or expected is None:
            if either.form == UNCHANGED:
                return None
            if either.group in _STATE:
                self._result.not_compared.append(f"{either.title}, which only one model has")
                return None
            return differs(how=f"{_form(actual)} against {_form(expected)}")
        if actual.is_opaque and expected.is_opaque:
            return None
        if actual.form != expected.form:
            if UNCHANGED in (actual.form, expected.form):
                return differs(how=f"{_change(actual)} against {_change(expected)}")
            return differs(how=f"{actual.form} against {expected.form}")
        if actual.digest == expected.digest:
            return None
        if actual.count != expected.count:
            return differs(how=f"{actual.count} numbers against {expected.count}")
        first, second = self._actual.numbers(actual), self._expected.numbers(expected)
        if _are_close(first, second, *self._limits(expected, self._request.tolerance)):
            if actual.is_sample:
                self._result.not_compared.append(f"{either.title}, beyond {SAMPLE_SIZE:,} of its elements")
            return None
        gap = _largest_gap(first, second)
        if not math.isfinite(gap):
            return differs(how="NaN or infinity on one side only")
        return differs(how="other values", gap=gap)

    def _limits(self, expected: SavedValue, given: Tolerance) -> tuple[float, float]:
        # A Python float has mostly been a float32 before.
        rtol, atol = default_tolerance(getattr(torch, expected.dtype if expected.is_tensor else "float32"))
        if given.reordered_in is not None and rtol:
            rtol = math.sqrt(max(rtol, default_tolerance(getattr(torch, given.reordered_in))[0]))
            atol = rtol * self._size_of_terms(expected)
        elif expected.group == "gradients":
            # Gradients have the scale of the loss, so a fixed limit would pass any small one. And each
            # element is a long sum, rounded at the size of its terms, however much of them cancels.
            scale = self._largest_gradient[expected.label]
            if atol < scale < 1:
                atol *= scale
            atol = max(atol, rtol * expected.largest)
        elif expected.group == "parameters":
            # A step changes them little: weight decay by less than torch's absolute limit.
            atol = min(atol, rtol * expected.largest)
        if given.rtol is not None:
            rtol = given.rtol
        if given.atol is not None:
            atol = given.atol
        return rtol, atol

    def _size_of_terms(self, value: SavedValue) -> float:
        """Estimate how large the numbers were that a value is the sum of. It may itself be nearly zero."""
        if value.group == "gradients":
            return max(value.largest, _CANCELLED * self._largest_gradient[value.label])
        return max(value.largest, _CANCELLED)

    def _is_noise(self, found: ModelDifference, value: SavedValue) -> bool:
        """Say whether equal runs differ as much, and if so file the difference where it belongs."""
        noise = self._noise(value)
        gap = math.inf if found.gap is None else found.gap
        if not noise or gap > NOISE_FACTOR * noise:
            return False
        scale = value.largest
        if value.group == "gradients":
            scale = self._largest_gradient[value.label]
        if noise <= _DROWNED * scale:
            self._result.within_noise.append(found)
        elif value.is_tensor:
            self._result.unstable.append(found)
        else:
            # Such as a time or an ID.
            self._result.not_compared.append(f"{value.title}, which differs between equal runs")
        return True

    def _noise(self, value: SavedValue) -> float:
        """Find the largest difference in a value between equal runs. It is infinite if it has no size."""
        saved = [run.values.get(value.key) for run in self._equal_runs]
        if len({(_form(entry), entry and entry.count) for entry in saved}) > 1:
            return math.inf
        if len({entry and entry.digest for entry in saved}) <= 1:
            return 0.0
        pairs = zip(self._equal_runs, saved, strict=True)
        first, *others = (run.numbers(entry) for run, entry in pairs if entry is not None)
        gaps = [_largest_gap(first, other) for other in others]
        if all(map(math.isfinite, gaps)):
            return max(gaps)
        return math.inf


def _form(value: SavedValue | None) -> str:
    if value is None:
        return "nothing"
    return value.form


def _change(value: SavedValue) -> str:
    if value.form == UNCHANGED:
        return UNCHANGED
    return "changed"


def _are_close(actual: torch.Tensor, expected: torch.Tensor, rtol: float, atol: float) -> bool:
    if not rtol and not atol and not (actual.is_floating_point() or actual.is_complex()):
        # Large integers would be rounded below. These have other digests.
        return torch.equal(actual, expected)
    return torch.allclose(widened(actual), widened(expected), rtol=rtol, atol=atol, equal_nan=True)


def _largest_gap(actual: torch.Tensor, expected: torch.Tensor) -> float:
    actual = widened(actual)
    expected = widened(expected)
    same = (actual == expected) | (actual.isnan() & expected.isnan())
    return float((actual - expected).abs().masked_fill(same, 0).max())
