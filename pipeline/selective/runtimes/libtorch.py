"""libtorch: the check of a selection's names, and the header that a selective build includes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ...ops import Catalog
from ..cpp import PREAMBLE, is_any_dtype, string_literal
from ..inputs import InputForm, SelectionInput
from ..names import EXECUTORCH_NAMESPACES, namespace_of
from ..runtime import BuildTarget, Runtime
from ..selection import Selection
from ..validation import NameChecker, SelectionCheck, SpellingHint

LOADER_OPERATORS = (
    "aten::empty.memory_format",
    "aten::set_.source_Storage",
    "aten::set_.source_Storage_storage_offset",
)
"""What reading a model's weights calls."""
# Nodes of a TorchScript graph that its interpreter runs itself. Old lists of operators have them.
_INSTRUCTIONS = """
    Constant Drop Load Store Param Return If Loop Enter Exit Print PythonOp GetAttr SetAttr CallFunction
    CallMethod CreateObject ListConstruct ListUnpack TupleConstruct TupleUnpack TupleSlice DictConstruct
    isinstance fork awaitable profile profile_ivalue Guard BailOut TypeCheck
"""
_NAMES_KERNELS = (
    "names ExecuTorch's kernels, which are not the operators that libtorch calls for the same model. "
    "For an ExecuTorch build, set `runtime: executorch`"
)
ROOTS_ONLY = (
    "names only the operators that its model calls itself. libtorch also needs those that they call: "
    "add a traced selection, or give its model as the variant's"
)
_DTYPES_UNUSED = "gives dtypes by operator, which only ExecuTorch can use; every dtype is kept"
_KEYS_UNUSED = (
    "has `et_kernel_metadata`, which libtorch does not use, so it is merged but not checked. "
    "For an ExecuTorch build, set `runtime: executorch`"
)
_NO_DTYPES = (
    "no input says which kernel dtypes it needs, so selected_mobile_ops.h keeps them all. "
    "If another tool writes your header from the YAML, set `include_all_non_op_selectives: true` in an input."
)
_DTYPE_FUNCTION = """
#include <c10/core/ScalarType.h>
#include <string_view>

namespace at {{
inline constexpr bool should_include_kernel_dtype(
    [[maybe_unused]] const char* kernel_tag_str,
    [[maybe_unused]] at::ScalarType scalar_type) {{
{body}
}}
}} // namespace at
"""


class Libtorch(Runtime):
    """PyTorch's own C++ library, whose dispatcher calls the same operators as Python does."""

    name = "libtorch"
    has_legacy_allow_lists = True
    uses_kernel_metadata = True
    runs_torchscript = True

    def input_notes(self, form: InputForm, selection: Selection) -> list[str]:
        """Warn of an input that was made for ExecuTorch, or that names too little."""
        if form in ("pte", "kernel library"):
            return [_NAMES_KERNELS]
        if form in ("pt2", "ptl"):
            return [ROOTS_ONLY]
        if form == "operator dtypes":
            return [_DTYPES_UNUSED]
        if selection.et_kernel_metadata:
            return [_KEYS_UNUSED]
        return []

    def selection_notes(self, selection: Selection) -> list[str]:
        """Warn where the header keeps every dtype although the YAML keeps none."""
        if selection.lacks_dtype_data and not selection.include_all_operators:
            return [_NO_DTYPES]
        return []

    def summary_details(self, selection: Selection) -> list[str]:
        """Count the root operators."""
        if selection.include_all_operators:
            return []
        roots = sum(entry.is_root_operator for entry in selection.operators.values())
        return [f"{roots:,} used directly"]

    def check(
        self,
        selection: Selection,
        target: BuildTarget,
        *,
        own_inputs: Sequence[SelectionInput],
        file_inputs: Sequence[SelectionInput],
    ) -> SelectionCheck:
        """Check the names that come from files."""
        if not any(source.selection.operators for source in file_inputs):
            return SelectionCheck()
        check = check_libtorch(selection, target.catalog(), inputs=file_inputs, optional=target.optional_ops)
        # What resolve_ops found exists, although only the model itself may register it.
        resolved = {name for source in own_inputs for name in source.selection.operators}
        check.findings = [finding for finding in check.findings if finding.operator not in resolved]
        return check

    def build_files(self, selection: Selection, check: SelectionCheck) -> dict[str, str]:
        """Return the one header."""
        overloads = [name for family in check.overloads.values() for name in family]
        return {"selected_mobile_ops.h": mobile_ops_header(selection, overloads)}


RUNTIME = Libtorch()


def check_libtorch(
    selection: Selection,
    catalog: Catalog,
    *,
    inputs: Sequence[SelectionInput] = (),
    optional: Sequence[str] = (),
) -> SelectionCheck:
    """Check that torch has each selected operator, and find the overloads of families selected whole.

    `inputs` are those that were merged, to say where a name stands. `optional` names may be absent.
    """
    checker = _LibtorchChecker(catalog, inputs, optional)
    for name, entry in sorted(selection.operators.items()):
        if name.startswith("higher_order::"):
            message = f"'{name}' exists only in Python, so no runtime has it"
            checker.report("unknown_operator", name, message, "Select the operators that it calls.")
        elif entry.include_all_overloads and "." not in name and catalog.overloads(name):
            checker.result.overloads[name] = [operator.name for operator in catalog.overloads(name)]
        elif name not in catalog and name.removeprefix("prim::") not in _INSTRUCTIONS.split():
            checker.report_unknown(name)
    return checker.result


class _LibtorchChecker(NameChecker):
    def report_unknown_namespace(self, name: str, hint: SpellingHint) -> None:
        if namespace_of(name) in EXECUTORCH_NAMESPACES:
            message = f"'{name}' is an operator of ExecuTorch, which libtorch does not have"
            self.report("unknown_namespace", name, message, "Set `runtime: executorch`, or remove it.")
        else:
            super().report_unknown_namespace(name, hint)


def mobile_ops_header(selection: Selection, overloads: Iterable[str] = ()) -> str:
    """Return the text of `selected_mobile_ops.h`.

    libtorch matches its allow list by exact name, so give the `overloads` of families selected whole.
    """
    text = PREAMBLE
    if not selection.include_all_operators:
        roots = filter(selection.is_root_operator, {*selection.operators, *overloads})
        text += _allow_list("TORCH_OPERATOR_WHITELIST", roots)
        if not selection.include_all_non_op_selectives:
            text += _allow_list("TORCH_CUSTOM_CLASS_ALLOWLIST", selection.custom_classes)
            text += _allow_list("TORCH_BUILD_FEATURE_ALLOWLIST", selection.build_features)
    return text + _DTYPE_FUNCTION.format(body=_dtype_tests(selection))


def _allow_list(macro: str, names: Iterable[str]) -> str:
    return f"\n#define {macro} {';'.join(sorted(names))};\n"


def _dtype_tests(selection: Selection) -> str:
    # With no dtype data, a faithful header would compile every kernel to an error.
    if (
        selection.include_all_operators
        or selection.include_all_non_op_selectives
        or selection.lacks_dtype_data
    ):
        return "  return true;"
    lines = ["  [[maybe_unused]] const std::string_view tag(kernel_tag_str);"]
    for tag, dtypes in sorted(selection.kernel_metadata.items()):
        lines += [
            f"  if (tag == {string_literal(tag)})",
            f"    return {is_any_dtype('at::ScalarType', dtypes)};",
        ]
    return "\n".join([*lines, "  return false;"])
