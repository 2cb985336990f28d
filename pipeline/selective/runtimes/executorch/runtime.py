"""ExecuTorch as a `Runtime`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ....formats.pte import PteRequest
from ....wording import listing
from ...inputs import SelectionInput
from ...kernel_keys import DEFAULT
from ...names import EXECUTORCH_NAMESPACES, namespace_of
from ...runtime import BuildTarget, ProgramExport, Runtime
from ...selection import Selection, SelectionEntry
from ...validation import SelectionCheck
from .build_files import build_files
from .headers import unread_kernels
from .kernel_check import check_executorch
from .kernel_libraries import installed_libraries_with, installed_release, linked_libraries
from .known_kernels import RELEASE, is_read
from .primitives import PRIM_OPERATORS

_RELEASE_KEY = "merge_selective.executorch_release"
_ASSUMED_RELEASE = (
    f"ExecuTorch is not installed, so the dtype header assumes {RELEASE}, the newest release whose kernels "
    f"torchkiln has read. If you build another, name it in `{_RELEASE_KEY}`."
)
_UNREAD_RELEASE = (
    "torchkiln has not read the kernels of ExecuTorch {release}, so the dtype header keeps every dtype. "
    f"If you build {RELEASE}, say so in `{_RELEASE_KEY}`."
)
_EMPTY_LIST = (
    "no kernel is selected. An empty EXECUTORCH_SELECT_OPS_LIST selects every portable kernel, and an empty "
    "kernels.yaml does not compile: give neither, and do not link executorch_kernels."
)
_NOT_PORTABLE = (
    "ExecuTorch's EXECUTORCH_SELECT_OPS options register only portable kernels, and drop {names} in silence. "
    "Generate your own library from kernels.yaml."
)


class ExecuTorch(Runtime):
    """The runtime for devices, which runs an exported program on the kernels that are linked with it."""

    name = "executorch"
    export = ProgramExport(
        file_name="model.pte",
        progress="exporting the model to ExecuTorch",
        request=lambda path, settings: PteRequest(path=str(path), settings=settings),
    )

    def adapt(self, selection: Selection, label: str | None = None) -> Selection:
        """Make each operator a root with a kernel key."""
        return for_executorch(selection, label)

    def check(
        self,
        selection: Selection,
        target: BuildTarget,
        *,
        own_inputs: Sequence[SelectionInput],
        file_inputs: Sequence[SelectionInput],
    ) -> SelectionCheck:
        """Check that the kernel libraries serve every call, the model's own included."""
        inputs = [*own_inputs, *file_inputs]
        if not selection.operators and not selection.include_all_operators:
            return SelectionCheck()
        linked = linked_libraries(target)
        kernels = linked.kernels if linked.is_complete else None
        absent = selection.operators.keys() - PRIM_OPERATORS - linked.kernels.keys() if kernels else set()
        check = check_executorch(
            selection,
            target.catalog(),
            kernels,
            inputs=inputs,
            optional=target.optional_ops,
            elsewhere=installed_libraries_with(absent, target),
        )
        check.entries = {
            name: entry for name, entry in linked.entries.items() if selection.is_operator_selected(name)
        }
        check.unread = linked.unread & selection.operators.keys()
        release = target.release or installed_release(target)
        if release is not None and not is_read(release):
            check.unread_release = release
        check.unchecked = [*linked.warnings, *_dtype_notes(selection, check, release)]
        return check

    def selection_notes(self, selection: Selection) -> list[str]:
        """Warn where a file would mislead ExecuTorch's CMake options."""
        names = selection.operators.keys() - PRIM_OPERATORS
        if not names and not selection.include_all_operators:
            return [_EMPTY_LIST]
        others = [
            name for name in sorted(names) if namespace_of(name) not in ("aten", *EXECUTORCH_NAMESPACES)
        ]
        return [_NOT_PORTABLE.format(names=listing(others, 3))] if others else []

    def build_files(self, selection: Selection, check: SelectionCheck) -> dict[str, str]:
        """Return the headers, the flags that they need, and the selection as a kernel library."""
        return build_files(selection, check)


def _dtype_notes(selection: Selection, check: SelectionCheck, release: str | None) -> list[str]:
    """Say where the dtype header rests on an assumption, or keeps more than the calls need."""
    if check.unread_release:
        return [_UNREAD_RELEASE.format(release=release)]
    notes = [] if release else [_ASSUMED_RELEASE]
    if unread := unread_kernels(selection, check):
        notes.append(
            f"every dtype is kept for {listing(sorted(unread), 3)}, whose source torchkiln has not read"
        )
    return notes


def for_executorch(selection: Selection, label: str | None = None) -> Selection:
    """Make each operator a root with a kernel key: ExecuTorch registers no other. Do this before a merge."""
    inputs = frozenset([label] if label else [])
    implied = SelectionEntry(is_used_for_training=False, include_all_overloads=False, inputs=inputs)
    operators = dict.fromkeys(selection.et_kernel_metadata, implied)
    for name, entry in selection.operators.items():
        if entry.is_root_operator:
            operators[name] = entry
        else:
            operators[name] = replace(entry, is_root_operator=True)
    # Under `include_all_operators`, an operator that has no keys has every kernel.
    keyed = selection.et_kernel_metadata if selection.include_all_operators else operators
    any_call = frozenset([DEFAULT])
    keys = {name: selection.et_kernel_metadata.get(name) or any_call for name in keyed}
    return replace(selection, operators=operators, et_kernel_metadata=keys)
