import pytest

from tests.stages.merge_patches.support import (
    CORE,
    FIXES,
    MODEL,
    bake,
    document,
    replace,
    wrap,
    write_project,
)
from torchkiln import patches as library

HARMLESS = [replace("act", "same_act"), wrap("shift", "passing"), wrap("unused", "passing")]
MATCH = "merge_patches.match_unpatched=true"


def checks(done):
    return document(done)["verification"]


def test_a_verified_model_with_a_patch_that_it_never_reaches(project):
    write_project(project, HARMLESS)
    done = bake(project, MATCH)
    assert [(each["against"], each["status"], each["compared"]) for each in checks(done)] == [
        ("monkey-patched", "equal", ["outputs", "gradients", "operators"]),
        ("unpatched", "equal", ["outputs", "gradients"]),
    ]
    assert [each["reached"] for each in document(done)["patches"]] == [True, True, False]
    assert "never reached by the model:\n      port.fixes.passing on lib.core.unused\n" in done.text
    assert bake(project, MATCH).statuses == {"merge_patches": "cached"}


def test_the_patch_that_breaks_the_match_is_named(project):
    write_project(project, [*HARMLESS, replace("scale", "other_gradient")])
    done = bake(project, MATCH, "merge_patches.verify=false", code=1)
    assert "the gradient of linear.weight (training) differs by up to" in done.text
    assert "caused by port.fixes.other_gradient on lib.core.scale (patches.yaml:5)" in done.text
    assert checks(done)[0]["culprits"] == [{"target": "lib.core.scale", "patch": "port.fixes.other_gradient"}]


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["unpatched_gradients=false", "unpatched_atol=100", "rtol=1"])
def test_the_match_can_be_loosened(project, setting):
    write_project(project, [replace("scale", "other_gradient")])
    assert checks(bake(project, MATCH, f"merge_patches.{setting}"))[1]["status"] == "equal"


@pytest.mark.slow
def test_patches_that_only_matter_together(project):
    fixes = FIXES + "\n    def nudge(fn):\n        return lambda x: fn(x) + 0.6\n"
    patches = [wrap("shift", "nudge"), *HARMLESS, wrap("scale", "nudge")]
    write_project(project, patches, fixes=fixes)
    done = bake(project, MATCH, "merge_patches.unpatched_atol=1", code=1)
    assert "caused by 2 patches together" in done.text
    assert [each["target"] for each in checks(done)[1]["culprits"]] == ["lib.core.shift", "lib.core.scale"]


def using(statement, expression):
    """A library whose model gets at `act` through `expression`, beside an alias that it never uses."""
    return CORE.replace("scale(act(", f"scale({expression}(") + f"\n    idle = act\n    {statement}\n"


@pytest.mark.slow
def test_a_table_that_a_late_patch_misses_is_named(project):
    write_project(project, [replace("act", "other_act")], core=using("ACTS = {'relu': act}", "ACTS['relu']"))
    done = bake(project, code=1)
    cause = "misses the table entry lib.core.ACTS['relu'], which still holds the original lib.core.act"
    assert cause in done.text
    assert "only the baked model calls: aten::tanh" in done.text
    assert "caused by port.fixes.other_act on lib.core.act" in done.text
    assert "idle" not in done.text
    assert document(done)["patches"][0]["reached"] is True


@pytest.mark.slow
@pytest.mark.parametrize(
    ("statement", "expression", "cause"),
    [
        ("relu = act", "relu", "the alias lib.core.relu"),
        ("def run(x, f=act): return f(x)", "run", "the default argument lib.core.run(f=)"),
        ("STEPS = [(1, act)]", "STEPS[0][1]", "the table entry lib.core.STEPS[0][1]"),
        ("class H: f = staticmethod(act)", "H().f", "the class attribute lib.core.H.f"),
        ("ONE = act(torch.ones(1))", "ONE.mul", "the original lib.core.act was used at import"),
    ],
)
def test_baking_first_makes_a_missed_reference_a_warning(project, statement, expression, cause):
    write_project(project, [replace("act", "other_act")], core=using(statement, expression))
    done = bake(project, stages="[merge_patches,resolve_ops]")
    (check,) = checks(done)
    assert check["status"] == "accepted"
    assert len(check["causes"]) == 1
    assert cause in check["causes"][0]
    assert cause in done.stderr


