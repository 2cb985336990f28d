"""The inputs that a variant brings itself: the operators that it declares, and those of its model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from .. import files
from ..formats.ops import OperatorUse
from .inputs import SelectionInput
from .readers import read_input
from .runtime import Runtime
from .selection import Selection, SelectionEntry

_MODEL = "model"
_DECLARED = "variant.ops"


def variant_inputs(
    uses: Sequence[OperatorUse], runtime: Runtime, *, traced: bool, folder: Path
) -> list[SelectionInput]:
    """Turn what `resolve_ops` found into inputs. `traced` says whether a model ran.

    For a runtime that runs an exported program, the program in `folder` stands for the traced operators.
    """
    uses = [use for use in uses if use.kind != "higher_order"]
    inputs = []
    if runtime.export is None:
        if uses:
            label = _MODEL if traced else _DECLARED
            inputs.append(SelectionInput(label, "resolve_ops", _selection(uses, runtime, with_calls=traced)))
        return inputs
    if declared := [use for use in uses if _declared_at(use)]:
        selection = _selection(declared, runtime, with_calls=False)
        inputs.append(SelectionInput(_DECLARED, "resolve_ops", selection, _DECLARED))
    if traced:
        # An earlier stage's files are covered by its own hash, and their path differs from run to run.
        with files.observations.unobserved():
            program = read_input(files.InputFile(folder / runtime.export.file_name, _MODEL), runtime)
        inputs.append(replace(program, file=f"resolve_ops/{runtime.export.file_name}"))
    return inputs


def _declared_at(use: OperatorUse) -> frozenset[str]:
    return frozenset(origin.name for origin in use.origins if origin.kind in ("config", "file"))


def _selection(uses: Sequence[OperatorUse], runtime: Runtime, *, with_calls: bool) -> Selection:
    """Select these operators. `with_calls`, the model's calls count as well as the declarations."""
    model_trains = with_calls and any("training" in use.modes for use in uses)
    operators = {}
    for use in uses:
        askers = _declared_at(use)
        # A declared operator may be called in any mode that the model has.
        training = model_trains and ("training" in use.modes or bool(askers))
        if with_calls and use.modes:
            askers |= {_MODEL}
        operators[use.name] = SelectionEntry(
            is_root_operator=use.root,
            is_used_for_training=training,
            include_all_overloads=False,
            inputs=askers,
        )
    # The torch wheel cannot record which dtypes its kernels use.
    selection = Selection(operators=operators, include_all_non_op_selectives=runtime.uses_kernel_metadata)
    return runtime.adapt(selection)
