"""Write the stage's folder: what builds consume, and `selection.json`, which says who asked for what."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ... import files
from ...selective import Input, Selection, Verdict, write_outputs

RECORD_NAME = "selection.json"


def write_folder(
    out: Path, runtime: str, selection: Selection, verdict: Verdict, inputs: Sequence[Input]
) -> None:
    overloads = [name for family in verdict.overloads.values() for name in family]
    write_outputs(selection, out, runtime, overloads=overloads, kernels=verdict.kernels)
    record = {
        "format": 1,
        "runtime": runtime,
        "include_all_operators": selection.include_all_operators,
        "include_all_non_op_selectives": selection.include_all_non_op_selectives,
        "delegates": sorted(selection.delegates),
        "inputs": [
            {"name": each.label, "form": each.form, "operators": len(each.selection.operators)}
            for each in sorted(
                inputs, key=lambda each: (each.label, each.form, len(each.selection.operators))
            )
        ],
        "operators": [_operator(name, selection, verdict) for name in sorted(selection.operators)],
    }
    files.write_text(out / RECORD_NAME, _rows(record))


def _operator(name: str, selection: Selection, verdict: Verdict) -> dict[str, Any]:
    entry = selection.operators[name]
    optional = {
        "overloads": verdict.overloads.get(name),
        "kernel_keys": selection.et_kernel_metadata.get(name),
        "kernels": verdict.kernels.get(name),
    }
    return {
        "name": name,
        "is_root_operator": entry.is_root_operator,
        "is_used_for_training": entry.is_used_for_training,
        "include_all_overloads": entry.include_all_overloads,
        "inputs": sorted(entry.inputs),
        **{key: sorted(values) for key, values in optional.items() if values},
    }


def _rows(record: Mapping[str, Any]) -> str:
    """JSON with one line for each item of a list. Full indentation takes ten times as long to write."""
    encode = json.JSONEncoder(ensure_ascii=False).encode
    lines = []
    for key, value in record.items():
        rows = ",".join(f"\n    {encode(item)}" for item in value) if isinstance(value, list) else ""
        lines.append(f'  "{key}": [{rows}\n  ]' if rows else f'  "{key}": {encode(value)}')
    return "{\n" + ",\n".join(lines) + "\n}\n"
