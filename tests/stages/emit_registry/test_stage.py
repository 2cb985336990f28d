"""The stage with no model: the registry, its gate, and operators by name."""

import json

import pytest

from tests.registry.support import call, version

ALONE = ("variant=none", "stages=emit_registry")
OWN = (*ALONE, "emit_registry.scan=backend")


def test_a_back_ends_own_registry_and_its_gate(project):
    project.write({"backend/a.py": call("b") + call("a")})
    first = project.run(*OWN, "emit_registry.baseline=null")
    assert "2 registry entries (2 new)" in first.text
    assert first.json("emit_registry/graph_breaks.json")["modes"] == []
    assert (first.folder / "emit_registry/missing_ops.txt").read_bytes() == b""
    project.write({"gb.json": (first.folder / "emit_registry/graph_break_registry.json").read_bytes()})
    check = (*OWN, "emit_registry.baseline=gb.json", "emit_registry.check=true")
    assert "up to date" in project.run(*check).text

    project.write({"backend/more.py": call("c", "other")})
    stale = project.run(*check, code=1)
    assert "backend/more.py:1: 'c' is new, and takes GB0002" in stale.text
    assert list(stale.json("emit_registry/graph_break_registry.json")) == ["GB0000", "GB0001", "GB0002"]
    assert len(json.loads((project.root / "gb.json").read_bytes())) == 2


@pytest.mark.parametrize(
    ("source", "message"),
    [(call("a") + call("a", "other"), "has different texts at"), (call("a")[:-3], "a.py:1: does not parse")],
)
def test_a_fault_in_the_source_warns_and_fails_the_gate(project, source, message):
    project.write({"backend/a.py": source})
    first = project.run(*OWN, "emit_registry.baseline=null")
    assert message in first.text
    baseline = first.folder / "emit_registry/graph_break_registry.json"
    assert (
        message
        in project.run(*OWN, f"emit_registry.baseline={baseline}", "emit_registry.check=true", code=1).text
    )


def test_a_back_end_extends_torchs_registry_without_orphaning_it(project):
    project.write({"backend/a.py": call("mine")})
    changes = project.run(*OWN).json("emit_registry/registry_changes.json")
    assert (changes["unchanged"], changes["orphaned"]) == (517, [])
    assert [(each["id"], each["type"]) for each in changes["new"]] == [("GB9899", "mine")]


def test_a_back_ends_own_entry_may_share_a_type_with_torch(project):
    shared = {
        "GB0001": [version("Data-dependent branching")],
        "GB0002": [version("Dynamic shape operator", "x")],
    }
    project.write({"backend/a.py": call("renamed"), "gb.json": json.dumps(shared)})
    done = project.run(*OWN, "emit_registry.baseline=gb.json")
    assert "2 registry entries (1 renamed, 1 orphaned)" in done.text


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("emit_registry.scan=bakend", "Did you mean 'backend'?"),
        ("emit_registry.baseline=absent.json", "'absent.json' is no file"),
        ("emit_registry.hint_module=absent", "emit_registry.hint_module: 'absent' is no file"),
        ("emit_registry.max_breaks=-1", "-1 is negative"),
        ("emit_registry.strict=true", "needs emit_registry.compile=true"),
    ],
)
def test_mistakes_in_the_settings(project, override, message):
    project.write({"backend/a.py": call("a")})
    scan = () if override.startswith("emit_registry.scan") else ("emit_registry.scan=backend",)
    assert message in project.run(*ALONE, *scan, override, code=2).text


def test_declared_operators_are_judged_by_name_and_the_missing_list_reads_back(project):
    names = [
        "aten.poisson.default",
        "aten.add.Tensor",
        "aten.linear.default",
        "aten.histc.default",
        "aten.gelu_.default",
    ]
    project.write({"backend/a.py": call("a"), "conf/variant/v.yaml": f"ops: {names}"})
    command = ("stages=[resolve_ops,merge_selective,emit_registry]", "emit_registry.scan=backend")
    done = project.run("variant=v", *command, "emit_registry.max_missing_ops=0", code=1)
    assert "1 missing operator, above emit_registry.max_missing_ops=0: aten.poisson.default" in done.text
    operators = {each["name"]: each for each in done.json("emit_registry/op_registry.json")["operators"]}
    assert {name: each["inductor"]["status"] for name, each in operators.items()} == {
        "aten::add.Tensor": "lowered",
        "aten::gelu_": "decomposed",
        "aten::histc": "fallback",
        "aten::linear": "decomposed",
        "aten::poisson": "missing_without_decomposition",
    }
    poisson = operators["aten::poisson"]
    assert poisson["schema"].startswith("aten::poisson(Tensor self")
    assert (poisson["origins"][0]["kind"], poisson["selection"]["is_root_operator"]) == ("config", True)

    missing = (done.folder / "emit_registry/missing_ops.txt").read_bytes()
    project.write({"missing_ops.txt": missing, "conf/variant/again.yaml": "ops: [missing_ops.txt]"})
    again = project.run("variant=again", "stages=emit_registry", "emit_registry.scan=backend")
    assert again.json("emit_registry/op_registry.json")["missing"] == ["aten.poisson.default"]
