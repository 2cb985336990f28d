"""What models and scripts do besides calling kernels works on the checking device, or is named."""

import pytest
import torch

from ..command.support import write_command
from .test_backend import check, missing, write

pytestmark = pytest.mark.slow

NET = """
    import torch
    from torch import nn

    class Net(nn.Module):
        def __init__(self, part):
            super().__init__()
            self.part = part

        def forward(self, x):
            return %s

    def build():
        return Net(%s), (torch.rand(4, 4),)
"""


@pytest.mark.parametrize(
    ("part", "result", "kernel"),
    [
        ("nn.LazyLinear(2)", "self.part(x)", "aten::addmm.out"),
        ("torch.jit.trace(nn.Linear(4, 2), torch.rand(4, 4))", "self.part(x)", "aten::addmm.out"),
        ("nn.Linear(4, 4)", "self.part(x) * nn.Parameter(x).erf()", "aten::erf.out"),
        ("nn.Linear(4, 4)", "torch.fft.fft(self.part(x)).conj().imag.erf()", "aten::erf.out"),
        ("nn.Linear(4, 4)", "torch.inference_mode()(x.t)().erf() + self.part(x)", "aten::erf.out"),
    ],
    ids=["lazy", "torchscript", "parameter", "conjugate", "inference-mode"],
)
def test_a_model_runs_on_the_device(project, part, result, kernel):
    write(project, net=NET % (result, part), modes=["training"])
    done = check(project)
    assert kernel in missing(done)
    assert "on the CPU" not in done.text


def test_an_in_place_draw_is_judged_for_core_aten(project):
    write(project, net=NET % ("x.clone().bernoulli_()", "None"))
    assert any("bernoulli" in name for name in missing(check(project, backend="core_aten")))


def test_work_that_stays_on_the_cpu_is_named(project):
    write(project, net=NET % ("x @ torch.ones(4, 4).erf()", "None"))
    assert "the model uses tensors on the CPU at net.py:10" in check(project).text


def test_a_sparse_gradient_is_refused_with_the_way_out(project):
    write(project, net=NET % ("self.part(x.long())", "nn.Embedding(2, 2, sparse=True)"), modes=["training"])
    assert "any nn.Embedding sparse=False" in check(project, code=1).text


def test_a_model_that_never_reaches_the_device_does_not_pass(project):
    write(project, net=(NET % ("torch.ones(x).erf()", "None")).replace("torch.rand(4, 4)", "4"))
    assert "asks the device for nothing" in check(project, "emit_registry.max_backend_missing=0", code=1).text


SCRIPT = """
    import torch
    from torch import nn

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn, self.norm = nn.GRU(4, 4), nn.BatchNorm1d(4)

        def forward(self, x, lengths):
            _, last = self.rnn(nn.utils.rnn.pack_padded_sequence(x, lengths))
            return self.norm(last[0])

    model = Net()
    optimizer = torch.optim.Adagrad(model.parameters())  # It makes its state at once.
    for step in range(9):
        model.to("cpu")
        model(torch.rand(3, 2, 4), torch.tensor([3, 2])).erf().sum().backward()
        torch.save(model.state_dict(), "state.pt")
        optimizer.step()
"""


def test_a_script_that_packs_moves_and_saves_keeps_its_update_on_the_device(project):
    write_command(project, ["python", "script.py"], {"script.py": SCRIPT, "kernels.txt": "aten::relu\n"})
    done = check(project)
    assert missing(done)["aten::addcmul.out"]["places"][0]["source"] == "optimizer.step()"
    assert "on the CPU" not in done.text
    assert torch.load(project.root / "state.pt")["norm.running_mean"].any()
