"""Bake patches into source, and check the baked model against the monkey-patched one."""

from ..model import MODEL_KEYS
from ..protocol import Outcome, Stage, StageContext
from .schema import MergePatchesResult, MergePatchesSettings


class MergePatches(Stage[MergePatchesSettings, MergePatchesResult]):
    """Bakes a variant's patches into an overlay, and verifies it."""

    settings_type = MergePatchesSettings
    result_type = MergePatchesResult
    reads = MODEL_KEYS
    reads_order_of = ("resolve_ops",)
    writes = (
        "overlay/*",
        "changes.diff",
        "patches.json",
        "failed.yaml",
        "drift.diff",
        "merges/*",
        "suggested_edits.yaml",
    )

    def run(self, settings: MergePatchesSettings, context: StageContext) -> Outcome[MergePatchesResult]:
        # Imported late, so that a cached run does not pay for the libraries.
        from .build import build

        return build(settings, context)
