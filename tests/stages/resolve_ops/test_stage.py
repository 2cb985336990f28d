import re
import runpy

import pytest
import torch

MODEL = """
    import torch
    from torch import nn

    @torch.library.custom_op("own::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    def scale(x):
        return x.exp()

    def squash(x):
        return x.atan()

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.up, self.down = nn.Linear(8, 32), nn.Linear(32, 8)

        def mix(self, x):
            return x.cos()

        def forward(self, x):
            return scale(self.mix(self.down(squash(self.up(x)))))

    def build():
        return nn.Sequential(Block(), Block()), (torch.randn(4, 8),)
"""
PATCHES = {
    "port.py": """
        def helper(x):
            return x.erf()

        def mix(self, x):
            return x.sinh()

        def scale(x):
            return helper(x)

        def clamped(original):
            def wrapper(*args):
                return original(*args).clamp(-1, 1)
            return wrapper
    """,
    "patches.yaml": """
        patches:
          - {target: net.Block.mix, replace: port.mix}
          - {target: net.scale, replace: port.scale, when: flags.fast}
          - {target: net.squash, wrap: port.clamped}
          - {target: net.Block.mix, wrap: port.clamped}
    """,
    "options.py": "import types\ndef get():\n    return types.SimpleNamespace(fast=True)\n",
}


@pytest.fixture
def run(project):
    def build(variant, *overrides, model=True, code=0):
        header = "model: {factory: net.build, modes: [inference, training]}\n" if model else ""
        project.write({"net.py": MODEL, "conf/variant/mine.yaml": header + variant})
        stages = [] if any(each.startswith("stages=") for each in overrides) else ["stages=resolve_ops"]
        return project.run("variant=mine", *stages, *overrides, code=code)

    return build


def operators(done):
    return {each["name"]: each for each in done.json("resolve_ops/ops.json")["operators"]}


def origins(use, kind):
    return [each["name"] for each in use["origins"] if each["kind"] == kind]


def test_declared_and_traced_operators_with_their_origins(project, run):
    project.write({"lists/extra.txt": "# mine\naten::addmm\n"})
    done = run("ops: [aten.topk.default, lists/*.txt, own.twice, gone.op]\noptional_ops: gone.*")
    found = operators(done)
    assert (origins(found["aten::topk"], "config"), found["aten::topk"]["modes"]) == (["variant.ops"], [])
    assert origins(found["aten::addmm"], "file") == ["lists/extra.txt:2"]
    assert origins(found["aten::addmm"], "module") == ["0.up", "0.down", "1.up", "1.down"]
    assert (found["aten::addmm"]["count"], found["aten::addmm"]["dtypes"]) == (8, ["float32"])
    assert found["aten::addmm"]["root"] and not found["aten::as_strided"]["root"]
    assert found["own::twice"]["schema"] == "own::twice(Tensor x) -> Tensor"
    assert done.json("resolve_ops/ops.json")["absent"] == [{"name": "gone.op", "origin": "variant.ops"}]
    assert "gone.op" in done.stdout


def test_imports_load_custom_operators_without_a_model(run):
    assert list(operators(run("imports: net\nops: own.*", model=False))) == ["own::twice"]
    assert "`imports`" in run("ops: own.*", model=False, code=2).text


def test_all_bad_names_are_reported_at_once(run):
    done = run("ops: [aten.rleu, aten.add.default]\nsave_ops: [xformers.fwd]", code=2)
    for part in ("'aten.relu'", "'aten.add.Tensor'", "variant.save_ops: no operator 'xformers.fwd'"):
        assert part in done.text
    assert "Traceback" not in done.text


