"""ExecuTorch as a `Runtime`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import replace

from ....formats.pte import PteRequest
from ...inputs import SelectionInput
from ...kernel_keys import DEFAULT
from ...runtime import BuildTarget, ProgramExport, Runtime
from ...selection import Selection, SelectionEntry
from ...validation import SelectionCheck
from .headers import max_kernel_num_header, op_variants_header, prim_ops_header
from .kernel_check import check_executorch
from .kernel_libraries import library_kernels


class ExecuTorch(Runtime):
    """The runtime for devices, which runs an exported program on the kernels that are linked with it."""

    name = "executorch"
    export = ProgramExport(
        file_name="model.pte",
        progress="exporting the model to ExecuTorch",
        request=lambda path: PteRequest(path=str(path)),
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
        if not selection.operators:
            return SelectionCheck()
        kernels, unchecked = library_kernels(target)
        inputs = [*own_inputs, *file_inputs]
        check = check_executorch(
            selection, target.catalog(), kernels, inputs=inputs, optional=target.optional_ops
        )
        return replace(check, unchecked=unchecked)

    def build_files(
        self, selection: Selection, *, overloads: Iterable[str], kernels: Mapping[str, Sized]
    ) -> dict[str, str]:
        """Return the headers for the dtypes, the registry's size and the primitives."""
        return {
            "selected_op_variants.h": op_variants_header(selection),
            "selected_max_kernel_num.h": max_kernel_num_header(selection, kernels),
            "selected_prim_ops.h": prim_ops_header(selection),
        }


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
