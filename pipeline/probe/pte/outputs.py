"""Compare what a program gives with what eager mode gave."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from ...formats.pte import ExportSettings

# Masks are filled with -10,000 or beyond, and a logit may be added to that.
_FILL = 5_000


@dataclass
class ExportTolerance:
    """How far a program's outputs may be from eager mode's."""

    settings: ExportSettings
    is_quantized: bool
    coarsest: float
    """The largest rounding error among the model's dtypes."""

    def first_difference(self, ours: Sequence[object], eager: Sequence[object]) -> tuple[int, str] | None:
        """Give the first output that differs, and say how."""
        for index, (one, other) in enumerate(zip(ours, eager, strict=True)):
            if difference := self._difference(one, other):
                return index, difference
        return None

    def _difference(self, ours: object, eager: object) -> str | None:
        if isinstance(ours, torch.Tensor) != isinstance(eager, torch.Tensor):
            return f"is of type {type(ours).__name__}, and {type(eager).__name__} in eager mode"
        if not (isinstance(ours, torch.Tensor) and isinstance(eager, torch.Tensor)):
            return None if ours == eager else f"is {ours}, and {eager} in eager mode"
        if ours.shape != eager.shape:
            return f"has the shape {list(ours.shape)}, and {list(eager.shape)} in eager mode"
        eager = eager.cpu()
        unequal = (ours != eager) & ~(ours.isnan() & eager.isnan())
        if not unequal.any():
            return None
        key, allowed = self._allowed(ours, eager)
        if not (eager.is_floating_point() or eager.is_complex()):
            if self.is_quantized and float(unequal.double().mean()) <= allowed:
                return None
            return f"differs from eager mode's in {int(unequal.sum()):,} of {eager.numel():,} elements"
        wide = torch.promote_types(eager.dtype, torch.float64)
        eager = eager.to(wide)
        errors = (ours.to(wide) - eager).abs().where(unequal, 0)
        sizes = eager.abs().nan_to_num(0, 0, 0)
        if not errors.isfinite().all():
            return "has NaN or infinity where eager mode's does not, or the reverse"
        # Measured against a mask's fill, any error in the other elements would be small.
        is_fill = (sizes >= _FILL) & ((eager.real < 0) | ~unequal)
        parts = [part for part in (is_fill, ~is_fill) if unequal[part].any()]
        share = max(self._share(errors[part], sizes[part]) for part in parts)
        whole = "norm" if self.is_quantized else "largest element"
        if share <= allowed:
            return None
        return f"differs from eager mode's by {share:.2g} of its {whole}, above {key}={allowed:.2g}"

    def _share(self, errors: torch.Tensor, sizes: torch.Tensor) -> float:
        if self.is_quantized:
            return float(errors.norm() / sizes.norm())
        # An output that should be zero is all rounding.
        return float(errors.max() / sizes.max().clamp(min=1e-3))

    def _allowed(self, ours: torch.Tensor, eager: torch.Tensor) -> tuple[str, float]:
        if self.is_quantized:
            return "resolve_ops.export.quantized_tolerance", self.settings.quantized_tolerance
        allowed = self.settings.tolerance
        if allowed is None:
            allowed = max(max(coarsest_of([ours, eager]), self.coarsest) ** 0.5, 1e-3)
        return "resolve_ops.export.tolerance", allowed


def is_all_nan(value: object) -> bool:
    """Say whether an output has nothing to compare, as any two programs that give it would agree."""
    return isinstance(value, torch.Tensor) and value.numel() > 0 and bool(value.isnan().all())


def coarsest_of(values: Sequence[object]) -> float:
    """Give the largest rounding error among the dtypes of some tensors, and at least float32's."""
    tensors = [value for value in values if isinstance(value, torch.Tensor) and value.is_floating_point()]
    return float(max(torch.finfo(dtype).eps for dtype in {torch.float32, *(one.dtype for one in tensors)}))