@pytest.mark.slow
@pytest.mark.parametrize("stages", ["resolve_ops", "[merge_patches,resolve_ops]"])
@pytest.mark.parametrize("flags", ["flags: {fast: true}", "flags_from: options.get"])
def test_operators_are_traced_to_the_patch_that_calls_them(project, run, stages, flags):
    project.write(PATCHES)
    found = operators(run(f"patches: patches.yaml\n{flags}", f"stages={stages}"))
    expected = {
        "aten::sinh": ["port.mix"],
        "aten::cosh": ["port.mix"],
        "aten::erf": ["port.scale"],
        "aten::clamp": ["port.clamped"],
        "aten::atan": [],
        "aten::linear": [],
    }
    assert {name: origins(found[name], "patch") for name in expected} == expected
    assert "aten::cos" not in found


def test_the_save_list_is_written_measured_and_checked(run):
    done = run("save_ops: [aten.addmm.default, aten.linear]", "resolve_ops.checkpoint.budget=10%")
    policy = runpy.run_path(str(done.folder / "resolve_ops/checkpoint_policy.py"))
    assert torch.ops.aten.addmm.default in policy["SAVE_OPS"]
    record = done.json("resolve_ops/ops.json")["checkpoint"]
    kept = {name: plan["bytes_kept"] for name, plan in record["plans"].items()}
    assert kept["none"] > kept["list"] > kept["full"] == kept["proposal"] == 0
    assert record["blocks"] == ["0", "1"]
    assert [(each["entry"], each["instead"][0]) for each in record["dead"]] == [
        ("aten.linear", "aten::addmm")
    ]
    assert "never sees 'aten.linear'" in done.text


def test_the_summary_says_what_was_found_in_plain_words(run):
    done = run("save_ops: [aten.addmm.default, aten.linear]", "resolve_ops.checkpoint.budget=1")
    found = operators(done).values()
    direct = sum(use["root"] for use in found)
    # Each of two blocks has two products of 2 * 4 * 8 * 32 FLOPs, whose outputs hold 4 * (32 + 8) floats.
    summary = done.json("run.json")["stages"]["resolve_ops"]["summary"]
    assert re.sub(r"peaks at \S+ kB of \S+ kB, ", "", summary).split("; ") == [
        f"{len(found)} operators, {direct} used directly",
        "checkpointing with save_ops keeps 1.3 kB of 2.3 kB of activations and recomputes 0 of 8.19 kFLOP",
        "1 name in save_ops with no effect",
        "to checkpoint within 1 B, save [], which keeps 0 B of 2.3 kB of activations "
        "and recomputes 8.19 of 8.19 kFLOP",
    ]


def test_a_dead_entry_can_fail_the_build(run):
    done = run("save_ops: aten.mm", "resolve_ops.checkpoint.fail_on_dead=true", code=1)
    assert "It sees aten.addmm.default" in done.text


def test_a_budget_needs_a_model(run):
    assert "has no model" in run("{}", "resolve_ops.checkpoint.budget=1GB", model=False, code=1).text


def test_a_fake_trace_says_so(run):
    done = run("", "variant.model.fake=true")
    assert "can differ from a real run's" in done.text
    assert done.json("resolve_ops/ops.json")["model"]["fake"] is True


@pytest.mark.slow
def test_a_measured_section_stores_its_nulls_and_an_unmeasured_one_has_no_figures(run):
    section = run("save_ops: aten.addmm", "variant.model.fake=true").json("resolve_ops/ops.json")[
        "checkpoint"
    ]
    figures = ["blocks", "example", "step_flops", "budget", "plans", "frontier", "seen", "dead"]
    assert list(section) == ["save_ops", "measured", *figures]
    assert list(section["plans"]["list"]) == [
        "operators",
        "bytes_kept",
        "flops_recomputed",
        "gradients_equal",
        *("peak_bytes", "peak_split", "peak_at", "memory", "without_formula", "updated_twice"),
    ]
    assert (section["budget"], section["plans"]["list"]["gradients_equal"]) == (None, None)
    section = run("save_ops: aten.addmm", model=False).json("resolve_ops/ops.json")["checkpoint"]
    assert list(section) == ["save_ops", "measured", "reason"]


def test_nothing_to_do(project):
    assert "nothing to do" in project.run("variant=none", "stages=resolve_ops").stdout
