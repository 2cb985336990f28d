"""libtorch runs a model's TorchScript form: add what loading and running that calls."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ... import files
from ...formats.pte import ScriptedRequest
from ...selective import Selection, SelectionEntry, SelectionInput, merge
from ...selective.runtimes.libtorch import LOADER_OPERATORS, ROOTS_ONLY
from ..model import ask_model
from ..protocol import StageContext

_EAGER_ONLY = (
    "the selection has what the model calls in eager mode, and its TorchScript form calls other operators. "
    "Before you build libtorch with it, add the model's .ptl to `selections`."
)


def with_loader(source: SelectionInput) -> SelectionInput:
    """Add to a model's input the operators by which libtorch reads its weights."""
    return _with_inner(source, LOADER_OPERATORS)


def with_scripted_calls(
    inputs: Sequence[SelectionInput], paths: Sequence[files.InputFile], context: StageContext
) -> tuple[list[SelectionInput], list[str]]:
    """Run each `.ptl` among the inputs on the model's examples, and add what it calls. Also give warnings."""
    completed = {source.label: with_loader(source) for source in inputs if source.form == "ptl"}
    has_model = context.variant.model.is_given
    if has_model and completed and not context.variant.model.fake:
        context.progress("running the TorchScript form")
        scripted = [file for file in paths if file.label in completed]
        request = ScriptedRequest(paths=[str(file.path) for file in scripted])
        for file, calls in zip(scripted, ask_model(context, request), strict=True):
            source = _with_inner(completed[file.label], calls.operators)
            notes = [note for note in source.notes if note != ROOTS_ONLY]
            if calls.error is not None:
                notes.append(f"does not run on the model's inputs ({calls.error}), and so {ROOTS_ONLY}")
            completed[file.label] = replace(source, notes=tuple(notes))
    # Any other input may be the list of that form's operators, and a whole script has no such form.
    is_alone = context.variant.model.factory and not inputs and context.folder("resolve_ops")
    warnings = [_EAGER_ONLY] if is_alone else []
    return [completed.get(source.label, source) for source in inputs], warnings


def _with_inner(source: SelectionInput, names: Iterable[str]) -> SelectionInput:
    entry = SelectionEntry(
        is_root_operator=False,
        is_used_for_training=False,
        include_all_overloads=False,
        inputs=frozenset([source.label]),
    )
    inner = Selection(operators=dict.fromkeys(names, entry), include_all_non_op_selectives=True)
    return replace(source, selection=merge([source.selection, inner]))
