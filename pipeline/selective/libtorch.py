"""`selected_mobile_ops.h`, the header that a selective libtorch build includes."""

from __future__ import annotations

from collections.abc import Iterable

from .cpp import PREAMBLE, is_any_dtype, string_literal
from .selection import Selection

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


def mobile_ops_header(selection: Selection, overloads: Iterable[str] = ()) -> str:
    """libtorch matches the allow list by exact name, so give the `overloads` of families selected whole."""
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
