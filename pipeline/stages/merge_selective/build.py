"""Read, merge, check and write the variant's selection."""

from __future__ import annotations

from collections.abc import Sequence

from ...formats.selection import SelectedOperator
from ...memory import without_collection
from ...selective import Selection, SelectionInput, merge, read_inputs
from ...selective.document import write_folder
from ...selective.inputs import input_warnings, with_inputs_as_debug_info
from ...selective.runtime import BuildTarget, Runtime
from ...selective.runtimes import get_runtime
from ...selective.validation import FindingKind, apply_policies
from ...wording import count
from ..catalog import operator_catalog
from ..protocol import Outcome, StageContext
from .inputs import resolved_inputs, selection_files
from .schema import MergeSelectiveResult, MergeSelectiveSettings
from .scripted import with_loader, with_scripted_calls


@without_collection()
def build(settings: MergeSelectiveSettings, context: StageContext) -> Outcome[MergeSelectiveResult]:
    """Merge the variant's operators with its `selections`, and write what its runtime's build takes."""
    runtime = get_runtime(context.variant.runtime)
    paths, path_warnings = selection_files(context)
    context.progress(f"reading {count(len(paths), 'selection')}")
    own_inputs = resolved_inputs(context, runtime)
    file_inputs = read_inputs(paths, runtime.name)
    script_warnings: list[str] = []
    if runtime.runs_torchscript:
        own_inputs = [with_loader(source) if source.label == "model" else source for source in own_inputs]
        file_inputs, script_warnings = with_scripted_calls(file_inputs, paths, context)
    inputs = [*own_inputs, *file_inputs]
    selection = merge(with_inputs_as_debug_info(source.selection) for source in inputs)

    context.progress("checking the names")
    check = runtime.check(
        selection, _target(settings, context), own_inputs=own_inputs, file_inputs=file_inputs
    )
    check_warnings, failures = apply_policies(check, inputs, _policies(settings))

    write_folder(context.out, runtime.name, selection, check, inputs)
    return Outcome(
        summary=_summary(selection, inputs, runtime),
        result=_result(selection, runtime),
        warnings=[
            *input_warnings(inputs),
            *script_warnings,
            *(runtime.selection_notes(selection) if inputs else []),
            *path_warnings,
            *check.unchecked,
            *check_warnings,
        ],
        failures=failures,
    )


def _target(settings: MergeSelectiveSettings, context: StageContext) -> BuildTarget:
    return BuildTarget(
        catalog=lambda: operator_catalog(context),
        optional_ops=context.variant.optional_ops,
        kernel_libraries=settings.kernel_libraries,
        release=settings.executorch_release,
        project=context.project,
        import_roots=context.import_roots,
    )


def _policies(settings: MergeSelectiveSettings) -> dict[FindingKind, str]:
    return {
        "unknown_operator": settings.unknown_operator,
        "unknown_namespace": settings.unknown_namespace,
        "missing_kernel": settings.missing_kernel,
    }


def _summary(selection: Selection, inputs: Sequence[SelectionInput], runtime: Runtime) -> str:
    if not inputs:
        return "nothing to do: no operators and no selections"
    amount = count(len(selection.operators), "operator")
    if selection.include_all_operators:
        amount = "all operators"
    total = f"{amount} for {runtime.name} from {count(len(inputs), 'input')}"
    summary = ", ".join([total, *runtime.summary_details(selection)])
    if selection.delegates:
        noun = "delegate" if len(selection.delegates) == 1 else "delegates"
        summary += f"; link the {noun} {', '.join(sorted(selection.delegates))}"
    return summary


def _result(selection: Selection, runtime: Runtime) -> MergeSelectiveResult:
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
        runtime=runtime.name,
        delegates=sorted(selection.delegates),
    )
