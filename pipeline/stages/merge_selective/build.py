"""Read, merge, check and write the variant's selection."""

from __future__ import annotations

from collections.abc import Sequence

from ...errors import InputError
from ...memory import without_collection
from ...selective import Input, Selection, Verdict, check_executorch, check_libtorch, merge, read_inputs
from ...wording import count, listing
from ..catalog import operator_catalog
from ..protocol import Outcome, StageContext
from .inputs import credited, selection_files, variant_inputs
from .libraries import library_kernels
from .record import write_folder
from .schema import MergeSelectiveResult, MergeSelectiveSettings, SelectedOperator

_NO_DTYPES = (
    "no input says which kernel dtypes it needs, so selected_mobile_ops.h keeps them all. "
    "If another tool writes your header from the YAML, set `include_all_non_op_selectives: true` in an input."
)
_EVERYTHING = "{} selects every operator, so the build is not selective; operators.txt lists only those named"


@without_collection()
def build(settings: MergeSelectiveSettings, context: StageContext) -> Outcome[MergeSelectiveResult]:
    runtime = context.variant.runtime
    paths, warnings = selection_files(context)
    context.progress(f"reading {count(len(paths), 'selection')}")
    own, given = variant_inputs(context), read_inputs(paths, runtime)
    inputs = [*own, *given]
    selection = merge(credited(each.selection) for each in inputs)
    context.progress("checking the names")
    if runtime == "libtorch":
        verdict = _check_libtorch(selection, own, given, context)
    else:
        verdict = _check_executorch(selection, inputs, settings, context, warnings)
    failures = _apply_policies(verdict, inputs, settings, warnings)
    write_folder(context.out, runtime, selection, verdict, inputs)
    return Outcome(
        summary=_summary(selection, inputs, runtime),
        result=_result(selection, runtime),
        warnings=[*_notes(selection, inputs, runtime), *warnings],
        failures=failures,
    )


def _check_libtorch(
    selection: Selection, own: Sequence[Input], given: Sequence[Input], context: StageContext
) -> Verdict:
    if not any(each.selection.operators for each in given):
        return Verdict()
    verdict = check_libtorch(
        selection, operator_catalog(context), inputs=given, optional=context.variant.optional_ops
    )
    # What resolve_ops found exists, although only the model itself may register it.
    real = {name for each in own for name in each.selection.operators}
    verdict.findings = [finding for finding in verdict.findings if finding.operator not in real]
    return verdict


def _check_executorch(
    selection: Selection,
    inputs: Sequence[Input],
    settings: MergeSelectiveSettings,
    context: StageContext,
    warnings: list[str],
) -> Verdict:
    if not selection.operators:
        return Verdict()
    kernels, unchecked = library_kernels(settings.kernel_libraries, context)
    warnings += unchecked
    optional = context.variant.optional_ops
    return check_executorch(selection, operator_catalog(context), kernels, inputs=inputs, optional=optional)


def _apply_policies(
    verdict: Verdict, inputs: Sequence[Input], settings: MergeSelectiveSettings, warnings: list[str]
) -> list[str]:
    """Raise for all that is wrong with the inputs, and return the checks that fail the build."""
    problems = [problem for each in inputs for problem in each.problems]
    failures, unknown = [], set()
    for finding in verdict.findings:
        policy = getattr(settings, finding.kind)
        if policy == "warn":
            warnings.append(str(finding.problem))
        elif policy == "error" and finding.kind == "missing_kernel":
            failures.append(finding)
        elif policy == "error":
            problems.append(finding.problem)
            unknown.add(finding.operator)
    if problems:
        # An operator that does not exist has no kernel either, which needs no second message.
        problems += (each.problem for each in failures if each.operator not in unknown)
        raise InputError(*sorted(problems, key=lambda each: (each.file or "", each.line or 0)))
    return [str(finding.problem) for finding in failures]


def _notes(selection: Selection, inputs: Sequence[Input], runtime: str) -> list[str]:
    labels_by_note: dict[str, list[str]] = {}
    for each in inputs:
        for note in each.notes:
            labels_by_note.setdefault(note, []).append(each.label)
    notes = [f"{listing(labels, 3)}: {note}" for note, labels in labels_by_note.items()]
    if selection.include_all_operators:
        notes.append(
            _EVERYTHING.format(next(each.label for each in inputs if each.selection.include_all_operators))
        )
    elif runtime == "libtorch" and selection.lacks_dtype_data:
        notes.append(_NO_DTYPES)
    return notes


def _summary(selection: Selection, inputs: Sequence[Input], runtime: str) -> str:
    if not inputs:
        return "nothing to do: no operators and no selections"
    entries = selection.operators.values()
    amount = "all operators" if selection.include_all_operators else count(len(entries), "operator")
    text = f"{amount} for {runtime} from {count(len(inputs), 'input')}"
    if runtime == "libtorch" and not selection.include_all_operators:
        text += f", {sum(each.is_root_operator for each in entries):,} root"
    if selection.delegates:
        noun = "delegate" if len(selection.delegates) == 1 else "delegates"
        text += f"; link the {noun} {', '.join(sorted(selection.delegates))}"
    return text


def _result(selection: Selection, runtime: str) -> MergeSelectiveResult:
    operators = [
        SelectedOperator(
            name=name,
            is_root_operator=entry.is_root_operator,
            is_used_for_training=entry.is_used_for_training,
            include_all_overloads=entry.include_all_overloads,
            inputs=sorted(entry.inputs),
        )
        for name, entry in selection.operators.items()
    ]
    return MergeSelectiveResult(
        operators=operators,
        include_all_operators=selection.include_all_operators,
        runtime=runtime,
        delegates=sorted(selection.delegates),
    )
