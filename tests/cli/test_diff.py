import json
import shutil

import pytest

from tests.report.support import copy_of_sweep, edit, make_hostile, make_large, read


@pytest.fixture
def sweep(project, tmp_path_factory):
    return copy_of_sweep(tmp_path_factory, project.root / "sweep")


@pytest.fixture
def twin(sweep):
    return shutil.copytree(sweep / "ported", sweep.parent / "twin")


def diff(project, a, b):
    return json.loads(project.run("diff", a, b, "--json").stdout)


def test_every_part_is_compared(project, sweep):
    found = diff(project, "sweep/plain", "sweep/ported")
    assert (found["same"], found["a"]["variant"], found["b"]["folder"]) == (False, "plain", "sweep/ported")
    assert found["config"]["changed"]["variant.model.args.layers"] == {"a": 3, "b": 4}
    assert set(found["inputs"]["added"]) >= {"extra.txt", "other.yaml", "port.py", "port.yaml"}
    operators = found["operators"]
    assert operators["added"]["aten::sigmoid"]["needed_by"]["patch"] == ["port.checked_sigmoid"]
    assert {"aten::tanh", "aten::tanh_backward"} <= set(operators["removed"])
    assert operators["changed"]["aten::mul.Tensor"]["b"] == {
        "selection_flags": ["root", "training", "all overloads"]
    }
    assert "aten::addmm" not in operators["changed"], "one more layer that calls it is no change"
    assert list(found["patches"]["added"]) == ["net.squash replaced by port.checked_sigmoid"]
    kept = found["checkpoint"]["changed"]["list"]
    assert (kept["a"]["bytes_kept"], kept["b"]["bytes_kept"]) == (3 * 4 * 8 * 4, 4 * 4 * 8 * 4)
    (name,) = found["graph_breaks"]["added"]
    assert name.startswith("Data-dependent branching") and name.endswith("if x.sum() > 1e9:")


def test_the_text(project, sweep):
    lines = project.run("diff", "sweep/plain", "sweep/ported").stdout.splitlines()
    for line in (
        "  ~ variant.model.args.layers: 3 -> 4",
        "  + port.yaml",
        "  + aten::argmax: listed in extra.txt:2",
        "  - aten::tanh: called in {0-2}",
        "graph breaks: 1 added",
        "no differences in outcome, versions",
    ):
        assert line in lines
    kept = "  ~ your save list: keeps 384 B -> 512 B (+33.3%); peaks at "
    assert any(line.startswith(kept) for line in lines), "\n".join(lines)


def test_a_cached_run_equals_a_built_one(project, twin):
    edit(twin / "run.json", lambda run: run["stages"]["resolve_ops"].update(status="cached", seconds=0))
    assert diff(project, "sweep/ported", twin)["same"]
    assert "no differences in outcome, config, inputs" in project.run("diff", "sweep/ported", twin).stdout


def test_versions_and_inputs(project, twin):
    edit(twin / "run.json", lambda run: run["versions"].update(torch="3.0"))
    edit(twin / "run.json", lambda run: run["inputs"]["net.py"].update(sha256="0" * 64))
    with open(twin / "inputs/requirements.txt", "a", encoding="utf-8") as stream:
        stream.write("my-kernels==1.2\n")
    found = diff(project, "sweep/ported", twin)
    assert found["versions"]["added"] == {"my-kernels": "1.2"}
    assert found["versions"]["changed"]["torch"]["b"] == "3.0"
    assert list(found["inputs"]["changed"]) == ["net.py"]


def test_config_values_keep_their_types(project, sweep, twin):
    (sweep / "ported/run.yaml").write_text("a: 1\nb: '2'\nc: .nan\nflags: {}\nx.y: 1\n", encoding="utf-8")
    (twin / "run.yaml").write_text(
        "a: true\nb: 2\nc: .nan\nflags: {f: 2020-01-01}\nx: {y: 1}", encoding="utf-8"
    )
    assert diff(project, "sweep/ported", twin)["config"] == {
        "added": {"flags.f": "2020-01-01", "x.y": 1},
        "removed": {'"x.y"': 1},
        "changed": {"a": {"a": 1, "b": True}, "b": {"a": "2", "b": 2}},
        "note": None,
    }


def test_a_break_that_only_moved_is_the_same(project, twin):
    edit(twin / "emit_registry/graph_breaks.json", lambda trace: trace["breaks"][0].update(line=999))
    assert diff(project, "sweep/ported", twin)["same"]


def test_the_order_of_wrappers_counts(project, sweep, twin):
    (patch,) = read(twin / "merge_patches/patches.json")["patches"]
    wrappers = [{**patch, "kind": "wrap", "patch": name} for name in ("log", "time")]
    edit(sweep / "ported/merge_patches/patches.json", lambda data: data.update(patches=wrappers))
    edit(twin / "merge_patches/patches.json", lambda data: data.update(patches=wrappers[::-1]))
    text = project.run("diff", "sweep/ported", twin).stdout
    assert "~ net.squash wrapped by log: wrapper number 1 -> 2" in text


def test_what_a_failed_run_did_not_reach_was_not_removed(project, sweep):
    found = diff(project, "sweep/ported", "sweep/broken")
    assert found["outcome"]["changed"]["resolve_ops"]["b"].startswith("failed: ")
    for part in ("operators", "patches", "checkpoint", "graph_breaks"):
        assert not found[part]["removed"]
        assert found[part]["note"].startswith("not compared: in B, ")
    assert (
        "config: not compared: in A, there is no run.yaml"
        in project.run("diff", "sweep/absent", "sweep/plain").stdout
    )


def test_operators_are_compared_by_the_stages_that_both_have(project, twin):
    shutil.rmtree(twin / "merge_selective")
    operators = diff(project, "sweep/ported", twin)["operators"]
    assert not operators["removed"] and not operators["changed"]
    assert operators["note"] == "compared in part: in B, the files of merge_selective are missing"


def test_long_lists_are_cut_unless_all_is_asked_for(project, twin):
    make_large(twin, operators=200, patches=1)
    assert "more: --all lists them" in project.run("diff", "sweep/ported", twin).stdout
    assert "many::op99:" in project.run("diff", "sweep/ported", twin, "--all").stdout


def test_control_characters_do_not_reach_the_console(project, twin):
    make_hostile(twin)
    edit(twin / "run.json", lambda run: run.update(status="ok", stages={}))
    text = project.run("diff", "sweep/ported", twin).stdout
    assert "\\x1b[2J" in text
    assert "\x1b" not in text and "\u202e" not in text


def test_bad_input(project, twin):
    assert "Name one of its runs: sweep/plain" in project.run("diff", "sweep", twin, code=2).stderr
    assert "there is no run 'nothing'" in project.run("diff", twin, "nothing", code=2).stderr
    edit(twin / "merge_patches/patches.json", lambda data: data.update(patches=3))
    error = project.run("diff", "sweep/ported", twin, code=2).stderr
    assert "twin/merge_patches/patches.json: patches is not a list" in error


def test_torch_is_not_imported(project, sweep):
    imports = project.spawn(
        "diff", "sweep/plain", "sweep/ported", env={"PYTHONPROFILEIMPORTTIME": "1"}
    ).stderr
    assert " torchkiln.report\n" in imports
    assert " torch\n" not in imports
