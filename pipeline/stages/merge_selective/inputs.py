"""Gather what is merged: the operators from `resolve_ops`, and the files in `selections`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from ... import files
from ...selective import Entry, Input, Selection, for_executorch, read_inputs
from ...wording import listing
from ..protocol import StageContext
from ..resolve_ops.schema import OperatorUse, ResolveOpsResult

MODEL = "model"
_DECLARED = ("config", "file")
_NO_SELECTION = re.compile(
    r"(readme|licen[cs]e|notice)(\.txt)?|.*\.(md|rst|html|png|py|sh|h|cpp|bak|orig)", re.IGNORECASE
)


def variant_inputs(context: StageContext) -> list[Input]:
    """The variant's own operators. For ExecuTorch, the exported program stands for the traced ones."""
    result, folder = context.result(ResolveOpsResult), context.folder("resolve_ops")
    if result is None or folder is None:
        return []
    uses = [use for use in result.operators if use.kind != "higher_order"]
    if context.variant.runtime == "libtorch":
        selection = _selection(uses, traced=True)
        return [Input(MODEL if result.traced else "variant.ops", "resolve_ops", selection)] if uses else []
    declared = _selection((use for use in uses if _askers(use, traced=False)), traced=False)
    declared = for_executorch(replace(declared, include_all_non_op_selectives=False))
    found = [Input("variant.ops", "resolve_ops", declared, "variant.ops")] if declared.operators else []
    if result.traced:
        # An earlier stage's files are covered by its own hash, and their path differs from run to run.
        with files.observed.unobserved():
            (program,) = read_inputs([files.InputFile(folder / "model.pte", MODEL)], "executorch")
        found.append(replace(program, file="resolve_ops/model.pte"))
    return found


def _askers(use: OperatorUse, *, traced: bool) -> frozenset[str]:
    declared = [origin.name for origin in use.origins if origin.kind in _DECLARED]
    return frozenset([*declared, MODEL] if traced and use.modes else declared)


def _selection(uses: Iterable[OperatorUse], *, traced: bool) -> Selection:
    listed = list(uses)
    trains = traced and any("training" in use.modes for use in listed)
    operators = {}
    for use in listed:
        # A declared operator may be called in any mode that the model has.
        training = trains and ("training" in use.modes or bool(_askers(use, traced=False)))
        operators[use.name] = Entry(use.root, training, False, inputs=_askers(use, traced=traced))
    # The torch wheel cannot record which dtypes its kernels use.
    return Selection(operators=operators, include_all_non_op_selectives=True)


def selection_files(context: StageContext) -> tuple[list[files.InputFile], list[str]]:
    """The files that `selections` names, and a warning if a folder holds some that are plainly none."""
    project, specs = context.project, context.variant.selections
    found = project.expand(specs, key="variant.selections")
    odd = [each for each in found if _NO_SELECTION.fullmatch(each.path.name)]
    named = {project.resolve(spec) for spec in specs} if odd else set()
    skipped = {each.path: each.label for each in odd if each.path not in named}
    warnings = [f"not read as selections: {listing(sorted(skipped.values()))}"] if skipped else []
    return sorted((each for each in found if each.path not in skipped), key=lambda each: each.label), warnings


def credited(selection: Selection) -> Selection:
    """An operator with no `debug_info` gets its inputs there, so that the YAML alone says who needs it."""
    entries = selection.operators.values()
    identities = list(map(id, entries))
    distinct = dict(zip(identities, entries, strict=True))
    bare = {
        key: replace(each, debug_info=each.inputs) for key, each in distinct.items() if not each.debug_info
    }
    if not bare:
        return selection
    changed = map(bare.get, identities, entries)
    return replace(selection, operators=dict(zip(selection.operators, changed, strict=True)))
