"""The libtorch outputs, given to torchgen's generator and to g++ with the wheel's headers."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import torchgen

from tests.stages.merge_selective.support import selector

pytestmark = pytest.mark.slow

TORCHGEN = Path(torchgen.__file__).parent
TRACED = r"""
    operators:
      aten::add: {}
      aten::add.out: {is_root_operator: false}
      aten::mm: {include_all_overloads: false}
      aten::addmm: {is_root_operator: false}
    kernel_metadata:
      add_cpu/sub_cpu: [Float, Long]
      "odd \"tag\\\n??/é1": [Bool]
      unused: []
    custom_classes: [LinearOpContext]
    build_features: [fast_math]
"""
NAMES = [
    "aten::add",
    "aten::add.Tensor",
    "aten::add.int",
    "aten::add.out",
    "aten::mm",
    "aten::mm.out",
    "aten::addmm",
]
TAGS = {
    "add_cpu/sub_cpu": '"add_cpu/sub_cpu"',
    'odd "tag\\\n??/é1': r'"odd \"tag\\\n?\?/é1"',
    "unused": '"unused"',
    "add": '"add"',
}


def test_torchgen_registers_the_selected_operators_and_few_others(project):
    run = project.run("stages=[resolve_ops,merge_selective]")
    selection = run.folder / "merge_selective/selected_operators.yaml"
    source = ["-s", TORCHGEN / "packaged/ATen", "-d", "generated", "--generate", "sources"]
    subprocess.run(
        [sys.executable, "-m", "torchgen.gen", *source, "--op-selection-yaml-path", selection], check=True
    )
    text = "".join(path.read_text(encoding="utf-8") for path in Path("generated").glob("Register*.cpp"))
    registered = {f"aten::{name}" for name in re.findall(r'm\.impl\("(?:aten::)?([\w.]+)"', text)}
    declared = (TORCHGEN / "packaged/ATen/native/native_functions.yaml").read_text(encoding="utf-8")
    native = {f"aten::{name}" for name in re.findall(r"^- func: ([\w.]+)", declared, re.MULTILINE)}
    selected = set(filter(selector(run).is_operator_selected, native))
    assert len(selected) > 50 and registered & native == selected
    assert len(registered) < len(native) / 10


@pytest.mark.parametrize(
    "content", [TRACED, "aten::mm", "include_all_operators: true"], ids=["traced", "list", "all"]
)
def test_the_header_gives_torchgens_answers(select, project, content):
    run = select({"a.yaml": content})
    found = selector(run)
    everything = found.include_all_operators or found.include_all_non_op_selectives
    claims = {f'c10::impl::op_allowlist_check("{name}")': found.is_root_operator(name) for name in NAMES}
    for tag, literal in TAGS.items():
        for dtype in ("Float", "Long", "Bool"):
            call = f"at::should_include_kernel_dtype({literal}, at::ScalarType::{dtype})"
            claims[call] = found.is_kernel_dtype_selected(tag, dtype)
    for name in ("LinearOpContext", "fast_math"):
        claims[f'c10::impl::custom_class_allowlist_check("{name}")'] = (
            everything or name in found.custom_classes
        )
        claims[f'c10::impl::is_build_feature_available("{name}")'] = (
            everything or name in found.build_features
        )
    lines = ["#include <ATen/core/op_registration/op_allowlist.h>"]
    lines += [f"static_assert({'' if answer else '!'}{call});" for call, answer in claims.items()]
    project.write({"check.cpp": "\n".join(lines)})
    Path("ATen").symlink_to(run.folder / "merge_selective")
    includes = ["-I.", "-isystem", TORCHGEN.parent / "torch/include"]
    flags = ["-std=c++20", "-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-DTEMPLATE_SELECTIVE_BUILD"]
    subprocess.run(["g++", *flags, *includes, "check.cpp"], check=True)
