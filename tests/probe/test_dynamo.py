"""Graph breaks and recompiles, in terms that hold on every torch that is supported."""

import importlib
import textwrap
import traceback
from pathlib import Path

import pytest
import torch
from torch.utils._traceback import format_frame

from torchkiln.probe.compiler.recompiles import guarded_lines

NET = """\
import torch
from torch import nn

class Layer(nn.Module):
    def __init__(self, key):
        super().__init__()
        self.key = key

    def forward(self, x, table):
        return x + table[self.key]

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls, self.tally = 0, ""
        self.layers = nn.ModuleList(Layer(f"k{{number}}") for number in range(12))
        {setup}

    def forward(self, x):
{body}

def build():
    return Net(), {inputs}
"""
FIRST_LINE = 20
GUARDS_HAVE_LINES = torch.__version__ >= "2.8"
# In text, since some releases make a counting number dynamic.
COUNTER = "self.tally += '|'\nreturn x * len(self.tally)"
THROUGH_THE_LAYERS = """
    table = {layer.key: x for layer in self.layers}
    for layer in self.layers:
        x = layer(x, table)
    return x
"""


def survey(project, body, *overrides, setup="pass", inputs="(torch.rand(4),)", code=0):
    body = textwrap.indent(textwrap.dedent(body).strip(), " " * 8)
    source = NET.format(body=body, setup=setup, inputs=inputs)
    project.write({"net.py": source, "conf/variant/default.yaml": "model: {factory: net.build}"})
    return project.run("stages=emit_registry", "emit_registry.scan=", *overrides, code=code)


def found(done, key):
    return done.json("emit_registry/graph_breaks.json")[key]


def test_breaks_at_a_call_at_a_branch_in_a_loop_and_where_dynamo_cannot_resume(project):
    body = """
        def step(x):
            if x.sum() > 0:
                return x + 1
            return x

        def loop(x):
            for _ in range(2):
                x = step(x * 2)
            return x

        def spread(x):
            y = x.sin()
            try:
                print(y)
            finally:
                y = y + 1
            return y

        print(self)
        return spread(loop(x))
    """
    done = survey(project, body)
    breaks = {entry["source"]: entry for entry in found(done, "breaks")}
    assert list(breaks) == ["print(self)", "if x.sum() > 0:", "print(y)"]
    assert found(done, "complete") and len(found(done, "breaks")) == 3
    branch = breaks["if x.sum() > 0:"]
    assert (branch["type"], branch["line"]) == ("Data-dependent branching", FIRST_LINE + 1)
    assert any("torch.cond" in hint for hint in branch["hints"])
    skipped = {source: [frame["function"] for frame in entry["skipped"]] for source, entry in breaks.items()}
    assert skipped == {"print(self)": [], "if x.sum() > 0:": ["loop"], "print(y)": ["spread"]}
    has_registry = torch.__version__ >= "2.8"
    assert branch["id"] == ("GB0170" if has_registry else None)


def test_a_counter_recompiles_until_the_limit_and_no_gate_passes_it(project):
    body = COUNTER
    done = survey(project, body, "emit_registry.max_breaks=0", "emit_registry.max_recompiles=50", code=1)
    (recompile,) = found(done, "recompiles")
    assert (recompile["guard"], recompile["hits_limit"]) == ("self.tally == ''", True)
    assert (recompile["file"], recompile["count"]) == ("net.py", 8)
    assert recompile["line"] == (FIRST_LINE if GUARDS_HAVE_LINES else FIRST_LINE - 1)
    assert "Dynamo recompile limit exceeded" in done.text
    assert "only Dynamo's limit keeps the model within emit_registry.max_recompiles=50" in done.text
    assert "self.tally == " in (done.folder / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    "folder", ["/elsewhere", "/else where", str(Path(torch.__file__).parents[1] / "lib")]
)
def test_a_guards_line_is_found_wherever_the_model_lies_from_torch(folder):
    file = f"{folder}/net.py"
    comment = format_frame(traceback.FrameSummary(file, 7, "forward", line="x = y  # why"), line=True)
    assert guarded_lines(f"self.key == 1  # {comment}", compile("", file, "exec")) == [(file, 7, "forward")]


def test_a_limit_too_far_to_reach_does_not_pass_either(project):
    overrides = ["emit_registry.dynamo.recompile_limit=200", "emit_registry.classify=false"]
    done = survey(project, COUNTER, *overrides, "emit_registry.max_breaks=0", code=1)
    assert "still being recompiled after 19 steps" in done.text


