"""Export the patched model, for a runtime that runs an exported program."""

from __future__ import annotations

from ...selective.runtimes import get_runtime
from ..model import ask_model
from ..protocol import StageContext


def export_program(context: StageContext) -> str | None:
    """Export the variant's model if its runtime needs that, and return a clause for the stage's summary.

    `merge_selective` reads the model's real kernels from the file. Call this only if there is a model.
    """
    export = get_runtime(context.variant.runtime).export
    if export is None:
        return None
    context.progress(export.progress)
    ask_model(context, export.request(context.out / export.file_name))
    return f"exported {export.file_name}"
