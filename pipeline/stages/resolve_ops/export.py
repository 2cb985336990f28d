"""Export the patched model to an ExecuTorch program."""

from __future__ import annotations

from ..model import probe_model
from ..protocol import StageContext


def export_pte(context: StageContext) -> None:
    """Write `model.pte`, from which `merge_selective` reads the model's real kernels."""
    context.progress("exporting the model to ExecuTorch")
    probe_model(context, "pte.export", {"path": str(context.out / "model.pte")})
