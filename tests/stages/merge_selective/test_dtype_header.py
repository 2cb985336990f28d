"""What ExecuTorch 1.4.1's kernels were seen to ask, as static assertions on the header."""

import json
import subprocess

import pytest

from tests.stages.merge_selective.support import said
from torchkiln.selective.dtypes import EXECUTORCH

EXECUTORCH_ONLY = "variant.runtime=executorch"
# An operator and the dtypes of its call; the name that its kernel asks under, what it needs, and what not.
ASKED = [
    ("pow.Tensor_Scalar_out", ["Long"], "pow.Tensor_Scalar_out", "Long Double", "Half"),
    ("pow.Tensor_Tensor_out", ["Float"], "pow.Tensor_Tensor_out", "Float", "Double"),
    ("fmod.Tensor_out", ["Int"], "fmod.Tensor_out", "Int Double", "Long"),
    ("eq.Tensor_out", ["Double", "Int", "Bool"], "eq.Tensor_out", "Float", "Half"),
    ("gt.Scalar_out", ["Bool"], "gt.Scalar_out", "Long Float", "Half"),
    ("atan2.out", ["Int", "Double"], "atan2.out", "Float", "Long"),
    ("sigmoid.out", ["Long", "Double"], "sigmoid.out", "Float", "Int"),
    ("div.out_mode", ["ComplexFloat", "Double"], "div.out", "ComplexDouble Float", "Int"),
    ("bitwise_and.Scalar_out", ["Bool"], "bitwise_and.Scalar_out", "Long", "Float"),
    ("remainder.Scalar_out", ["Bool"], "remainder.Scalar_out", "Long", "Half"),
    ("masked_fill.Scalar_out", ["Float", "Bool"], "masked_fill.Scalar_out", "Long Double", "Int"),
    ("add.out", ["Byte", "Char"], "add.out", "Short", "Float"),
    ("mul.out", ["BFloat16"], "mul.out", "Float", "Double"),
    ("tanh.out", ["Half"], "operator()", "Half Float", "Long"),
    ("flip.out", ["Int"], "flip_out", "Int", "Float"),
    ("glu.out", ["Half"], "glu", "Half Float", "Int"),
    ("_to_copy.out", ["Int", "Bool"], "to_copy", "Int Bool", "Float"),
    ("prod.out", ["Int"], "prod.int_out", "Int", "Float"),
    ("rand.out", ["Float"], "randn.out", "Float", "Double"),
]
PRELUDE = f"""
namespace executorch::aten {{ enum class ScalarType {{ {", ".join(EXECUTORCH)} }}; }}
#include "selected_op_variants.h"
#define HAS(name, dtype) should_include_kernel_dtype(name, executorch::aten::ScalarType::dtype)
"""


def holds(run, source, *more):
    """Compile with the stage's own flags, in its folder, and nothing of ExecuTorch on the path."""
    folder = run.folder / "merge_selective"
    command = [
        "g++",
        "-std=c++17",
        "-Wall",
        "-Werror",
        *more,
        "@compile_flags.txt",
        "-fsyntax-only",
        "-xc++",
        "-",
    ]
    done = subprocess.run(command, cwd=folder, input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_each_kernel_gets_the_dtypes_that_it_computes_in(select):
    run = select({"a.json": json.dumps({f"aten::{row[0]}": row[1] for row in ASKED})}, EXECUTORCH_ONLY)
    claims = [f'HAS("{name}", {dtype})' for _, _, name, needed, _ in ASKED for dtype in needed.split()]
    claims += [f'!HAS("{name}", {dtype})' for _, _, name, _, dtype in ASKED]
    holds(run, PRELUDE + "".join(f"static_assert({claim});\n" for claim in claims))
    assert "the dtype header assumes 1.4.1" in said(run)


@pytest.mark.slow
def test_a_kernel_that_has_not_been_read_may_ask_anything(select, project):
    project.write({"lib.yaml": "- op: add.out\n- op: relu.out\n- func: my::scale.out(Tensor x) -> Tensor\n"})
    calls = {"my::scale.out": ["Float"], "aten::add.out": ["Float"]}
    run = select({"a.json": json.dumps(calls)}, EXECUTORCH_ONLY, "merge_selective.kernel_libraries=lib.yaml")
    names = ("my::scale.out", "scale.out", "operator()", "add.out")
    holds(run, PRELUDE + "".join(f'static_assert(HAS("{name}", Long));\n' for name in names))
    assert "every dtype is kept for aten::add.out, my::scale.out" in said(run)


@pytest.mark.slow
def test_the_flags_reach_executorchs_own_header_and_ours_lie_where_it_looks(select, tmp_path):
    run = select({"a.json": '{"aten::add.out": ["Float"]}'}, EXECUTORCH_ONLY)
    theirs = tmp_path / "tree/executorch/kernels/portable/cpu/selective_build.h"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("#define REACHED 1\n")
    source = """
        #include <executorch/runtime/kernel/selected_max_kernel_num.h>
        #include "selected_prim_ops.h"
        static_assert(REACHED && EXECUTORCH_SELECTED_MAX_KERNEL_NUM < 40);
        static_assert(EXECUTORCH_SELECTIVE_BUILD_DTYPE && ET_PRIM_OPS_SELECTIVE_BUILD);
        static_assert(EXECUTORCH_ENABLE_PRIM_OPS_SELECTIVE_BUILD);
    """
    holds(run, source, f"-I{tmp_path}/tree")
    holds(run, source, f"-isystem{tmp_path}/tree")
