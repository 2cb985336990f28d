"""Peaks and proposals, held to the allocator's own events."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from ..command.support import RANKS, TORCHRUN, write_command
from . import allocator, zoo

JUDGE = """
    import json, sys, torch, allocator, zoo

    sys.path.insert(0, sys.argv[2])
    import proposed_policy

    torch.manual_seed(0)
    model, inputs = getattr(zoo, sys.argv[1])()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-9)
    found = {}
    for name in ("none", "proposal"):
        if name == "proposal":
            proposed_policy.apply(model)
        found[name] = allocator.peak_of(model.train(), inputs, optimizer)
    assert "torchkiln" not in sys.modules
    print(json.dumps(found))
"""


def plan(project, name, *more, code=0, **model):
    variant = {"model": {"factory": f"zoo.{name}", "modes": ["training"], **model}}
    files = {Path(module.__file__).name: Path(module.__file__).read_text() for module in (zoo, allocator)}
    project.write({**files, "judge.py": JUDGE, "conf/variant/default.yaml": json.dumps(variant)})
    return project.run("stages=resolve_ops", *more, code=code)


def study_of(done):
    return done.json("resolve_ops/ops.json")["checkpoint"]


def applied(done, model):
    spec = importlib.util.spec_from_file_location(
        "proposed_policy", done.folder / "resolve_ops/proposed_policy.py"
    )
    sys.modules[spec.name] = policy = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(policy)
    return policy.apply(model)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt", "llama", "experts", "convolutional", "tensor_parallel"])
def test_the_peak_is_the_allocators_and_the_proposal_stays_within_its_budget(project, name):
    done = plan(project, name, "resolve_ops.checkpoint.peak=70%", optimizer="torch.optim.AdamW")
    study = study_of(done)
    command = [sys.executable, "judge.py", name, done.folder / "resolve_ops"]
    real = json.loads(subprocess.check_output(command, cwd=project.root))
    for one in ("none", "proposal"):
        figures = study["plans"][one]
        assert figures["peak_bytes"] == pytest.approx(real[one], rel=0.01)
        assert sum(figures["peak_split"].values()) == figures["peak_bytes"] == max(figures["memory"])
    assert real["proposal"] <= study["peak"] == int(0.7 * study["plans"]["none"]["peak_bytes"])
    split = study["plans"]["none"]["peak_split"]
    assert split["optimizer"] == pytest.approx(2 * split["parameters"], rel=0.01)


@pytest.mark.slow
def test_fake_tensors_give_the_same_peak(project):
    plans = study_of(plan(project, "gpt", "resolve_ops.checkpoint.peak=60%", fake=True))["plans"]
    assert plans["none"]["peak_bytes"] == pytest.approx(allocator.peak_of(*zoo.gpt()), rel=0.05)
    assert plans["proposal"]["fits"]


def test_a_proposal_chooses_by_block_and_call_and_recomputes_what_it_says(project):
    sizes = {"layers": 4, "width": 32, "words": 32, "length": 32}
    done = plan(project, "gpt", "resolve_ops.checkpoint.peak=55%", args=sizes)
    proposal = study_of(done)["plans"]["proposal"]
    assert "blocks.3" not in proposal["blocks"], "the last block would be recomputed at once"
    assert any(0 < len(saved.get("aten::addmm", ())) < 3 for saved in proposal["blocks"].values())
    model, inputs = zoo.gpt(**sizes)
    keys, plain = list(model.state_dict()), allocator.backward_flops(model, inputs)
    assert allocator.backward_flops(applied(done, model), inputs) - plain == proposal["flops_recomputed"] > 0
    assert list(model.state_dict()) == keys
    report = (done.folder / "report.html").read_text()
    assert "Recompute against peak of a step" in report
    assert "memory against the step" in report


@pytest.mark.slow
@pytest.mark.parametrize(("name", "args"), [("gpt", {"layers": 3}), ("llama", {"use_cache": True})])
def test_a_proposal_compiles_as_one_graph_and_still_saves_memory(project, name, args):
    done = plan(project, name, "resolve_ops.checkpoint.peak=65%", args=args)
    assert ("use_cache=False" in done.text) == (name == "llama")
    model, inputs = getattr(zoo, name)(**args)
    allocator.loss_of(model.train(), inputs).backward()
    expected = [parameter.grad for parameter in model.parameters()]
    model.zero_grad()
    plain = allocator.peak_of(model, inputs)
    torch.compiler.reset()
    compiled = torch.compile(applied(done, model), backend="aot_eager", fullgraph=True)
    allocator.loss_of(compiled, inputs).backward()
    torch.testing.assert_close([parameter.grad for parameter in model.parameters()], expected)
    model.zero_grad()
    assert allocator.peak_of(compiled, inputs) < 0.8 * plain


@pytest.mark.slow
def test_a_peak_that_nothing_reaches_names_the_lowest_and_that_one_fits(project):
    sizes = {"layers": 3, "width": 32, "words": 32, "length": 32}
    done = plan(project, "gpt", "resolve_ops.checkpoint.peak=1kB", args=sizes, code=1)
    plans = study_of(done)["plans"]
    lowest = plans["proposal"]["peak_bytes"]
    assert lowest <= plans["full"]["peak_bytes"]
    assert f"({lowest} bytes), in the backward pass of blocks." in done.text
    assert "parameters 156.8 kB, gradients" in done.text
    assert (
        study_of(plan(project, "gpt", f"resolve_ops.checkpoint.peak={lowest}", args=sizes))["peak"] == lowest
    )


@pytest.mark.parametrize("policy", ["resolve_ops.checkpoint.peak=1GB", "variant.save_ops=[aten.addmm]"])
def test_an_input_that_is_changed_in_place_after_a_block_got_it_is_named(project, policy):
    net = """
        import torch

        class Net(torch.nn.ModuleList):
            def forward(self, x):
                for block in self:
                    x += block(x)
                return x

        def build():
            block = lambda: torch.nn.Sequential(torch.nn.Tanh(), torch.nn.Linear(4, 4))
            return Net([block(), block()]), (torch.rand(2, 4),)
    """
    project.write({"net.py": net})
    done = plan(project, "gpt", policy, factory="net.build", code=1)
    assert "the model changes `input` of 0" in done.text


def test_both_budgets_at_once_are_refused(project):
    both = "resolve_ops.checkpoint.peak=1GB", "resolve_ops.checkpoint.budget=1GB"
    assert "`budget` and `peak` are both given" in plan(project, "gpt", *both, code=2).text


SCRIPT = """
    import itertools, sys, torch, allocator, zoo

    class Body(zoo.Gpt):
        def forward(self, tokens):
            x = self.embed(tokens)
            for block in self.blocks:
                x = block(x)
            return x @ self.embed.weight.T

    model = Body(4, 64, 512)
    if len(sys.argv) > 1:
        sys.path.insert(0, sys.argv[1])
        __import__("proposed_policy").apply(model)
    optimizer = torch.optim.AdamW(model.parameters())

    def train():
        for _ in range(3):
            for _ in range(2):
                tokens = torch.randint(512, (8, 128))
                logits = sum(model(tokens.roll(view, 1)) for view in range(VIEWS))
                torch.nn.functional.cross_entropy(logits.flatten(0, 1), tokens.flatten()).backward()
            optimizer.step()
            optimizer.zero_grad()

    if len(sys.argv) == 1:
        train()
    else:
        with torch.profiler.profile(profile_memory=True) as profile:
            train()
        events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
        sizes = [event.nbytes() for event in events if event.name() == "[memory]"]
        print(allocator.held_by(model.parameters()) + max(itertools.accumulate(sizes)))
