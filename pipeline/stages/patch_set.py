"""Read a variant's patches, for `merge_patches` and for the stages that run the model before it."""

from __future__ import annotations

from ..patches.deployment import journal
from ..patches.patch_set import PatchSet, load_manifests
from ..pysource.index import SourceIndex
from .protocol import StageContext


def read_patch_set(context: StageContext) -> PatchSet:
    """Read the variant's manifests, and join them with its source and its flags."""
    variant = context.variant
    return PatchSet(
        manifests=load_manifests(context.project, variant.patches),
        index=source_index(context),
        flags=variant.flags,
        flags_from=variant.flags_from,
        assume=variant.assume,
        has_patcher=variant.patcher is not None,
        allow_packages=context.setting("merge_patches.allow_packages"),
    )


def source_index(context: StageContext) -> SourceIndex:
    """Open the model's source as it was before any `torchkiln apply`."""
    return SourceIndex(context.import_roots(), journal.originals(context.project.root))
