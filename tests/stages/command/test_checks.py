"""`merge_patches` and `emit_registry` on a user's own command."""

import pytest

from tests.stages.command.support import RANKS, TORCHRUN, origins, write_command, write_patch

pytestmark = pytest.mark.slow

TRAIN = ["python", "train.py", "1000"]
SILU = "def patch(x): return torch.nn.functional.silu(x)"


def verify(project, *overrides, code=0):
    return project.run("stages=merge_patches", "merge_patches.match_unpatched=true", *overrides, code=code)


def test_a_right_patch_matches_through_every_stage(project):
    write_command(project, TRAIN)
    patches = write_patch(project, "lib.act", SILU)
    done = project.run(patches, "merge_patches.match_unpatched=true", "emit_registry.max_breaks=0")
    assert "matches the unpatched model in outputs, gradients, parameters" in done.stdout
    assert "warning" not in done.text
    assert done.json("merge_patches/patches.json")["patches"][0]["reached"]
    assert "aten::silu_backward" in (done.folder / "merge_selective/selected_operators.yaml").read_text()
    assert done.json("emit_registry/graph_breaks.json")["modes"] == ["inference", "training"]


def test_a_wrong_scale_in_backward_is_not_hidden_by_clipping_or_adam(project):
    write_command(project, TRAIN)
    source = (
        "def patch(self, tokens):\n"
        "    out = self.head(self.blocks(self.embed(tokens)))\n"
        "    return out + 3 * (out - out.detach())"
    )
    text = verify(project, write_patch(project, "lib.Net.forward", source), code=1).text
    assert "the gradient of embed.weight (step 1) differs" in text
    assert "caused by fix.patch on lib.Net.forward" in text


def test_a_patch_that_is_wrong_on_one_of_two_ranks_is_caught(project):
    write_command(project, [*TORCHRUN, "ranks.py"], {"ranks.py": RANKS}, steps=2)
    source = "def patch(x): return x * torch.sigmoid(x) * (1 + torch.distributed.get_rank())"
    done = verify(project, write_patch(project, "lib.act", source), code=1)
    first, second = done.json("merge_patches/patches.json")["verification"]
    assert (first["status"], second["status"]) == ("equal", "different")
    assert second["differences"][0] == "output (training, step 1, rank 1) differs"
    assert "output (training, step 1, rank 0) differs" not in second["differences"]


def test_a_command_whose_runs_disagree_is_said_to(project):
    script = """
        import os, torch, lib
        torch.manual_seed(int.from_bytes(os.urandom(4), "big"))
        net = lib.Net()
        while True:
            net(torch.zeros(1, 2, dtype=torch.long))
    """
    write_command(project, ["python", "run.py"], {"run.py": script})
    text = verify(project, write_patch(project, "lib.act", SILU), code=1).text
    assert "the model is not deterministic" in text and "caused by" not in text


def test_a_patch_of_the_main_script_is_refused(project):
    write_command(project, ["python", "run.py"], {"run.py": "import torch\ndef scale(x): return x\n"})
    text = verify(project, write_patch(project, "run.scale", SILU), code=1).text
    assert "a patch changes run, which the command runs as its main script" in text


def test_a_patch_whose_result_never_reaches_the_model_is_named(project):
    script = "import torch, lib\nnet = torch.nn.ReLU()\nwhile True: print(lib.act(net(torch.ones(2))))"
    write_command(project, ["python", "run.py"], {"run.py": script})
    done = project.run("stages=merge_patches", write_patch(project, "lib.act", SILU))
    assert "since they run between the model's calls: fix.patch" in done.text


def test_a_slow_patch_is_named(project):
    write_command(project, TRAIN)
    source = "def patch(x): __import__('time').sleep(0.03); return x * torch.sigmoid(x)"
    patches = write_patch(project, "lib.act", source)
    done = project.run(
        "stages=merge_patches", "merge_patches.verify=false", "merge_patches.time=true", patches
    )
    assert "times as long with the patches" in done.text and "caused by fix.patch on lib.act" in done.text


SCRIPT = """
    import sys, torch
    from torch import nn

    class Layer(nn.Linear):
        def forward(self, x, table):
            return super().forward(x) + table[self.key]

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.ModuleList(Layer(2, 2) for _ in range(10))
            for number, layer in enumerate(self.layers):
                layer.key = f"k{number}"
            self.tally = ""

        def forward(self, x):
            if "count" in sys.argv:
                self.tally += "|"
            table = {layer.key: x for layer in self.layers}
            for layer in self.layers:
                x = layer(x, table)
            return x

    net = Net()
    if "regions" in sys.argv:
        for layer in net.layers:
            layer.compile()
    if "dynamic" in sys.argv:
        net = torch.compile(net, dynamic=True)
    for rows in range(3, 100):
        net(torch.ones(rows, 2))
"""


