"""The stage for ExecuTorch, on ready files and without the extra."""

import importlib.util

import pytest

from tests.selective.support import INT, pt2, pte, tensor
from tests.stages.merge_selective.support import output, said, selector

RUNTIME = "variant.runtime=executorch"
LIBRARY = """
    - op: add.out
    - op: addmm.out
    - func: my::scale.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)
      type_alias: {T0: [Float, Double, Int]}
      dim_order_alias: {D0: [0, 1]}
      kernels: [{arg_meta: {x: [T0, D0], out: [T0, D0]}, kernel_name: scale}]
"""
without_extra = pytest.mark.skipif(importlib.util.find_spec("executorch"), reason="ExecuTorch is installed")


@pytest.fixture
def check(select, project):
    project.write({"kernels.yaml": LIBRARY})
    return lambda files, *more, **options: select(
        files, RUNTIME, "merge_selective.kernel_libraries=kernels.yaml", *more, **options
    )


def test_ready_programs_need_no_model(check):
    calls = [("aten::add.out", [tensor(6)] * 3), ("aten::sym_size.int", [tensor(6), INT, INT])]
    run = check({"m.pte": pte(calls, ["XnnpackBackend"]), "more.txt": "aten::addmm.out my::scale.out"})
    assert selector(run).et_kernel_metadata["aten::add.out"] == ["v1/6;0,1|6;0,1|6;0,1"]
    assert output(run, "operators.txt") == "aten::add.out,aten::addmm.out,aten::sym_size.int,my::scale.out\n"
    assert output(run, "selected_prim_ops.h").endswith("once\n#define INCLUDE_ATEN_SYM_SIZE_INT\n")
    # Three operators with one kernel, one with three, and the runtime's 28 primitives.
    assert output(run, "selected_max_kernel_num.h").endswith("MAX_KERNEL_NUM 34\n")
    assert "link the delegate XnnpackBackend" in said(run)
    assert run.json("merge_selective/selection.json")["delegates"] == ["XnnpackBackend"]


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        ("aten::add.out\naten::mul.out", 1, "ops/a:2: 'aten::mul.out' has no kernel"),
        ("aten::add", 1, "not an out variant. Did you mean 'aten::add.out'?"),
        (
            pt2(["torch.ops.aten.linear.default"]),
            1,
            "it is a name for libtorch, not an out variant. Select the .pte",
        ),
        ("quantized_decomposed::add.out", 1, "Add the library that has it"),
        ("my::scael.out", 1, "The libraries have my::scale.out"),
        (
            '{"my::scale.out": ["v1/4;0,1|4;0,1"]}',
            1,
            "no kernel of my::scale.out takes a call with v1/4;0,1|4;0,1",
        ),
        ("aten::addd.out", 2, "Did you mean 'aten::add.out'?"),
    ],
    ids=["no kernel", "no out", "pt2", "namespace", "custom typo", "dtype", "typo"],
)
def test_an_operator_without_a_kernel_fails_the_build(check, content, code, words):
    assert words in said(check({"a": content}, code=code))


def test_a_missing_kernel_may_be_a_warning(check):
    assert "has no kernel" in said(check({"a": "aten::mul.out"}, "merge_selective.missing_kernel=warn"))


def test_a_misspelt_library(select):
    run = select({"a": "aten::mul.out"}, RUNTIME, "merge_selective.kernel_libraries=portabel", code=2)
    assert "Did you mean 'portable'?" in said(run)


@without_extra
def test_without_the_extra_names_are_still_checked(select):
    assert "only names are checked" in said(select({"a": "aten::mul.out"}, RUNTIME))
    assert "Did you mean 'aten::relu.out'?" in said(select({"a": "aten::relu"}, RUNTIME, code=1))


MODEL = """
    import pathlib, torch

    def build():
        return torch.nn.Linear(2, 2), (torch.ones(2, 2),)

    def ready(module, inputs):
        assert not module.training and isinstance(inputs, tuple)
        return pathlib.Path("ready.pte").read_bytes()

    def wrong(module, inputs):
        return "model.pte"
"""


@pytest.fixture
def export(project, shared_cache):
    variant = "runtime: executorch\nmodel: {factory: net.build}\nops: [aten.add.out]\n"
    program = pte([("aten::addmm.out", [tensor(6)])])
    project.write({"net.py": MODEL, "conf/variant/net.yaml": variant, "ready.pte": program})
    base = ["variant=net", "stages=[resolve_ops,merge_selective]", f"cache_dir={shared_cache}"]
    return lambda *overrides, **options: project.run(*base, *overrides, **options)


def test_the_users_exporter_decides_the_kernels(export):
    run = export("variant.model.export=net.ready")
    assert selector(run).et_kernel_metadata == {"aten::add.out": ["default"], "aten::addmm.out": ["v1/6;0,1"]}
    assert set(export("variant.model.export=net.ready").statuses.values()) == {"cached"}
    assert "returned str" in said(export("variant.model.export=net.wrong", code=2))


@without_extra
def test_a_missing_extra_gets_a_plain_message(export):
    run = export(code=2)
    assert "`executorch` extra" in run.text and "Traceback" not in run.text
