"""Find what the variant gives to the merge."""

from __future__ import annotations

import re

from ... import files
from ...selective import SelectionInput
from ...selective.runtime import Runtime
from ...selective.variant_inputs import variant_inputs
from ...wording import listing
from ..protocol import StageContext
from ..resolve_ops.schema import ResolveOpsResult

_NO_SELECTION = re.compile(
    r"(readme|licen[cs]e|notice)(\.txt)?|.*\.(md|rst|html|png|py|sh|h|cpp|bak|orig)", re.IGNORECASE
)


def resolved_inputs(context: StageContext, runtime: Runtime) -> list[SelectionInput]:
    """Return the variant's own operators, or none if `resolve_ops` did not run."""
    result = context.result(ResolveOpsResult)
    folder = context.folder("resolve_ops")
    if result is None or folder is None:
        return []
    return variant_inputs(result.operators, runtime, traced=result.traced, folder=folder)


def selection_files(context: StageContext) -> tuple[list[files.InputFile], list[str]]:
    """Find the files that `selections` names, with a warning if a folder holds some that are plainly none."""
    specs = context.variant.selections
    named = {context.project.resolve(spec) for spec in specs}
    selections = []
    skipped = []
    for file in context.project.expand(specs, key="variant.selections"):
        if _NO_SELECTION.fullmatch(file.path.name) and file.path not in named:
            skipped.append(file.label)
        else:
            selections.append(file)
    warnings = []
    if skipped:
        warnings.append(f"not read as selections: {listing(sorted(skipped))}")
    return sorted(selections, key=lambda file: file.label), warnings
