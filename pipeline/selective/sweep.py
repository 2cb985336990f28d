"""One selection for all the variants of a sweep."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from .. import files
from ..errors import InputError, KilnError, Problem
from ..formats.runtime import DEFAULT_RUNTIME
from ..formats.selection import SelectionDocument, SelectionUnion, VariantContribution
from ..formats.storage import read_document
from ..memory import without_collection
from ..wording import listing
from .document import write_folder
from .inputs import SelectionInput
from .loader import read_inputs
from .merger import merge
from .outputs import YAML_NAME
from .readers.kernel_library import library_entries
from .validation import KERNELS_NAME, SelectionCheck


@without_collection()
def write_union(folders: Mapping[str, Path], out: Path) -> SelectionUnion:
    """Write the union of the selections in `folders` into `out`, and say what each variant alone needs.

    `folders` has each variant's name, with the folder that `write_folder` wrote for it.
    """
    documents = {
        name: read_document(SelectionDocument, folder / SelectionDocument.file_name)
        for name, folder in folders.items()
    }
    runtime = _shared_runtime(documents)
    yaml_files = [files.InputFile(folder / YAML_NAME, name) for name, folder in folders.items()]
    inputs = [_as_variant(source, documents[source.label]) for source in read_inputs(yaml_files, runtime)]
    if problems := [problem for source in inputs for problem in source.problems]:
        raise InputError(*problems)
    union = merge(source.selection for source in inputs)
    check = _combined_check(documents.values())
    for folder in folders.values():
        if files.is_file(folder / KERNELS_NAME):
            # A bare entry only selects, and gives way to a library's.
            for name, entry in library_entries(files.read_yaml(folder / KERNELS_NAME)).items():
                check.entries[name] = max(check.entries.get(name, {}), entry, key=len)
    write_folder(out, runtime, union, check, inputs)
    return SelectionUnion(operators=len(union.operators), variants=_contributions(inputs))


def _shared_runtime(documents: Mapping[str, SelectionDocument]) -> str:
    names_by_runtime: dict[str, list[str]] = {}
    for name, document in documents.items():
        # A variant that selects nothing suits any runtime.
        if document.inputs:
            names_by_runtime.setdefault(document.runtime, []).append(name)
    if len(names_by_runtime) > 1:
        groups = "; ".join(
            f"{runtime}: {listing(names, 3)}" for runtime, names in sorted(names_by_runtime.items())
        )
        message = f"no selection serves both runtimes, as they name operators differently ({groups})"
        raise KilnError(Problem(message, fix="Sweep the variants of each runtime separately."))
    candidates = [*names_by_runtime, *(document.runtime for document in documents.values()), DEFAULT_RUNTIME]
    return candidates[0]


def _as_variant(source: SelectionInput, document: SelectionDocument) -> SelectionInput:
    selection = replace(source.selection, delegates=frozenset(document.delegates))
    return replace(source, form="variant", selection=selection)


def _combined_check(documents: Iterable[SelectionDocument]) -> SelectionCheck:
    """Gather what each variant's own check found in its target."""
    check = SelectionCheck()
    for document in documents:
        check.unread_release = check.unread_release or document.unread_release
        for operator in document.operators:
            name = operator.name
            if operator.unread_library:
                check.unread.add(name)
            if operator.overloads:
                check.overloads[name] = sorted({*check.overloads.get(name, ()), *operator.overloads})
            if operator.kernels:
                check.kernels[name] = sorted({*check.kernels.get(name, ()), *operator.kernels})
    return check


def _contributions(inputs: Sequence[SelectionInput]) -> list[VariantContribution]:
    mentions = Counter(name for source in inputs for name in source.selection.operators)
    contributions = []
    for source in inputs:
        others = [other.selection for other in inputs if other is not source]
        names = source.selection.operators
        unique = [name for name in sorted(names) if mentions[name] == 1]
        # Another variant may select a name without listing it, through its family.
        adds = [name for name in unique if not any(other.is_operator_selected(name) for other in others)]
        contributions.append(VariantContribution(name=source.label, operators=len(names), adds=adds))
    return contributions
