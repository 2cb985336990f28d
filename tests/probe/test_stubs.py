import pytest

from torchkiln.errors import ProbeError
from torchkiln.runner.session import warm_probe

PORT = """
    import abc, contextlib, os, typing
    import torch
    import torch_chip.ops.fused
    from torch_chip.contrib import transfer
    from present import real

    HEADERS = os.path.dirname(torch_chip.__file__)

    @torch_chip.jit
    @torch_chip.autotune(configs=[torch_chip.Config(2)], key="n")
    def kernel(x: torch_chip.constexpr | None, y: typing.Optional[torch_chip.Shape[int]] = None):
        return x + 1

    class Norm(torch_chip.Layer, torch.nn.Module, abc.ABC, tag="norm"):
        def __init__(self):
            super().__init__(4, eps=1)
            self.weight = torch.nn.Parameter(torch.ones(2))

    with torch.chip.stream(torch.chip.Stream()), contextlib.suppress(torch_chip.DeviceError, KeyError):
        {}["key"]

    def facts(request):
        import present
        return {
            "kernel": kernel(1),
            "weight": Norm().weight.tolist(),
            "layer": isinstance(Norm(), torch_chip.Layer),
            "real": real,
            "invented": hasattr(present, "other"),
            "absent part": repr(__import__("present._C", fromlist=["f"]).f),
        }

    def submodule(request):
        import present.other

    def compute(request):
        return torch_chip.rms_norm(torch.ones(2))

    def chained(request):
        try:
            import acl
        except ImportError as error:
            raise RuntimeError("source the toolkit") from error
"""


@pytest.fixture
def call(project):
    project.write({"port.py": PORT, "present/__init__.py": "real = 7"})
    stubs = ["torch_chip", "present", "present._C"]
    return lambda job: warm_probe(None).call(f"port:{job}", {}, roots=[project.root], stubs=stubs)


def test_a_port_imports_without_its_hardware(call):
    assert call("facts") == {
        "kernel": 2,
        "weight": [1.0, 1.0],
        "layer": True,
        "real": 7,
        "invented": False,
        "absent part": "<stub present._C.f>",
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "message"),
    [
        ("submodule", "No module named 'present.other'\n"),
        ("compute", "torch_chip.rms_norm is a stub, and cannot compute with a tensor"),
        ("chained", "`stubs: [torch_chip, present, present._C, acl]`"),
    ],
)
def test_what_a_stub_cannot_do_is_named(call, job, message):
    with pytest.raises(ProbeError) as raised:
        call(job)
    assert message in str(raised.value)


MODEL = """
    import sys, torch, torch_chip

    def act(x):
        return x.relu()

    class Net(torch.nn.Module):
        def forward(self, x):
            return act(x)

    def build():
        return Net(), (torch.ones(2),)

    def patch(name):
        global act
        if sys.argv[1:] == ["--tp", "2", "--pp", "2"]:
            act = getattr(torch, name)
"""


@pytest.mark.slow
def test_a_model_is_traced_with_its_stubs_under_its_patcher(project):
    variant = """
        model: {factory: net.build}
        patcher: net.patch("tanh")
        patcher_argv: [--tp, 2, --pp, 2]
    """
    project.write({"net.py": MODEL, "conf/variant/v.yaml": variant})

    def operators(*overrides):
        done = project.run("variant=v", "stages=resolve_ops", "variant.stubs=torch_chip", *overrides)
        return {use["name"] for use in done.json("resolve_ops/ops.json")["operators"] if use["root"]}

    assert operators() == {"aten::tanh"}
    assert operators("variant.patcher_argv=[--tp,2]") == {"aten::relu"}
    assert operators("variant.patcher=net.patch(name='sin')") == {"aten::sin"}
    assert "`stubs: [torch_chip]`" in project.run("variant=v", "stages=resolve_ops", code=1).text
