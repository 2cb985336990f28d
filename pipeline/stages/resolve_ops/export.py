"""Export the patched model, for a runtime that runs an exported program."""

from __future__ import annotations

from ...formats.pte import PteRequest
from ..model import ask_model
from ..protocol import StageContext


def export_program(context: StageContext) -> str | None:
    """Export the variant's model if its runtime needs that, and return a clause for the stage's summary.

    `merge_selective` reads the model's real kernels from the file. Call this only if there is a model.
    """
    if context.variant.runtime != "executorch":
        return None
    context.progress("exporting the model to ExecuTorch")
    ask_model(context, PteRequest(path=str(context.out / "model.pte")))
    return "exported model.pte"


export_pte = export_program  # transitional
