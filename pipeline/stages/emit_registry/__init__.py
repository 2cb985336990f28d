"""Write the graph-break and operator registries, and list the breaks that the model hits."""

from collections.abc import Mapping
from pathlib import Path

from ..model import MODEL_KEYS
from ..protocol import Outcome, StageContext, SummarisingStage
from .schema import EmitRegistryResult, EmitRegistrySettings


class EmitRegistry(SummarisingStage[EmitRegistrySettings, EmitRegistryResult]):
    """Writes the registries of graph breaks and of operators."""

    settings_type = EmitRegistrySettings
    result_type = EmitRegistryResult
    reads = (*MODEL_KEYS, "variant.ops", "variant.optional_ops")
    uses = ("resolve_ops", "merge_selective", "merge_patches")
    writes = (
        "graph_break_registry.json",
        "registry_changes.json",
        "graph_breaks.json",
        "op_registry.json",
        "missing_ops.txt",
        "compile.json",
        "backend.json",
    )

    def run(self, settings: EmitRegistrySettings, context: StageContext) -> Outcome[EmitRegistryResult]:
        # Imported late, so that a cached run does not pay for the libraries.
        from .build import build

        return build(settings, context)

    def summarise(self, folders: Mapping[str, Path], out: Path) -> list[str]:
        from .backend_plan import write_plan

        return write_plan(folders, out)
