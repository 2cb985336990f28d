"""One selection for all the variants of a sweep."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ... import files
from ...errors import InputError, KilnError, Problem
from ...formats import codec
from ...formats.selection import SelectionUnion, VariantContribution
from ...selective import Input, Verdict, merge, read_inputs
from ...selective.outputs import YAML_NAME
from ...wording import listing
from .record import RECORD_NAME, write_folder


def merge_sweep(folders: Mapping[str, Path], out: Path) -> Any:  # transitional
    """Call `write_union`, and return its result as plain JSON."""
    return codec.dump(write_union(folders, out))


def write_union(folders: Mapping[str, Path], out: Path) -> SelectionUnion:
    """Write the union of each job's stage folder into `out`, and say what only that job needs."""
    records = {name: files.read_json(folder / RECORD_NAME, lines=False) for name, folder in folders.items()}
    runtime = _shared_runtime(records)
    inputs = read_inputs((files.InputFile(folders[name] / YAML_NAME, name) for name in records), runtime)
    if problems := [problem for each in inputs for problem in each.problems]:
        raise InputError(*problems)
    inputs = [_as_variant(each, records[each.label]) for each in inputs]
    union = merge(each.selection for each in inputs)
    verdict = Verdict(overloads=_gather(records, "overloads"), kernels=_gather(records, "kernels"))
    write_folder(out, runtime, union, verdict, inputs)
    return SelectionUnion(operators=len(union.operators), variants=_contributions(inputs))


def _shared_runtime(records: Mapping[str, Any]) -> str:
    """A variant that selects nothing suits either runtime."""
    selecting = {name: each for name, each in records.items() if each["inputs"]} or dict(
        list(records.items())[:1]
    )
    names_by_runtime: dict[str, list[str]] = {}
    for name, record in selecting.items():
        names_by_runtime.setdefault(record["runtime"], []).append(name)
    if len(names_by_runtime) > 1:
        groups = "; ".join(
            f"{runtime}: {listing(names, 3)}" for runtime, names in sorted(names_by_runtime.items())
        )
        message = f"no selection serves both runtimes, as they name operators differently ({groups})"
        raise KilnError(Problem(message, fix="Sweep the variants of each runtime separately."))
    return next(iter(names_by_runtime), "libtorch")


def _as_variant(found: Input, record: Mapping[str, Any]) -> Input:
    selection = replace(found.selection, delegates=frozenset(record["delegates"]))
    return replace(found, form="variant", selection=selection)


def _gather(records: Mapping[str, Any], key: str) -> dict[str, list[str]]:
    gathered: dict[str, set[str]] = {}
    for record in records.values():
        for operator in record["operators"]:
            if key in operator:
                gathered.setdefault(operator["name"], set()).update(operator[key])
    return {name: sorted(values) for name, values in gathered.items()}


def _contributions(inputs: Sequence[Input]) -> list[VariantContribution]:
    listed = Counter(name for each in inputs for name in each.selection.operators)
    rows = []
    for each in inputs:
        others = [other.selection for other in inputs if other is not each]
        # Another variant may select a name without listing it, through its family.
        unique = (name for name in each.selection.operators if listed[name] == 1)
        adds = sorted(
            name for name in unique if not any(other.is_operator_selected(name) for other in others)
        )
        rows.append(VariantContribution(name=each.label, operators=len(each.selection.operators), adds=adds))
    return rows