@pytest.mark.parametrize(
    ("word", "guards", "hits_limit"),
    [
        ("plain", ["tensor 'x' size mismatch at index 0. expected 3, actual 4"], False),
        ("dynamic", [], False),
        ("count", ["self.tally == '|'"], True),
        ("regions", ["self.key == 'k1'"], True),
    ],
)
def test_a_command_runs_on_for_as_long_as_it_recompiles(project, word, guards, hits_limit):
    write_command(project, ["python", "run.py", word], {"run.py": SCRIPT})
    settings = ["emit_registry.scan=", "emit_registry.classify=false", "emit_registry.max_breaks=0"]
    done = project.run("stages=emit_registry", *settings, code=int(hits_limit))
    recompiles = done.json("emit_registry/graph_breaks.json")["recompiles"]
    assert [found["guard"] for found in recompiles if found["hits_limit"] == hits_limit] == guards


def test_a_data_loader_with_workers(project):
    script = """
        import torch, lib
        net = lib.Net()
        for tokens in torch.utils.data.DataLoader(torch.randint(20, (99, 4)), batch_size=3, num_workers=2):
            net(tokens)
    """
    write_command(project, ["python", "run.py"], {"run.py": script})
    assert "no graph breaks" in project.run("emit_registry.scan=", "probe.timeout=120").stdout


def test_a_closure_a_scaler_and_torch_cond(project):
    script = """
        import torch, lib

        class Net(torch.nn.Linear):
            def forward(self, x):
                y = lib.act(super().forward(x))
                return torch.cond(y.sum() > -99, lambda t: t.sin(), lambda t: t.cos(), (y,))

        first, second = Net(2, 2), torch.nn.Linear(2, 1)
        with_closure = torch.optim.LBFGS(second.parameters(), max_iter=2)
        scaled = torch.optim.SGD(first.parameters())
        scaler = torch.amp.GradScaler("cpu")

        def closure():
            loss = second(torch.ones(2)).square().sum()
            loss.backward()
            return loss

        while True:
            with_closure.step(closure)
            scaler.scale(first(torch.randn(2)).sum()).backward()
            scaler.step(scaled)
            scaler.update()
    """
    write_command(project, ["python", "run.py"], {"run.py": script}, steps=2)
    patches = write_patch(project, "lib.act", SILU)
    done = project.run("stages=[resolve_ops,merge_patches]", "merge_patches.match_unpatched=true", patches)
    assert origins(done, "higher_order::cond") == ["Net"]
    assert origins(done, "aten::_amp_update_scale_") == ["(autocast)"]


def test_a_compiled_command_is_held_to_eager_mode(project):
    write_command(project, TRAIN, steps=2)
    done = project.run("stages=emit_registry", "emit_registry.scan=", "emit_registry.compile=true")
    assert "compiles with Inductor, and matches eager mode in outputs, gradients, parameters" in done.stdout
    assert done.json("emit_registry/compile.json")["modes"] == ["inference", "training"]


def test_a_port_is_captured_and_held_to_its_patcher_and_an_own_job_gets_the_model(project):
    own = """
        from torchkiln.stages import Outcome, Stage
        from torchkiln.stages.model import MODEL_KEYS, probe_model

        class Own(Stage):
            reads, uses = MODEL_KEYS, ("merge_patches",)

            def run(self, settings, context):
                return Outcome(summary=probe_model(context, "job:describe"))
    """
    job = "def describe(request): return f'a {type(request[\"model\"].module).__name__} at last'"
    adaptor = "import fix, lib\nlib.act = fix.patch"
    write_command(project, TRAIN, {"own.py": own, "job.py": job, "adaptor.py": adaptor}, steps=1)
    write_patch(project, "lib.act", SILU)
    assert "Proven" in project.run("capture", "adaptor", "-o", "captured.yaml").stdout
    settings = ["variant.patches=captured.yaml", "variant.patcher=adaptor", "own._target_=own.Own"]
    done = project.run("stages=[merge_patches,own]", *settings)
    assert "matches the port-patched model in outputs, gradients, parameters" in done.stdout
    assert "a Net at last" in done.stdout
