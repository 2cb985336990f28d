"""A factory's steps, optimizer and autocast, and jobs that share the cores."""

import json
import subprocess
import sys

import pytest

NET = """
    import torch
    from torch import nn

    def build():
        return nn.Sequential(nn.Linear(4, 4), nn.Dropout(0.5), nn.Linear(4, 1)), (torch.randn(2, 4),)
"""
BY_HAND = """
import json, torch, net
from torch.utils._python_dispatch import TorchDispatchMode

class Log(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        seen.add(operator.name())
        return operator(*args, **(kwargs or {}))

seen = set()
module, inputs = net.build()
optimizer = torch.optim.AdamW(module.parameters())
with Log():
    with torch.autocast("cpu", torch.bfloat16):
        output = module(*inputs)
    output.sum().backward()
    optimizer.step()
print(json.dumps([name for name in seen if name.startswith("aten::")]))
"""


def trace(project, *settings, net=NET, code=0):
    variant = "model: {factory: net.build, modes: [training]}"
    project.write({"net.py": net, "conf/variant/default.yaml": variant})
    return project.run("stages=resolve_ops", *(f"variant.model.{text}" for text in settings), code=code)


def operators(done):
    return {use["name"]: use for use in done.json("resolve_ops/ops.json")["operators"]}


def test_a_whole_training_step_under_autocast(project):
    uses = operators(trace(project, "optimizer=torch.optim.AdamW", "autocast=bfloat16", "steps=2"))
    by_hand = json.loads(subprocess.check_output([sys.executable, "-c", BY_HAND]))
    assert {"aten::addcdiv_", "aten::bernoulli_.float"} < set(by_hand) <= uses.keys()
    assert uses["aten::addcdiv_"]["origins"] == [{"kind": "module", "name": "(optimizer)"}]
    assert uses["aten::addcdiv_"]["count"] == 2 * 4
    assert uses["aten::addmm"]["dtypes"] == ["bfloat16"]
    assert {"kind": "module", "name": "(autocast)"} in uses["aten::_to_copy"]["origins"]


def test_a_forward_pass_may_train_by_itself(project):
    net = """
        import torch

        class Step(torch.nn.Linear):
            def forward(self, x):
                loss = super().forward(x).tanh().sum()
                loss.backward()
                return loss.detach()

        def build():
            return Step(2, 2), (torch.ones(2),)
    """
    assert "aten::tanh_backward" in operators(trace(project, net=net))


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (["optimizer=torch.optim.Adamw"], "variant.model.optimizer"),
        (["optimizer=torch.optim.lr_scheduler.StepLR"], "cannot be called with the parameters alone"),
        (["optimizer=torch.optim.SGD", "modes=inference"], "takes its step in training only"),
        (["autocast=float64"], "is not a valid choice"),
    ],
)
def test_bad_settings(project, settings, said):
    assert said in trace(project, *settings, code=2).text


MEETING = """
    import os, time, torch

    class Net(torch.nn.Linear):
        def forward(self, x):
            return super().forward(x)

    def build():
        os.makedirs("here", exist_ok=True)
        os.mkdir(f"here/{os.getpid()}")
        for _ in range(int(os.environ["PATIENCE"])):
            if len([pid for pid in os.listdir("here") if os.path.exists(f"/proc/{pid}")]) > 1:
                print("met another")
                break
            time.sleep(0.05)
        time.sleep(0.2)
        return Net(2, 2), (torch.ones(2),)
"""


@pytest.mark.parametrize("jobs", [1, 2])
def test_modes_run_at_once_up_to_the_limit(project, monkeypatch, jobs):
    monkeypatch.setenv("PATIENCE", "4" if jobs == 1 else "600")
    variant = "model: {factory: net.build, modes: [inference, training]}"
    project.write({"net.py": MEETING, "conf/variant/default.yaml": variant})
    done = project.run("stages=emit_registry", "emit_registry.scan=", f"probe.jobs={jobs}")
    log = done.folder / "probe.log"
    assert (log.exists() and "met another" in log.read_text()) == (jobs == 2)
    assert done.json("emit_registry/graph_breaks.json")["modes"] == ["inference", "training"]
