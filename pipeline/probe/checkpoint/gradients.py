"""Tell gradients that a plan has changed from those that differ between any two runs."""

from __future__ import annotations

import math
from collections.abc import Callable

import torch

from .ranks import of_every_rank
from .storages import local_tensors

Gradients = dict[str, torch.Tensor | None]

_MOST_RERUNS = 8
_TIMES_THE_NOISE = 4
_LEAST_TOLERANCE = 1e-4
_SMALLEST_SCALE = 1e-2
"""Of the largest gradient. One that should be zero, as of a bias before a norm, is all rounding."""


class GradientJudge:
    """Holds gradients to those of a step without checkpointing, which `run` makes."""

    def __init__(self, run: Callable[[], Gradients], expected: Gradients, cast: torch.dtype | None) -> None:
        self._run, self._expected = run, expected
        sizes = {name: _distance(gradient, None) for name, gradient in expected.items()}
        floor = _SMALLEST_SCALE * max(sizes.values(), default=0)
        self._allowed = {
            name: _tolerance(gradient, cast) * max(sizes[name], floor) for name, gradient in expected.items()
        }
        self._reruns = 0
        self.is_noisy = False

    def differing(self, gradients: Gradients) -> list[str]:
        """Name the gradients that differ. The noise is measured only once some seem to."""
        distances = self._distances(gradients)
        while True:
            names = [name for name, distance in distances.items() if distance > self._allowed[name]]
            is_settled = self._reruns == _MOST_RERUNS or (self._reruns > 0 and not self.is_noisy)
            if is_settled or not any(of_every_rank(bool(names))):
                return next(filter(None, of_every_rank(names)), [])
            self._reruns += 1
            noise = self._distances(self._run())
            self.is_noisy |= any(of_every_rank(any(noise.values())))
            for name, distance in noise.items():
                self._allowed[name] = max(self._allowed[name], _TIMES_THE_NOISE * distance)

    def _distances(self, gradients: Gradients) -> dict[str, float]:
        return {name: _distance(gradients.get(name), expected) for name, expected in self._expected.items()}


def _tolerance(gradient: torch.Tensor | None, cast: torch.dtype | None) -> float:
    dtypes = [dtype for dtype in (cast, getattr(gradient, "dtype", None)) if dtype is not None]
    return max([_LEAST_TOLERANCE, *(4 * torch.finfo(dtype).eps for dtype in dtypes)])


def _distance(one: torch.Tensor | None, other: torch.Tensor | None) -> float:
    """Give the largest difference between two gradients, of which an absent one is zero."""
    ours, theirs = _parts(one), _parts(other)
    if not (ours and theirs):
        differences = [part.nan_to_num(0, 0, 0) for part in ours or theirs]
    else:
        differences = [
            torch.where((a == b) | (a.isnan() & b.isnan()), 0, a - b)
            for a, b in zip(ours, theirs, strict=True)
            if not torch.equal(a, b)
        ]
    largest = [float(difference.abs().max()) for difference in differences if difference.numel()]
    return max((math.inf if math.isnan(value) else value for value in largest), default=0.0)


def _parts(gradient: torch.Tensor | None) -> list[torch.Tensor]:
    if gradient is not None and gradient.is_sparse:
        return [gradient.to_dense()]
    return list(local_tensors(gradient))
