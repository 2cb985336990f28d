"""Merge the model's operators with other selections, and write what builds include."""

from collections.abc import Mapping
from pathlib import Path

from ...formats.selection import SelectionUnion
from ..model import MODEL_KEYS
from ..protocol import Outcome, StageContext, UnitingStage
from .schema import MergeSelectiveResult, MergeSelectiveSettings


class MergeSelective(UnitingStage[MergeSelectiveSettings, MergeSelectiveResult]):
    """Merges selections into one, for a variant and for a whole sweep."""

    settings_type = MergeSelectiveSettings
    result_type = MergeSelectiveResult
    reads = (
        "variant.selections",
        "variant.runtime",
        *MODEL_KEYS,
        "variant.optional_ops",
    )
    uses = ("resolve_ops", "merge_patches")
    may_precede = ("merge_patches",)
    writes = (
        "selected_operators.yaml",
        "operators.txt",
        "selection.json",
        "*.h",
        "compile_flags.txt",
        "kernels.yaml",
    )

    def run(self, settings: MergeSelectiveSettings, context: StageContext) -> Outcome[MergeSelectiveResult]:
        # Imported late, so that a cached run does not pay for the libraries.
        from .build import build

        return build(settings, context)

    def unite(self, folders: Mapping[str, Path], out: Path) -> SelectionUnion:
        from ...selective.sweep import write_union

        return write_union(folders, out)
