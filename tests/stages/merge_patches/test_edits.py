"""`edit` patches: what is written, and that the model agrees with the edit made on Python's own tree."""

import ast
import json
import sys
import textwrap

import pytest
import yaml

LIB = '''
    import torch
    from torch import nn

    FLAGS = {"fast": False}

    def flags():
        return FLAGS

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.linear = nn.Linear(4, 4)

        @torch.enable_grad()
        def forward(self, x, scale=2):
            """Leave   this."""
            y = self.linear( x )  # odd spacing stays
            if y.dim() == 2 and scale and y.numel():
                y = y.clamp(min=-1,
                            max=1)  # so does this
            elif scale: y = y * 3
            z = y.tanh() * scale
            return z + y.tanh().sum()

    def build():
        return Net(), (torch.ones(2, 4),)
'''
TARGET = "lib.Net.forward"


def bake(project, *records, code=0, lib=LIB, more=(), model=True, **variant):
    variant |= {"patches": ["patches.yaml"]} | ({"model": {"factory": "lib.build"}} if model else {})
    manifest = yaml.safe_dump({"patches": [{"target": TARGET, **record} for record in records]})
    project.write({"lib.py": lib, "patches.yaml": manifest, "conf/variant/default.yaml": json.dumps(variant)})
    return project.run("stages=merge_patches", *more, code=code)


def edit(old, new, **more):
    return {"edit": [{"old": old, "new": new}], **more}


def baked(run):
    return (run.folder / "merge_patches/overlay/lib.py").read_text()


@pytest.mark.parametrize(
    ("old", "new", "was", "becomes"),
    [
        ("self.linear(x)", "self.linear(-x)", "self.linear( x )", "self.linear(-x)"),
        ("y.clamp(min=-1, max=1)", "y.relu()", "y.clamp(min=-1,\n                        max=1)", "y.relu()"),
        ("y.tanh().sum()", "y.sum() - 1", "z + y.tanh().sum()", "z + (y.sum() - 1)"),
        ("z = y.tanh()*scale", "y = -y\nz = y", "z = y.tanh() * scale", "y = -y\n        z = y"),
        ("def(scale = 2)", "def(shift=1, scale=3)", "x, scale=2", "x, shift=1, scale=3"),
        ("y = y * 3", "y = y * 4", "y * 3", "y * 4"),
    ],
)
def test_only_the_matched_code_changes_and_the_model_agrees(project, old, new, was, becomes):
    run = bake(project, edit(old, new))
    assert baked(run) == (project.root / "lib.py").read_text().replace(was, becomes)
    assert "1 edited in place); matches the monkey-patched model" in run.text
    (entry,) = run.json("merge_patches/patches.json")["patches"]
    assert (entry["kind"], entry["reached"]) == ("edit", True)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (
            edit("y.tanh()", "y"),
            "patches.yaml:2: lib.Net.forward: `y.tanh()` occurs 2 times in it, on lines ",
        ),
        (edit("y.clamp(min=-2, max=1)", "y"), ": `y.clamp(min=-1, max=1)`."),
        (edit("y.dim() == 2 and scale", "True"), "does not occur in its body"),
        (edit("torch.enable_grad()", "torch.no_grad()"), "It is in a decorator"),
        (edit("y = y * 3", "y = -y\ny = y + 1"), "shares its line with other code"),
        (edit("y.numel()", "nowhere(y)"), "undefined name nowhere"),
        (edit("y.numel()", "nn.ones(1)", imports=["os.path", "json.nn"]), "its import json.nn was not found"),
        (
            {"edit": [{"old": "y.tanh().sum()", "new": "0"}, {"old": "z + y.tanh().sum()", "new": "z"}]},
            "overlap",
        ),
    ],
)
def test_an_edit_that_does_not_fit_is_named(project, record, message):
    assert message in bake(project, record, code=1, model=False).text


def test_an_edit_that_is_no_python_is_bad_input(project):
    assert (
        "new: is neither an expression nor whole statements" in bake(project, edit("x", "x +"), code=2).text
    )


def test_imports_conditions_and_wrappers_go_with_it(project):
    port = """
        import lib

        def soft(x):
            return x.sigmoid()

        def doubled(original):
            return lambda *args: 2 * original(*args)
    """
    script = """
        import lib, torch

        net, (x,) = lib.build()
        y = net.linear(x).clamp(-1, 1)
        for lib.FLAGS["fast"], act in ((False, torch.tanh), (True, torch.sigmoid)):
            assert torch.allclose(net(x), 2 * (act(y) * 2 + y.tanh().sum() * 3.141592653589793))
    """
    project.write({"port.py": port, "script.py": script})
    run = bake(
        project,
        {"wrap": "port.doubled"},
        edit("y.tanh() * scale", "soft(y) * scale", imports=["port.soft"], when="flags.fast"),
        edit("y.tanh().sum()", "y.tanh().sum() * math.pi", imports=["math"]),
        edit("gone", "away", when="flags.old"),
        flags={"old": False},
        flags_from="lib.flags",
    )
    statuses = [entry["status"] for entry in run.json("merge_patches/patches.json")["patches"]]
    assert statuses == ["bound", "routed", "inlined", "inactive"]
    project.spawn("exec", run.folder, "--", sys.executable, "script.py")