def test_the_count_is_that_of_a_real_compile_and_diff_shows_it(project, monkeypatch):
    body = "self.calls = min(self.calls + 1, 2)\nreturn x * self.calls"
    inputs = "[(torch.rand(4),), (torch.rand(5),), (torch.rand(6).double(),)]"
    before = survey(project, "return x + 1", "emit_registry.max_recompiles=0")
    after = survey(project, body, inputs=inputs)

    monkeypatch.syspath_prepend(project.root)
    module, examples = importlib.import_module("net").build()
    graphs = []
    torch.compiler.reset()
    compiled = torch.compile(module.eval(), backend=lambda graph, _: graphs.append(graph) or graph.forward)
    with torch.no_grad():
        for example in examples * 20:
            compiled(*example)
    recompiles = len(graphs) - 1
    assert sum(entry["count"] for entry in found(after, "recompiles")) == recompiles > 2

    gate = "emit_registry.max_recompiles"
    survey(project, body, f"{gate}={recompiles}", inputs=inputs)
    failed = survey(project, body, f"{gate}={recompiles - 1}", inputs=inputs, code=1)
    assert f"{recompiles} recompiles, above {gate}" in failed.text
    printed = project.run("diff", before.folder, after.folder, code=None).stdout
    assert "recompiles: " in printed and "expected Float, actual Double in forward of net.py" in printed


def test_the_models_own_regions_are_run_as_it_compiles_them(project):
    assert found(survey(project, THROUGH_THE_LAYERS), "recompiles") == []
    setup = "for layer in self.layers: layer.compile()"
    done = survey(project, THROUGH_THE_LAYERS, "emit_registry.max_breaks=0", setup=setup, code=1)
    (recompile,) = found(done, "recompiles")
    assert recompile["guard"] == "self.key == 'k0'"
    assert recompile["source"] == "return x + table[self.key]" or not GUARDS_HAVE_LINES


def test_a_model_that_runs_only_once_is_named_and_fails_no_other_gate(project):
    body = "return x + self.queue.pop()"
    options = {"setup": "self.queue = [1]"}
    assert "the model fails when run again" in survey(project, body, **options).text
    assert (
        "cannot be confirmed"
        in survey(project, body, "emit_registry.max_recompiles=9", **options, code=1).text
    )


@pytest.mark.parametrize("names", ["[builtins.print]", "builtins.print", "[print]"])
def test_an_option_takes_functions_by_name(project, names):
    option = f"emit_registry.dynamo.reorderable_logging_functions={names}"
    assert found(survey(project, "print('step')\nreturn x + 1", option), "breaks") == []


def test_a_name_that_is_no_function_is_refused(project):
    option = "emit_registry.dynamo.reorderable_logging_functions=[math.pi]"
    assert "math.pi is not a function" in survey(project, "return x + 1", option, code=2).text


@pytest.mark.parametrize("loop", ["if True:", "for _ in range(2):"])
def test_a_data_dependent_break_keeps_its_cause(project, loop):
    body = f"""
        def going(done):
            if done:
                return False
            return True

        {loop}
            if going((x > 100).long().max().item() == 1):
                x = x + 1
        return x
    """
    done = survey(project, body, "emit_registry.dynamo.capture_scalar_outputs=true")
    cause = found(done, "breaks")[0]
    assert "data-dependent" in cause["type"].lower() and cause["hints"]
    assert (cause["source"], len(found(done, "breaks"))) == ("if done:", 1)
    if torch.__version__ >= "2.13":
        assert [later["id"] for later in cause["leads_to"]] == ["GB7000"] * loop.startswith("for")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("convert_frame._compile = lambda *args, **kwargs: None", "its _compile takes no `code`"),
        ("torch._functorch.partitioners.default_partition = lambda: None", "which is no fault of the model"),
    ],
)
def test_a_changed_private_api_is_not_blamed_on_the_model(project, change, said):
    setup = f"from torch._dynamo import convert_frame; {change}"
    inputs = "(torch.rand(4, requires_grad=True),)"
    done = survey(
        project, "return x.sin()", "variant.model.modes=training", setup=setup, inputs=inputs, code=1
    )
    assert said in done.text and "on this model" not in done.text
