"""The stage for libtorch, through the command."""

import shutil

import pytest

from tests.selective.support import pt2, pte, ptl, tensor
from tests.stages.merge_selective.support import output, outputs, said, selector

MIXED = {
    "a.yaml": "operators:\n  aten::mm: {is_root_operator: No, debug_info: [kws@v1]}\n",
    "flat.yml": "- aten::add.int\n- aten::mm\n",
    "metadata.yaml": "root_operators: [aten::linear]\ntraced_operators: [aten::addmm]\n",
    "comma.txt": "aten::relu,aten::mm",
    "dtypes.json": '{"aten::sin.out": ["Float"]}',
    "deep/functions.yaml": "- op: cos.out\n",
    "m.pte": pte([("aten::exp.out", [tensor(6)])]),
    "m.pt2": pt2(["torch.ops.aten.tanh.default"]),
    "m.ptl": ptl(["aten::sum.dim_IntList"]),
    "README.md": "The models' operators.",
}


def test_every_form_mixed_in_one_folder(select):
    run = select(MIXED)
    names = "add.int addmm cos.out exp.out linear mm relu sin.out sum.dim_IntList tanh"
    loading = "empty.memory_format set_.source_Storage set_.source_Storage_storage_offset"
    assert list(selector(run).operators) == sorted(f"aten::{name}" for name in f"{names} {loading}".split())
    assert output(run, "operators.txt").strip().split(",") == list(selector(run).operators)
    record = run.json("merge_selective/selection.json")
    (mm,) = (each for each in record["operators"] if each["name"] == "aten::mm")
    assert mm["inputs"] == ["ops/a.yaml", "ops/comma.txt", "ops/flat.yml"]
    assert selector(run).operators["aten::mm"]._debug_info == ("kws@v1", "ops/comma.txt", "ops/flat.yml")
    assert len({each["form"] for each in record["inputs"]}) == 9
    for words in (
        "runtime: executorch",
        "not read as selections: ops/README.md",
        "13 operators for libtorch from 9 inputs, 9 used directly",
    ):
        assert words in said(run)


@pytest.mark.slow
def test_the_same_bytes_for_any_order_and_hash_seed_without_torch(select, project):
    first = outputs(select(MIXED))
    backwards = ",".join(f"ops/{name}" for name in reversed(MIXED) if name != "README.md")
    for seed in ("1", "2"):
        env = {"PYTHONHASHSEED": seed, "PYTHONPROFILEIMPORTTIME": "1"}
        run = select({}, f"variant.selections=[{backwards}]", how=project.spawn, env=env)
        assert outputs(run) == first
        assert " torchkiln.selective\n" in run.stderr and " torch._C\n" not in run.stderr


def test_merging_the_output_again_changes_nothing(select, project):
    run = select(MIXED)
    shutil.copy(run.folder / "merge_selective/selected_operators.yaml", project.root / "ops/merged.yaml")
    assert output(select({}), "selected_operators.yaml") == output(run, "selected_operators.yaml")


def test_all_mistakes_come_at_once_with_file_line_and_fix(select):
    files = {
        "a.yaml": "operators:\n  aten::mm: {}\n  aten::addd: {}\n  aten::add.Tensr: {}\n",
        "b.txt": "aten::mm\nrelu\naten::addd",
        "c.yaml": "",
        "d.yaml": "operators:\n  aten::slice: {include_all_overloads: false}\n",
    }
    text = said(select(files, code=2))
    assert "ops/a.yaml:3: torch" in text
    assert "no operator 'aten::addd' (also in ops/b.txt). Did you mean 'aten::add'?" in text
    assert "ops/a.yaml:4:" in text and "Did you mean 'aten::add.Tensor'?" in text
    assert "ops/b.txt:2:" in text and "ops/c.yaml: is empty" in text
    assert "ops/d.yaml:2:" in text and "Did you mean 'aten::slice.Tensor'?" in text


def test_policies_for_unknown_names(select):
    assert "'my' is not installed" in said(select({"a.txt": "my::op"}))
    select({}, "merge_selective.unknown_namespace=error", code=2)
    assert "my::op" not in said(
        select({}, "merge_selective.unknown_namespace=error", "variant.optional_ops=['my.*']")
    )
    run = select({"a.txt": "aten::addd"}, "merge_selective.unknown_operator=warn")
    assert "aten::addd" in said(run) and "aten::addd" in selector(run).operators
    assert "aten::addd" not in said(select({}, "merge_selective.unknown_operator=ignore"))


def test_a_name_of_an_older_torch_says_how_to_keep_it(select):
    assert "unknown_operator=warn" in said(select({"a.txt": "aten::thnn_conv2d_backward"}, code=2))


def test_a_model_may_be_named_like_a_licence(select):
    run = select({"license-plate.yaml": "- aten::mm", "LICENSE.txt": "Free to use."})
    assert list(selector(run).operators) == ["aten::mm"]


def test_a_glob_that_matches_nothing(select):
    assert "matches no file" in said(select({"a.txt": "aten::mm"}, "variant.selections='ops/*.yml'", code=2))


def test_nothing_to_do(project):
    run = project.run("variant=none", "stages=merge_selective")
    assert "nothing to do" in run.text
    assert selector(run).operators == {}


def test_a_selection_without_dtype_data_keeps_every_dtype_and_says_so(select):
    run = select({"a.yaml": "operators: {aten::mm: {}}"})
    assert "  return true;" in output(run, "selected_mobile_ops.h")
    assert "keeps them all" in said(run)


MODEL = """
    import torch

    @torch.library.custom_op("select_test::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    class Net(torch.nn.Linear):
        def forward(self, x):
            return super().forward(twice(x))

    def build():
        return Net(2, 2), (torch.ones(2, 2),)
"""
VARIANT = """
    model: {factory: net.build, modes: [inference, training]}
    ops: [aten.argmax.default]
    selections: [other.txt]
"""


def test_the_models_operators_join_the_selections(project, shared_cache):
    project.write({"net.py": MODEL, "conf/variant/net.yaml": VARIANT, "other.txt": "aten::relu"})
    run = project.run("variant=net", "stages=[resolve_ops,merge_selective]", f"cache_dir={shared_cache}")
    found = selector(run)
    assert all(
        map(found.is_root_operator, ["aten::linear", "aten::argmax", "aten::relu", "select_test::twice"])
    )
    assert found.is_operator_selected("aten::addmm") and not found.is_root_operator("aten::addmm")
    assert found.is_operator_selected_for_training("aten::mm")
    assert not found.is_operator_selected_for_training("aten::relu")
    assert found.include_all_non_op_selectives
    assert "not installed" not in run.text
