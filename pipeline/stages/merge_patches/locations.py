"""Tell later stages where the code of each baked patch is."""

from __future__ import annotations

from ...formats.trace import PatchLocation
from ..protocol import StageContext
from .schema import MergePatchesResult


def baked_patches(context: StageContext) -> list[PatchLocation]:
    """List the patches in the overlay; none if `merge_patches` has not run."""
    baked = context.result(MergePatchesResult)
    if baked is None:
        return []
    locations = []
    for patch in baked.patches:
        location = PatchLocation(target=patch.target, patch=patch.patch)
        if patch.status == "inlined" or (patch.kind, patch.status) == ("edit", "routed"):
            location.copied_to = patch.definition or patch.target
        locations.append(location)
    return locations