"""


@pytest.mark.slow
@pytest.mark.parametrize("views", [1, 2])
def test_a_commands_peak_has_its_own_loss_optimizer_and_accumulated_gradients(project, views):
    files = {Path(module.__file__).name: Path(module.__file__).read_text() for module in (zoo, allocator)}
    write_command(
        project, ["python", "script.py"], {**files, "script.py": SCRIPT.replace("VIEWS", str(views))}
    )
    done = project.run("stages=resolve_ops", "resolve_ops.checkpoint.peak=70%")
    study = study_of(done)
    real = int(
        subprocess.check_output([sys.executable, "script.py", done.folder / "resolve_ops"], cwd=project.root)
    )
    proposal = study["plans"]["proposal"]
    assert proposal["peak_bytes"] == pytest.approx(real, rel=0.01)
    assert proposal["blocks"]
    assert proposal["peak_split"]["gradients"] == pytest.approx(proposal["peak_split"]["parameters"], 0.01)


@pytest.mark.slow
def test_the_ranks_of_a_command_agree_on_a_plan(project):
    write_command(project, [*TORCHRUN, "ranks.py"], {"ranks.py": RANKS})
    study = study_of(project.run("stages=resolve_ops", "resolve_ops.checkpoint.peak=1kB", code=1))
    assert study["rank"] in (0, 1)
    assert study["plans"]["proposal"]["fits"] is False