def test_the_edit_that_changes_a_result_is_found_by_bisection(project):
    records = edit("y.numel()", "y.numel() > 0"), edit("y.tanh().sum()", "y.sum()")
    run = bake(project, *records, more=["merge_patches.match_unpatched=true"], code=1)
    assert "caused by the edit of Net.forward on lib.Net.forward (patches.yaml:6)" in run.text
    assert "patches.yaml:2" not in run.text


def test_after_an_upgrade_an_edit_that_matches_needs_no_work(project):
    record = edit("y.tanh().sum()", "y.sum()")
    bake(project, record, model=False)
    project.run("lock")
    locked = ["merge_patches.on_drift=fail"]
    run = bake(project, record, lib=LIB.replace("max=1", "max=2"), more=locked, model=False)
    assert "the edits of 1 changed target still match" in run.text
    text = bake(project, record, lib=LIB.replace(".sum()", ".sum(0)"), more=locked, model=False, code=1).text
    assert "The nearest code is on line" in text and "`y.tanh().sum(0)`" in text


COPY = """
    import torch

    def soft(x):
        return x.sigmoid()

    @torch.enable_grad()
    def forward(self, x, scale=2):
        y = self.linear(x)
        if y.dim() == 2 and scale and y.numel():
            y = y.clamp(min=-1, max=1)
        elif scale:
            y = y * 3
        z = y.tanh() * scale
        y = y + 1
        return z + soft(y).sum()
"""


def test_an_edited_copy_is_offered_as_edits_that_give_its_tree(project):
    project.write({"port.py": COPY})
    run = bake(project, {"replace": "port.forward"}, model=False)
    assert "an edited copy of its original: port.forward (patches.yaml:2)" in run.text
    (record,) = yaml.safe_load((run.folder / "merge_patches/suggested_edits.yaml").read_text())["patches"]
    assert record["imports"] == ["port.soft"]
    assert not any("linear" in one["old"] or "clamp" in one["old"] for one in record["edit"])
    _, imported, *body = ast.parse(baked(bake(project, record))).body[-2].body[-1].body
    assert ast.unparse(imported) == "from port import soft"
    assert ast.unparse(body) == ast.unparse(ast.parse(textwrap.dedent(COPY)).body[-1].body)


def test_a_copy_whose_names_mean_something_else_is_not_offered(project):
    project.write({"port.py": COPY.replace("soft", "flags")})
    run = bake(project, {"replace": "port.forward"}, model=False)
    assert "cannot be put as an edit: `flags` means something else in lib" in run.text


@pytest.mark.parametrize(
    ("old", "new", "conflicts"), [("self.linear( x )", "self.linear(-x)", 0), (".sum()", ".mean()", 1)]
)
def test_a_copy_is_merged_with_upstreams_change(project, old, new, conflicts):
    project.write({"port.py": COPY})
    bake(project, {"replace": "port.forward"}, model=False)
    project.run("lock")
    run = bake(project, {"replace": "port.forward"}, lib=LIB.replace(old, new), model=False)
    (entry,) = run.json("merge_patches/patches.json")["merges"]
    text = (run.folder / "merge_patches" / entry["file"]).read_text()
    assert new in text and "soft(y).sum()" in text
    assert bool(entry["conflicts"]) == ("<<<<<<< the patch" in text) == bool(conflicts)
    assert f"1 copy: {1 - conflicts} clean" in (run.folder / "report.html").read_text()
    assert not (run.folder / "merge_patches/suggested_edits.yaml").exists()
    assert (project.root / "port.py").read_text() == textwrap.dedent(COPY).lstrip("\n")


def test_one_kind_of_warning_does_not_fill_the_screen(project):
    lib = "".join(f"def f{number}(): return {number}\n" for number in range(30))
    records = [{"target": f"lib.f{number}", "replace": "port.g"} for number in range(30)]
    project.write({"port.py": "def g(): return 0"})
    bake(project, *records, lib=lib, model=False)
    project.run("lock")
    text = bake(project, *records, lib=lib.replace("return ", "return -"), model=False).text
    assert "more of this kind are in report.html" in text
    assert "30 targets not as locked. Review the patches" in text
    assert text.count("\n") < 30


@pytest.mark.slow
def test_the_shipped_edits_leave_generate_one_break_and_the_same_tokens(project):
    def breaks(variant, *more):
        options = (
            "stages=[merge_patches,emit_registry]",
            "emit_registry.scan=[]",
            "emit_registry.classify=false",
        )
        run = project.spawn(f"variant={variant}", *options, *more)
        return run, [found["source"] for found in run.json("emit_registry/graph_breaks.json")["breaks"]]

    _, before = breaks("gpt2_generate")
    run, after = breaks("gpt2_generate_edited", "merge_patches.match_unpatched=true")
    assert len(before) >= 5
    assert after == ["return bool(unfinished_sequences.max() == 0)"]
    script = """
        import torch
        from torchkiln_models.hf_generate import build

        model, (inputs,) = build(config="gpt2", size="tiny")
        assert torch.equal(torch.compile(model.eval(), backend="eager")(*inputs), model(*inputs))
    """
    project.write({"script.py": script})
    project.spawn("exec", run.folder, "--", sys.executable, "script.py")
