"""Write a merged selection's folder: what builds consume, and `selection.json`."""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence
from pathlib import Path

from .. import files
from ..formats import codec
from ..formats.selection import CheckedOperator, MergedInput, SelectionDocument
from .inputs import SelectionInput
from .outputs import write_checked
from .selection import Selection
from .validation import SelectionCheck


def write_folder(
    folder: Path, runtime: str, selection: Selection, check: SelectionCheck, inputs: Sequence[SelectionInput]
) -> None:
    """Write the outputs of a selection, and the document that says which input asked for what."""
    write_checked(selection, folder, runtime, check)
    merged_inputs = [
        MergedInput(name=source.label, form=source.form, operators=len(source.selection.operators))
        for source in inputs
    ]
    document = SelectionDocument(
        runtime=runtime,
        include_all_operators=selection.include_all_operators,
        include_all_non_op_selectives=selection.include_all_non_op_selectives,
        delegates=sorted(selection.delegates),
        unread_release=check.unread_release,
        inputs=sorted(merged_inputs, key=lambda merged: (merged.name, merged.form, merged.operators)),
        operators=[_operator(name, selection, check) for name in sorted(selection.operators)],
    )
    files.write_text(folder / document.file_name, _json_rows(document))


def _operator(name: str, selection: Selection, check: SelectionCheck) -> CheckedOperator:
    entry = selection.operators[name]
    return CheckedOperator(
        name=name,
        is_root_operator=entry.is_root_operator,
        is_used_for_training=entry.is_used_for_training,
        include_all_overloads=entry.include_all_overloads,
        inputs=sorted(entry.inputs),
        overloads=_sorted_if_any(check.overloads.get(name)),
        kernel_keys=_sorted_if_any(selection.et_kernel_metadata.get(name)),
        kernels=_sorted_if_any(check.kernels.get(name)),
        unread_library=name in check.unread or None,
    )


def _sorted_if_any(names: Collection[str] | None) -> list[str] | None:
    return sorted(names) if names else None


def _json_rows(document: SelectionDocument) -> str:
    """Give each input and each operator one line, which keeps a large file short and fit for `grep`."""
    encode = json.JSONEncoder(ensure_ascii=False, default=codec.encode).encode
    lines = []
    for key, value in codec.encode(document).items():
        if isinstance(value, list) and value:
            rows = ",".join(f"\n    {encode(item)}" for item in value)
            lines.append(f'  "{key}": [{rows}\n  ]')
        else:
            lines.append(f'  "{key}": {encode(value)}')
    return "{\n" + ",\n".join(lines) + "\n}\n"
