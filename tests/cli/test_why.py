import json
import shutil

import pytest

from tests.report.support import copy_of_sweep, edit


@pytest.fixture
def sweep(project, tmp_path_factory):
    return copy_of_sweep(tmp_path_factory, project.root / "sweep")


def needs(project, name, run="sweep/ported"):
    (answer,) = json.loads(project.run("why", name, run, "--json").stdout)["runs"]
    return {each["name"]: each for each in answer["operators"]}


def test_down_to_the_patch_and_the_module(project, sweep):
    assert project.run("why", "aten::sigmoid", "sweep/ported").stdout.splitlines() == [
        "aten::sigmoid: a root operator; 8 calls in inference and training on float32",
        "  called by the patch port.checked_sigmoid, on net.squash (port.yaml:2)",
        "  called in {0-3}",
        "  in the selection: root, training",
        "  Inductor: lowered",
    ]


def test_down_to_the_line_of_a_file(project, sweep):
    assert needs(project, "aten::argmax")["aten::argmax"]["origins"] == {"file": ["extra.txt:2"]}


def test_an_operator_that_only_a_kernel_calls(project, sweep):
    addmm = needs(project, "addmm")["aten::addmm"]
    assert (addmm["root"], addmm["inside"]) == (False, ["aten::linear"])
    assert addmm["origins"] == {"module": ["0.linear", "1.linear", "2.linear", "3.linear"]}
    assert addmm["saved_by"] == ["variant.save_ops"]


@pytest.mark.parametrize(
    "spelling",
    [
        "addmm",
        " aten::addmm ",
        "aten.addmm",
        "aten.addmm.default",
        "torch.ops.aten.addmm.default",
        "<OpOverload(op='aten.addmm', overload='default')>",
        "aten::addmm(Tensor self, Tensor mat1, Tensor mat2) -> Tensor",
        "aten.addm?",
    ],
)
def test_any_spelling(project, sweep, spelling):
    assert list(needs(project, spelling)) == ["aten::addmm"]


def test_a_family_selects_its_overloads(project, sweep):
    called = needs(project, "aten::mul.Tensor")["aten::mul.Tensor"]
    assert (called["family"], list(called["origins"])) == ("aten::mul", ["selection", "module"])
    assert needs(project, "aten.mul.out")["aten::mul.out"]["origins"] == {"selection": ["other.yaml"]}
    assert (
        list(needs(project, "aten::mul")) == list(needs(project, "mul")) == ["aten::mul", "aten::mul.Tensor"]
    )
    assert "nothing in ported needs" in project.run("why", "aten.mul.nonsense", "sweep/ported", code=1).stdout


def test_the_save_list_alone_needs_nothing(project, sweep):
    assert "on the save list only" in project.run("why", "cumsum", "sweep/ported").stdout


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("aten::sigmod", "Did you mean aten::sigmoid?"),
        ("aten.gt.Tensor", "Did you mean aten::gt.Scalar?"),
        ("torch.addmm", "Did you mean aten::addmm?"),
        (
            "absent_kernels::fused",
            "variant.ops names absent_kernels.fused, which is optional and absent here",
        ),
    ],
)
def test_an_absent_operator_gets_a_hint(project, sweep, name, hint):
    assert hint in project.run("why", name, "sweep/ported", code=1).stdout


def test_nothing_is_suggested_for_a_name_like_no_other(project, sweep):
    answer = json.loads(project.run("why", "aten::fft_rfftn", "sweep/ported", "--json", code=1).stdout)
    assert (answer["found"], answer["nearest"]) == (False, [])


def test_a_selection_of_everything(project, sweep):
    edit(sweep / "plain/merge_selective/selection.json", lambda data: data.update(include_all_operators=True))
    assert "includes every operator" in project.run("why", "fft_rfftn", "sweep/plain").stdout


def test_a_sweep_says_which_jobs_need_it(project, sweep):
    shutil.rmtree(sweep / "absent")
    lines = project.run("why", "aten::tanh", "sweep").stdout.splitlines()
    assert lines[:3] == ["aten::tanh is needed by 1 of 4 jobs", "", "plain:"]
    assert "    called in {0-2}" in lines
    assert lines[-3] == "not needed by ported"
    assert lines[-2].startswith("unknown for broken: resolve_ops failed")
    assert lines[-1] == "unknown for absent: it was not started"


def test_jobs_with_one_answer_share_it(project, sweep):
    shutil.rmtree(sweep / "broken")
    shutil.copytree(sweep / "plain", sweep / "broken")
    assert "\nplain, broken:\n" in project.run("why", "aten::tanh", "sweep").stdout


def test_the_latest_run_is_the_default(project):
    assert "there is no finished run" in project.run("why", "mm", code=2).stderr
    project.run("variant=none", "variant.ops=aten.mm.default", "stages=resolve_ops")
    assert project.run("why", "mm").stdout == "aten::mm: a root operator\n  declared in variant.ops\n"


def test_bad_input(project, sweep):
    assert "is not an operator's name" in project.run("why", "a b", "sweep", code=2).stderr
    assert (
        "records no operators: resolve_ops failed" in project.run("why", "mm", "sweep/broken", code=2).stderr
    )
    (sweep / "plain/resolve_ops/ops.json").write_text("{}", encoding="utf-8")
    assert (
        "plain/resolve_ops/ops.json: operators is missing" in project.run("why", "mm", "sweep", code=2).stderr
    )


def test_torch_is_not_imported(project, sweep):
    imports = project.spawn("why", "addmm", "sweep", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert " torchkiln.report\n" in imports
    assert " torch\n" not in imports