@pytest.mark.slow
def test_an_existing_subclass_is_named(project):
    core = CORE + "\n    class Child(Block):\n        pass\n"
    write_project(project, [replace("Block", "OtherBlock")], core=core, model=MODEL.replace("Block", "Child"))
    done = bake(project, stages="[resolve_ops,merge_patches]", code=1)
    assert "misses the subclass lib.core.Child, which still extends the original lib.core.Block" in done.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (b"x + x + 1", "output (inference) differs by up to 1"),
        (b"x.detach() + x", "the gradient of linear.weight"),
        (b"x.mul(2)", "only the baked model calls: aten::mul"),
        (b"x + y", "the baked model fails: NameError"),
    ],
)
def test_a_fault_in_baking_is_caught_and_traced_to_its_patch(project, monkeypatch, wrong, message):
    def faulty(plan, sound=library.bake):
        baked = sound(plan)
        baked.files = [type(f)(f.path, f.root, f.old, f.new.replace(b"x + x", wrong)) for f in baked.files]
        return baked

    monkeypatch.setattr(library, "bake", faulty, raising=False)
    write_project(
        project, [replace("act", "same_act"), replace("scale", "same_scale")], core=using("", "act")
    )
    done = bake(project, stages="[merge_patches,resolve_ops]", code=1)
    assert message in done.text
    assert "caused by port.fixes.same_scale on lib.core.scale" in done.text
    assert "late monkey patch" not in done.text


def test_a_model_that_is_not_deterministic(project):
    model = MODEL.replace("return core", "torch.seed()\n        return core")
    write_project(project, HARMLESS, model=model)
    done = bake(project, code=1)
    assert "the model is not deterministic" in done.text
    assert (checks(done)[0]["status"], checks(done)[0]["culprits"]) == ("unstable", [])


@pytest.mark.slow
def test_a_model_that_raises_shows_its_traceback(project):
    write_project(project, HARMLESS, model=MODEL.replace("torch.randn(3, 4)", "1 / 0"))
    done = bake(project, code=1)
    assert 'model.py", line 5, in build' in done.text
    assert "ZeroDivisionError" in done.text


@pytest.mark.slow
def test_fake_tensors_compare_what_they_can(project):
    write_project(project, HARMLESS)
    done = bake(project, "variant.model.fake=true")
    assert checks(done)[0]["compared"] == ["shapes of outputs", "shapes of gradients", "operators"]
    assert "hold no values" in done.text


@pytest.mark.slow
def test_routed_patches_are_verified_under_the_run_time_flags(project):
    # Baked source imports this module at first use, and with it runs an operator in the midst of a pass.
    fixes = FIXES + "\n    TABLE = torch.arange(3).cumsum(0)\n"
    fixes += "\n    def flags():\n        return __import__('argparse').Namespace(a=True, b=False)\n"
    patches = [
        replace("act", "other_act", when="flags.a and flags.given"),
        replace("Block", "OtherBlock", when="flags.b"),
    ]
    write_project(project, patches, fixes=fixes, flags={"given": True}, flags_from="port.fixes.flags")
    records = document(bake(project))["patches"]
    assert [(each["status"], each["reached"]) for each in records] == [("routed", True), ("routed", False)]


ADAPTOR = """
    from lib import core
    from . import fixes

    class Manager:
        def register_patch(self, target, patch):
            name = target.rpartition(".")[2]
            setattr(core, name, patch(getattr(core, name)) if patch is fixes.nudge else patch)

    aspm = Manager()
    aspm.register_patch("lib.core.shift", fixes.nudge)
    aspm.register_patch("lib.core.act", fixes.other_act)
"""


@pytest.mark.slow
def test_an_adaptor_neither_doubles_a_patch_nor_switches_one_on(project):
    fixes = FIXES + "\n    def nudge(fn):\n        return lambda x: fn(x) + 1\n"
    patches = [wrap("shift", "nudge"), replace("act", "other_act", when="flags.on")]
    write_project(project, patches, fixes=fixes, flags={"on": False})
    project.write({"port/__init__.py": ADAPTOR})
    done = bake(project, stages="[resolve_ops,merge_patches]")
    assert checks(done)[0]["status"] == "equal"
    assert "aten::tanh" not in (done.folder / "resolve_ops/ops.json").read_text("utf-8")


@pytest.mark.slow
def test_the_patch_that_makes_the_model_raise_is_named(project):
    fixes = FIXES + "\n    def refusing(x):\n        raise RuntimeError('no kernel')\n"
    write_project(project, [*HARMLESS, replace("scale", "refusing")], fixes=fixes)
    done = bake(project, MATCH, code=1)
    assert "caused by port.fixes.refusing on lib.core.scale (patches.yaml:5)" in done.text
