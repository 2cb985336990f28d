"""The headers that a selective ExecuTorch build includes."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sized

from ...cpp import PREAMBLE, is_any_dtype, string_literal
from ...kernel_keys import key_dtypes
from ...selection import Selection
from ...validation import SelectionCheck
from .kernel_dtypes import LAMBDA, asked_dtypes, asking_names
from .known_kernels import READ_KERNELS
from .primitives import PRIM_OPERATORS

_ENUM = "executorch::aten::ScalarType"

# g++ keeps the kernels of unused dtypes unless the function is forced inline and compares with builtins.
_DTYPE_FUNCTION = """
#if defined(__GNUC__)
#define TORCHKILN_INLINE __attribute__((always_inline)) inline
#define TORCHKILN_IS(name) (__builtin_strcmp(operator_name, name) == 0)
#define TORCHKILN_HAS_OVERLOAD (__builtin_strchr(operator_name, '.') != nullptr)
#else
#include <string_view>
#define TORCHKILN_INLINE inline
#define TORCHKILN_IS(name) (std::string_view(operator_name) == name)
#define TORCHKILN_HAS_OVERLOAD (std::string_view(operator_name).find('.') != std::string_view::npos)
#endif

TORCHKILN_INLINE constexpr bool should_include_kernel_dtype(
    [[maybe_unused]] const char* operator_name,
    [[maybe_unused]] executorch::aten::ScalarType scalar_type) {{
{body}
}}

#undef TORCHKILN_INLINE
#undef TORCHKILN_IS
#undef TORCHKILN_HAS_OVERLOAD
"""


def unread_kernels(selection: Selection, check: SelectionCheck) -> set[str]:
    """Name the selected operators of which it is not known what their kernels ask."""
    selected = selection.operators.keys() - PRIM_OPERATORS
    return selected - (READ_KERNELS - check.unread)


def op_variants_header(selection: Selection, check: SelectionCheck) -> str:
    """Return `selected_op_variants.h`: the dtypes that each kernel is compiled for."""
    if selection.include_all_operators or check.unread_release:
        return PREAMBLE + _DTYPE_FUNCTION.format(body="  return true;")
    unread = unread_kernels(selection, check)
    # No dtype at all stands for every one.
    asked: dict[str, list[set[str]]] = {LAMBDA: [set()] if unread else []}
    for operator, keys in selection.et_kernel_metadata.items():
        calls = [key_dtypes(key) for key in keys]
        dtypes = set()
        if all(calls) and operator in READ_KERNELS and operator not in unread:
            dtypes = asked_dtypes(operator, set().union(*calls))
        for name in asking_names(operator):
            asked.setdefault(name, []).append(dtypes)
    lines = []
    for name, wanted in sorted(asked.items()):
        test = is_any_dtype(_ENUM, set().union(*wanted)) if all(wanted) else "true"
        lines += [f"  if (TORCHKILN_IS({string_literal(name)}))", f"    return {test};"]
    if unread:
        lines += ["  // A kernel whose source has not been read may ask under any name.", "  return true;"]
    else:
        lines += [
            "  // Another operator is not selected. Any other name is that of a runner's code.",
            "  return !TORCHKILN_HAS_OVERLOAD;",
        ]
    return PREAMBLE + _DTYPE_FUNCTION.format(body="\n".join(lines))


def max_kernel_num_header(selection: Selection, kernels: Mapping[str, Sized]) -> str:
    """Return `selected_max_kernel_num.h`: a slot for each key, or for each of `kernels` if they are more."""
    if selection.include_all_operators:
        return PREAMBLE + "// Every operator is selected, so the registry keeps its default size.\n"
    slots = len(PRIM_OPERATORS)
    for name in selection.operators:
        slots += max(len(selection.et_kernel_metadata.get(name, ())), len(kernels.get(name, ())), 1)
    return PREAMBLE + f"#define EXECUTORCH_SELECTED_MAX_KERNEL_NUM {slots}\n"


def prim_ops_header(selection: Selection) -> str:
    """Return `selected_prim_ops.h`: a macro for each primitive that is selected."""
    newer = (name for name in selection.operators if name.startswith("executorch_prim::"))
    names = sorted(filter(selection.is_operator_selected, PRIM_OPERATORS.union(newer)))
    return PREAMBLE + "".join(f"#define INCLUDE_{re.sub('[:._]+', '_', name).upper()}\n" for name in names)
