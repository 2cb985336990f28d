"""The files of a selective ExecuTorch build, laid out so that they take effect as they are."""

from __future__ import annotations

from .... import files
from ...cpp import PREAMBLE
from ...selection import Selection
from ...validation import KERNELS_NAME, SelectionCheck
from .headers import max_kernel_num_header, op_variants_header, prim_ops_header
from .primitives import PRIM_OPERATORS

_SELECTIVE_BUILD = "executorch/kernels/portable/cpu/selective_build.h"
_FLAGS = (
    "-Iinclude",
    "-DEXECUTORCH_SELECTIVE_BUILD_DTYPE",
    "-DET_PRIM_OPS_SELECTIVE_BUILD",
    "-DEXECUTORCH_ENABLE_PRIM_OPS_SELECTIVE_BUILD",
    # Most kernels never include it, and so would keep every dtype.
    "-include",
    _SELECTIVE_BUILD,
)
_PASS_ON = f"""
// The flags force this header on every file. One that is no part of ExecuTorch finds only this stand-in.
#if defined(__cplusplus) && __has_include_next(<{_SELECTIVE_BUILD}>)
#pragma GCC system_header
#include_next <{_SELECTIVE_BUILD}>
#endif
"""


def build_files(selection: Selection, check: SelectionCheck) -> dict[str, str]:
    """Give the text of each file by its path."""
    dtypes = op_variants_header(selection, check)
    size = max_kernel_num_header(selection, check.kernels)
    primitives = prim_ops_header(selection)
    return {
        "selected_op_variants.h": dtypes,
        "selected_max_kernel_num.h": size,
        "selected_prim_ops.h": primitives,
        "include/selected_op_variants.h": dtypes,
        "include/executorch/runtime/kernel/selected_max_kernel_num.h": size,
        "include/selected_prim_ops.h": primitives,
        f"include/{_SELECTIVE_BUILD}": PREAMBLE + _PASS_ON,
        "compile_flags.txt": "".join(f"{flag}\n" for flag in _FLAGS),
        KERNELS_NAME: _kernel_library(selection, check),
    }


def _kernel_library(selection: Selection, check: SelectionCheck) -> str:
    """An operator whose library is not at hand gets a bare entry, which is enough to select it."""
    names = sorted({*selection.operators, *check.entries} - PRIM_OPERATORS)
    entries = [check.entries.get(name) or {"op": name.removeprefix("aten::")} for name in names]
    return files.dump_yaml(entries, wrap=False, portable=True)
