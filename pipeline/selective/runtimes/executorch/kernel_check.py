"""The check that ExecuTorch's kernel libraries serve each selected operator."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches

from ....errors import KilnError
from ....ops import Catalog, is_optional
from ....wording import count, listing
from ...inputs import SelectionInput
from ...names import EXECUTORCH_NAMESPACES, family_of, namespace_of
from ...selection import Selection
from ...validation import NameChecker, SelectionCheck, did_you_mean
from .primitives import PRIM_OPERATORS

Kernels = Mapping[str, Sequence[str]]
"""The kernel keys of each operator in the kernel libraries."""

_ADD_LIBRARY = "Add the library that has it to `merge_selective.kernel_libraries`."
_THE_PROGRAM = "the .pte file, as export gives operators other names and splits many up."


def check_executorch(
    selection: Selection,
    catalog: Catalog,
    kernels: Kernels | None,
    *,
    inputs: Sequence[SelectionInput] = (),
    optional: Sequence[str] = (),
    elsewhere: Mapping[str, Sequence[str]] | None = None,
) -> SelectionCheck:
    """Check that each selected operator has the kernels for its calls. Without `kernels`, check only names.

    `inputs` are those that were merged, to say where a name stands. Torch may lack `optional` names.
    `elsewhere` names the installed libraries that have an operator, and are not linked.
    """
    checker = _KernelChecker(catalog, inputs, optional)
    for name in sorted(selection.operators.keys() - PRIM_OPERATORS):
        if kernels is None:
            checker.check_name(name)
        elif name in kernels:
            checker.check_calls(selection, name, kernels[name])
        elif libraries := (elsewhere or {}).get(name):
            fix = f"Add {' or '.join(libraries)}, which has it, to `merge_selective.kernel_libraries`."
            checker.report("missing_kernel", name, f"'{name}' has no kernel in the kernel libraries", fix)
        else:
            checker.report_no_kernel(name, kernels)
    return checker.result


class _KernelChecker(NameChecker):
    def check_name(self, name: str) -> None:
        """Report what can be told without the kernel libraries."""
        namespace = namespace_of(name)
        if self._is_libtorch_name(name):
            family = [operator.name for operator in self.catalog.overloads(family_of(name))]
            out_variants = [other for other in family if "." in other and self._writes_to_argument(other)]
            self._report_libtorch_name(name, out_variants)
        elif name in self.catalog:
            return
        elif namespace in ("aten", "executorch_prim"):
            self._report_misspelt(name)
        elif namespace not in EXECUTORCH_NAMESPACES and not is_optional(name, self.optional):
            message = f"'{name}' is not checked: it is not installed here"
            self.report("unknown_namespace", name, message, _ADD_LIBRARY)

    def check_calls(self, selection: Selection, name: str, available: Sequence[str]) -> None:
        """Note the kernels that serve an operator's calls, or report a call that none takes."""
        try:
            self.result.kernels[name] = selection.et_get_selected_kernels(name, available)
        except KilnError as error:
            fix = f"The libraries have {count(len(available), 'kernel')} for it: {listing(available)}."
            self.report("missing_kernel", name, str(error), fix)

    def report_no_kernel(self, name: str, kernels: Kernels) -> None:
        """Report an operator that the libraries lack. One that is optional in torch still needs a kernel."""
        similar = _same_family(name, [*kernels, *PRIM_OPERATORS])
        if self._is_libtorch_name(name):
            self._report_libtorch_name(name, similar)
            return
        if name not in self.catalog:
            self._report_misspelt(name)
        if not similar and self.may_suggest():
            similar = get_close_matches(name, kernels, n=1, cutoff=0.9)
        fix = _ADD_LIBRARY
        if similar:
            fix += f" The libraries have {listing(similar)}."
        self.report("missing_kernel", name, f"'{name}' has no kernel in the kernel libraries", fix)

    def _report_misspelt(self, name: str) -> None:
        """Other namespaces than these get their out variants from ExecuTorch, so torch cannot judge them."""
        if namespace_of(name) == "aten":
            self.report_unknown(name)
        elif namespace_of(name) == "executorch_prim":
            fix = "It may be of a newer ExecuTorch."
            if similar := _same_family(name, PRIM_OPERATORS):
                fix = did_you_mean(similar)
            self.report("unknown_operator", name, f"ExecuTorch has no primitive '{name}'", fix)

    def _report_libtorch_name(self, name: str, out_variants: Sequence[str]) -> None:
        message = f"'{name}' has no ExecuTorch kernel: it is a name for libtorch, not an out variant"
        fix = f"Select {_THE_PROGRAM}"
        if out_variants:
            fix = f"{did_you_mean(out_variants)} Better, select {_THE_PROGRAM}"
        self.report("missing_kernel", name, message, fix)

    def _is_libtorch_name(self, name: str) -> bool:
        exists = name in self.catalog or bool(self.catalog.overloads(name))
        return exists and not self._writes_to_argument(name)

    def _writes_to_argument(self, name: str) -> bool:
        """ExecuTorch's kernels allocate nothing, so each is an out variant or works in place."""
        operator = self.catalog.get(name)
        return operator is not None and "!" in operator.schema


def _same_family(name: str, others: Iterable[str]) -> list[str]:
    return sorted(other for other in others if family_of(other) == family_of(name))
