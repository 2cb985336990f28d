"""Real exports, and the outputs given to ExecuTorch's generator, headers and runtime, all from its wheel."""

import json
import os
import re
import subprocess
import sys
import sysconfig
import textwrap
import venv
from pathlib import Path

import pytest
import torchgen

from tests.stages.merge_selective.support import output, said, selector
from torchkiln.errors import InputError
from torchkiln.selective import read_selection
from torchkiln.selective.runtimes.executorch.primitives import PRIM_OPERATORS

pytestmark = pytest.mark.slow

NEEDED_BY_EXPORT = ("torchao==0.18.0", "flatbuffers==26.12.11", "ruamel.yaml==0.19.1", "tabulate==0.10.0")
NATIVE = Path(torchgen.__file__).parent / "packaged/ATen/native"
OPERATOR_MISSING = 0x14

MODEL = """
    import torch

    def activation(x):
        return torch.relu(x)

    def patched_activation(x):
        return torch.sigmoid(x)

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.linear, self.table = torch.nn.Linear(4, 4), torch.nn.Embedding(3, 4)

        def forward(self, x, ids):
            hidden = (activation(self.linear(x)) + 2) * self.table(ids)
            return torch.cat([hidden.view(-1), ids, (ids > 1.5).float()])

    def build():
        return Net(), (torch.arange(1.0, 9).view(2, 4), torch.tensor([1, 2]))

    def build_linear():
        return torch.nn.Linear(4, 4), (torch.ones(2, 4),)

    def delegate(module, inputs):
        from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
        from executorch.exir import to_edge_transform_and_lower

        program = torch.export.export(module, inputs)
        return to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()]).to_executorch().buffer
"""
FILES = {
    "net.py": MODEL,
    "patches.yaml": "patches: [{target: net.activation, replace: net.patched_activation}]",
    "conf/variant/net.yaml": "runtime: executorch\nmodel: {factory: net.build}\npatches: [patches.yaml]\n",
}


