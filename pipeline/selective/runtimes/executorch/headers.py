"""The headers that a selective ExecuTorch build includes."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sized

from ...cpp import PREAMBLE, is_any_dtype, string_literal
from ...dtypes import with_compute_types
from ...kernel_keys import key_dtypes
from ...selection import Selection
from .primitives import PRIM_OPERATORS

# ExecuTorch's kernels that ask for their dtypes under another operator's name, or a misspelt one.
_OTHER_NAMES = {
    "_native_batch_norm_legit.out": "native_batch_norm_legit_no_training.out",
    "_native_batch_norm_legit_no_training.out": "native_batch_norm_legit_no_training.out",
    "div.Scalar_mode_out": "div.Scalar_out",
    "div.out_mode": "div.out",
    "embedding.out": "op_embedding.out",
    "index.Tensor_out": "index.Tensor",
    "mean.dtype_out": "mean.out",
    "prod.out": "prod.int_out",
    "rand.out": "randn.out",
    "upsample_bilinear2d.vec_out": "upsample_bilinear2d.out",
    "upsample_nearest2d.vec_out": "upsample_nearest2d.out",
    **{
        f"quantized_decomposed::embedding_{bits}bit.{out}": f"quantized_decomposed::embedding_xbit.{out}"
        for bits in (2, 4)
        for out in ("out", "dtype_out")
    },
}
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


def op_variants_header(selection: Selection) -> str:
    """Return `selected_op_variants.h`: the dtypes that each kernel is compiled for."""
    if selection.include_all_operators:
        return PREAMBLE + _DTYPE_FUNCTION.format(body="  return true;")
    keys_by_name: dict[str, frozenset[str]] = {}
    for operator, keys in selection.et_kernel_metadata.items():
        own = operator.removeprefix("aten::")
        for name in {own, _OTHER_NAMES.get(own, own)}:
            keys_by_name[name] = keys_by_name.get(name, frozenset()) | keys
    lines = []
    for name, keys in sorted(keys_by_name.items()):
        lines += [f"  if (TORCHKILN_IS({string_literal(name)}))", f"    return {_dtype_test(keys)};"]
    kernels = (keys for name, keys in selection.et_kernel_metadata.items() if name not in PRIM_OPERATORS)
    lines += [
        "  // Code that kernels share asks under its function's name, and gets every dtype in use.",
        f"  return !TORCHKILN_HAS_OVERLOAD && ({_dtype_test(frozenset().union(*kernels))});",
    ]
    return PREAMBLE + _DTYPE_FUNCTION.format(body="\n".join(lines))


def _dtype_test(keys: frozenset[str]) -> str:
    calls = [key_dtypes(key) for key in keys]
    # `default` names no dtype, and stands for all of them.
    if not all(calls):
        return "true"
    return is_any_dtype(_ENUM, set().union(*map(with_compute_types, calls)))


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
