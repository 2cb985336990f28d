"""Turn operator names into real operators, and record what the model calls."""

from ..model import MODEL_KEYS
from ..protocol import Outcome, Stage, StageContext
from .schema import ResolveOpsResult, ResolveOpsSettings


class ResolveOps(Stage[ResolveOpsSettings, ResolveOpsResult]):
    """Finds the operators that a variant declares or calls, and measures its checkpointing."""

    settings_type = ResolveOpsSettings
    result_type = ResolveOpsResult
    reads = (*MODEL_KEYS, "variant.ops", "variant.save_ops", "variant.optional_ops", "variant.runtime")
    uses = ("merge_patches",)
    may_precede = ("merge_patches",)
    writes = ("ops.json", "checkpoint_policy.py", "proposed_policy.py", "model.pte")

    def run(self, settings: ResolveOpsSettings, context: StageContext) -> Outcome[ResolveOpsResult]:
        # Imported late, so that a cached run does not pay for the libraries.
        from .build import build

        return build(settings, context)