class Environment:
    """An interpreter that has this one's torch and one version of ExecuTorch."""

    def __init__(self, folder, pip_target, version):
        wheel = pip_target(f"executorch=={version}")
        venv.create(folder / "venv", symlinks=True)
        paths = [wheel, pip_target(*NEEDED_BY_EXPORT), sysconfig.get_path("purelib")]
        (site,) = folder.glob("venv/lib/*/site-packages")
        (site / "shared.pth").write_text("\n".join(map(str, paths)), encoding="utf-8")
        self.folder, self.package, self.python = folder, wheel / "executorch", folder / "venv/bin/python"
        for name, text in FILES.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(textwrap.dedent(text), encoding="utf-8")
        stages = ["variant=net", "stages=[resolve_ops,merge_selective]", f"python={self.python}"]
        self.call(sys.executable, "-m", "torchkiln", *stages, "hydra.run.dir=run")
        self.program, self.out = folder / "run/resolve_ops/model.pte", folder / "run/merge_selective"
        self.selected = (self.out / "operators.txt").read_text(encoding="utf-8").strip().split(",")

    def call(self, *command):
        done = subprocess.run(command, cwd=self.folder, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def compile(self, *arguments):
        include = self.package / "include"
        folders = [self.out, include, include / "executorch/runtime/core/portable_type/c10"]
        flags = ["-std=c++17", "-DC10_USING_CUSTOM_GENERATED_MACROS", *(f"-I{each}" for each in folders)]
        self.call("g++", *flags, *arguments)


@pytest.fixture(scope="module")
def newest(tmp_path_factory, pip_target):
    return Environment(tmp_path_factory.mktemp("newest"), pip_target, "1.5.1")


@pytest.fixture(scope="module")
def oldest(tmp_path_factory, pip_target):
    return Environment(tmp_path_factory.mktemp("oldest"), pip_target, "1.4.1")


def test_the_patched_model_is_exported(newest):
    assert "aten::sigmoid.out" in newest.selected and "aten::relu.out" not in newest.selected


def test_a_program_cut_short_is_refused(newest, tmp_path):
    data = newest.program.read_bytes()
    for size in (20, len(data) // 2, len(data) - 1):
        (tmp_path / "cut.pte").write_bytes(data[:size])
        with pytest.raises(InputError, match="cut short"):
            read_selection(tmp_path / "cut.pte")


def test_the_oldest_version_selects_the_same(newest, oldest):
    assert oldest.selected == newest.selected


def test_a_release_that_has_not_been_read_keeps_every_dtype_and_says_so(newest):
    claim = 'static_assert(HAS("addmm.out", Double) && HAS("any other name", Half));'
    (newest.folder / "all.cpp").write_text(CLAIMS.partition("static_assert")[0] + claim, encoding="utf-8")
    newest.compile("all.cpp", "-fsyntax-only")
    assert "has not read the kernels of ExecuTorch 1.5.1" in (newest.folder / "run/run.json").read_text()


def test_keys_are_executorchs_own_and_the_dtypes_that_it_misses(newest):
    code = (
        "import json, sys; from executorch.codegen.tools import gen_oplist as tool;"
        "print(json.dumps(tool._get_kernel_metadata_for_model(sys.argv[1])))"
    )
    theirs = json.loads(newest.call(newest.python, "-c", code, newest.program).splitlines()[-1])
    operators = json.loads((newest.out / "selection.json").read_bytes())["operators"]
    ours = {each["name"]: set(each["kernel_keys"]) for each in operators}
    assert ours.keys() == theirs.keys() and all(ours[name] >= set(theirs[name]) for name in ours)
    more = {name: keys for name in ours if (keys := ours[name] - set(theirs[name]))}
    assert more == {"aten::cat.out": {"v1/4;"}, "aten::gt.Scalar_out": {"v1/6;", "v1/7;"}}


@pytest.mark.parametrize("from_library", [False, True])
def test_the_generator_emits_exactly_the_selected_kernels(newest, from_library):
    template = newest.folder / "source/templates/RegisterCodegenUnboxedKernels.cpp"
    template.parent.mkdir(parents=True, exist_ok=True)
    template.write_text("${unboxed_kernels}\n", encoding="utf-8")
    options = {
        "source-path": "source",
        "install-dir": "generated",
        "generate": "sources",
        "tags-path": NATIVE / "tags.yaml",
        "aten-yaml-path": NATIVE / "native_functions.yaml",
        "functions-yaml-path": newest.package / "kernels/portable/functions.yaml",
        "op-selection-yaml-path": newest.out / "selected_operators.yaml",
    }
    if from_library:
        # As CMake's EXECUTORCH_SELECT_OPS_YAML and `generate_bindings_for_kernels` use it.
        options |= {"functions-yaml-path": newest.out / "kernels.yaml", "op-selection-yaml-path": "list.yaml"}
        listing = [f"--ops_schema_yaml_path={newest.out / 'kernels.yaml'}", "--output_path=list.yaml"]
        newest.call(newest.python, "-m", "executorch.codegen.tools.gen_oplist", *listing)
    newest.call(
        newest.python, "-m", "executorch.codegen.gen", *(f"--{key}={value}" for key, value in options.items())
    )
    text = (newest.folder / "generated/RegisterCodegenUnboxedKernelsEverything.cpp").read_text(
        encoding="utf-8"
    )
    assert sorted(re.findall(r'Kernel\(\s*"([^"]+)"', text)) == sorted(set(newest.selected) - PRIM_OPERATORS)


def test_the_program_runs_on_the_selected_kernels_and_needs_each(newest):
    libraries = newest.package / "lib"
    link = [f"-L{libraries}", f"-Wl,-rpath,{libraries},--no-as-needed", "-rdynamic", "-ldl"]
    source = Path(__file__).with_name("runner.cpp")
    newest.compile(source, "-o", "runner", *link, "-lexecutorch_kernels_optimized", "-lexecutorch")

    def run(kernels):
        env = {**os.environ, "KERNELS": ",".join(kernels)}
        return subprocess.run(
            [newest.folder / "runner", newest.program], env=env, capture_output=True, text=True
        )

    eager = (
        "import net, torch; torch.manual_seed(0); net.activation = net.patched_activation; m, x = net.build()"
    )
    expected = json.loads(newest.call(sys.executable, "-c", f"{eager}; print(m(*x).tolist())"))
    done = run(newest.selected)
    assert done.returncode == 0, done.stderr
    assert [float(each) for each in done.stdout.split()] == pytest.approx(expected, abs=1e-5)
    for name in newest.selected:
        assert run(set(newest.selected) - {name}).returncode == OPERATOR_MISSING
    offered = set(re.findall(r"offered (\S+)", done.stderr))
    assert {name for name in offered if name.startswith("executorch_prim::")} <= PRIM_OPERATORS <= offered


CLAIMS = """
#include <executorch/runtime/core/exec_aten/exec_aten.h>
#include "selected_max_kernel_num.h"
#include "selected_op_variants.h"
#include "selected_prim_ops.h"
#define HAS(name, dtype) should_include_kernel_dtype(name, executorch::aten::ScalarType::dtype)
static_assert(HAS("addmm.out", Float) && !HAS("addmm.out", Double) && !HAS("relu.out", Float));
static_assert(HAS("cat.out", Float) && HAS("cat.out", Long) && !HAS("cat.out", Bool));
static_assert(HAS("gt.Scalar_out", Long) && HAS("gt.Scalar_out", Float) && !HAS("gt.Scalar_out", Int));
static_assert(HAS("op_embedding.out", Long) && !HAS("operator()", Half) && HAS("make_tensor_ptr", Half));
static_assert(HAS("dim_order_ops::_to_dim_order_copy.out", Bool));
static_assert(EXECUTORCH_SELECTED_MAX_KERNEL_NUM >= NEEDED);
static_assert(EXECUTORCH_SELECTED_MAX_KERNEL_NUM < 2 * NEEDED);
#ifdef INCLUDE_EXECUTORCH_PRIM_ADD_SCALAR
#error this primitive is not used
#endif

// As in a kernel, the question is not asked in a constant expression.
void kept_kernel();
void dropped_kernel();
void dispatch() {
  const char* name = "sigmoid.out";
  if (HAS(name, Float)) kept_kernel();
  if (HAS(name, Double)) dropped_kernel();
}
"""


def test_the_headers_answer_at_compile_time_and_drop_code(oldest):
    (oldest.folder / "claims.cpp").write_text(CLAIMS, encoding="utf-8")
    needed = len(PRIM_OPERATORS.union(oldest.selected))
    oldest.compile("claims.cpp", "-S", "-Os", "-Wall", "-Werror", f"-DNEEDED={needed}")
    assembly = (oldest.folder / "claims.s").read_text(encoding="utf-8")
    assert "kept_kernel" in assembly and "dropped_kernel" not in assembly


def test_a_delegated_model_names_its_backend(newest, project):
    project.write(FILES)
    model = ["variant.model.factory=net.build_linear", "variant.model.export=net.delegate"]
    common = ["stages=[resolve_ops,merge_selective]", f"cache_dir={newest.folder}/outputs/.cache"]
    run = project.spawn("variant=net", *model, *common, f"python={newest.python}")
    assert selector(run).operators == {}
    assert "link the delegate XnnpackBackend" in said(run) and "fully delegated" in said(run)
    assert "An empty EXECUTORCH_SELECT_OPS_LIST selects every portable kernel" in said(run)
    assert output(run, "kernels.yaml") == "[]\n"


def test_the_wheels_kernel_libraries_are_found(newest, select):
    options = ["variant.runtime=executorch", f"variant.sources={newest.package.parent}"]
    names = "aten::sym_size.int aten::add.out quantized_decomposed::add.out"
    refusal = said(select({"a": names}, *options, code=1))
    assert (
        "'quantized_decomposed::add.out' has no kernel" in refusal
        and "Add quantized, which has it" in refusal
    )
    run = select({}, *options, "merge_selective.kernel_libraries=[portable,quantized]")
    assert "INCLUDE_ATEN_SYM_SIZE_INT" in output(run, "selected_prim_ops.h")
    assert "kernel_name: torch::executor::quantized_add_out" in output(run, "kernels.yaml")
    assert "drop quantized_decomposed::add.out in silence" in said(run)


def test_every_library_in_the_wheel_can_be_named(newest, select):
    options = ["variant.runtime=executorch", f"variant.sources={newest.package.parent}"]
    names = "aten::linear.out cortex_m::quantize_per_tensor.out cadence::quantize_per_tensor.out"
    refusal = said(select({"a": names}, *options, code=1))
    assert all(f"Add {name}" in refusal for name in ("optimized,", "cortex_m,", "cadence or cadence_"))
    run = select({}, *options, "merge_selective.kernel_libraries=[optimized,cortex_m,cadence_hifi]")
    assert len(selector(run).operators) == 3


PROGRAMS = """
    import torch
    from torch import nn

    class Net(nn.Module):
        def __init__(self, kind):
            super().__init__()
            self.kind, self.linear, self.cube = kind, nn.Linear(8, 8), nn.Conv3d(1, 1, 1)

        def forward(self, x):
            x = self.linear(x)
            if self.kind == "fails":
                x = self.cube(x.view(1, 1, 2, 2, -1)).view_as(x)
            if self.kind == "differs":
                x = x.tanh() * (3 if torch.compiler.is_exporting() else 1)
            return x.relu()

    def build(kind="fine"):
        return Net(kind), [(torch.randn(2, 8),), (torch.randn(4, 8),)]

    def lower(program, **options):
        from executorch.exir import to_edge_transform_and_lower

        return to_edge_transform_and_lower(program, **options).to_executorch().buffer

    def wrong(module, inputs):
        program = torch.export.export(module, inputs[0])
        for node in program.graph.find_nodes(op="call_function", target=torch.ops.aten.relu.default):
            node.target = torch.ops.aten.abs.default
        return lower(program)

    def delegated(module, inputs):
        from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

        return lower(torch.export.export(module, inputs[0]), partitioner=[XnnpackPartitioner()])

    def elsewhere(module, inputs):
        return delegated(module, inputs).replace(b"XnnpackBackend", b"Npu1234Backend")

    def quantized(module, inputs):
        from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnn
        from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

        quantizer = xnn.XNNPACKQuantizer().set_global(xnn.get_symmetric_quantization_config())
        prepared = prepare_pt2e(torch.export.export(module, inputs[0]).module(), quantizer)
        prepared(*inputs[0])
        return delegated(convert_pt2e(prepared), inputs)
"""


@pytest.fixture
def export(newest, project):
    variant = "runtime: executorch\nmodel: {factory: programs.build, args: {kind: fine}, modes: [inference]}"
    project.write({"programs.py": PROGRAMS, "conf/variant/default.yaml": variant})
    common = ["stages=resolve_ops", f"cache_dir={newest.folder}/outputs/.cache", f"python={newest.python}"]
    return lambda *more, code=0: project.spawn(*common, *more, code=code)


def test_each_method_is_run_and_why_gives_an_operators_line(export, project):
    runs = export().json("resolve_ops/ops.json")["export"]["runs"]
    assert [(run["method"], run["status"]) for run in runs] == [
        ("forward", "matches"),
        ("forward_1", "matches"),
    ]
    assert "exported from programs.py:15: return x.relu()" in project.run("why", "relu.out").stdout


def test_a_method_that_fails_names_the_operator_and_the_line(export):
    text = export("variant.model.args.kind=fails", code=1).text
    assert "Expect input tensor to be 3-D or 4-D" in text
    assert "in aten::convolution.out, at programs.py:12: x = self.cube(" in text


def test_a_method_that_differs_names_the_first_operator_that_does(export):
    text = export("variant.model.export=programs.wrong", code=1).text
    assert "forward's output 0 differs from eager mode's" in text
    assert "first in aten::relu, at programs.py:15" in text


def test_a_model_that_takes_another_path_when_exported_fails(export):
    assert "differs from eager mode's by 2 of its" in export("variant.model.args.kind=differs", code=1).text


def test_a_quantised_program_has_a_tolerance_of_its_own(export):
    assert (
        "within the tolerance for quantised programs"
        in export("variant.model.export=programs.quantized").text
    )
    tight = "resolve_ops.export.quantized_tolerance=1e-5"
    assert (
        "quantized_tolerance=1e-05" in export("variant.model.export=programs.quantized", tight, code=1).text
    )


def test_a_delegate_that_this_machine_lacks_is_named_as_not_run(export):
    text = export("variant.model.export=programs.elsewhere").text
    assert "forward not run: this machine's runtime lacks the delegate Npu1234Backend" in text
    assert "matches" not in text


ODD = """
    import torch
    from programs import lower

    class Net(torch.nn.Module):
        def forward(self, x, scale):
            exporting = torch.compiler.is_exporting()
            %s

    def build(kind):
        return Net(), %s

    def first_only(module, inputs):
        return lower(torch.export.export(module, inputs[0]))
"""
ONE = "(torch.randn(2, 3), 2)"


@pytest.mark.parametrize(
    ("body", "inputs", "code", "message"),
    [
        ("return x.contiguous() * scale", "(torch.randn(3, 2).t(), 2)", 0, "which matches eager mode"),
        ("return x + 1, x.mul_(3 if exporting else 2) * 0", ONE, 1, "changed input 0 differs"),
        ("return (x * (1 + exporting)).masked_fill(torch.eye(2, 3) > 0, -1e9)", ONE, 1, "output 0 differs"),
        ("return x * torch.nan", ONE, 0, "output 0 is all NaN"),
    ],
    ids=["transposed", "changed-input", "masked", "all-nan"],
)
def test_the_comparison_is_not_misled(export, project, body, inputs, code, message):
    project.write({"odd.py": ODD % (body, inputs)})
    assert message in export("variant.model.factory=odd.build", code=code).text


def test_an_example_that_no_method_takes_is_named(export, project):
    project.write({"odd.py": ODD % ("return x * scale", f"[{ONE}, (torch.randn(5, 3), 2)]")})
    text = export("variant.model.factory=odd.build", "variant.model.export=odd.first_only").text
    assert "not compared on example 2, which no method takes" in text
