import threading
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from torchkiln.formats.model import ModelSpec
from torchkiln.formats.ops import ModeCalls
from torchkiln.formats.trace import TraceRequest
from torchkiln.probe import model
from torchkiln.probe.failures import BadInput, JobFailed
from torchkiln.probe.trace import trace_model


class Then(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.first, self.function = nn.Linear(4, 4), function

    def forward(self, x):
        return self.function(self.first(x))


@pytest.fixture
def trace(monkeypatch):
    def run(factory, modes=("inference",), **options):
        monkeypatch.setattr(model, "load", lambda *_: factory)
        answer = trace_model(TraceRequest(model=ModelSpec(factory="f", modes=list(modes), **options)))
        return {use.name: use for use in answer.operators}

    return run


def modules(use):
    return [origin.name for origin in use.origins if origin.kind == "module"]


def then(function):
    return lambda: (Then(function), (torch.randn(2, 4),))


def test_roots_transitive_operators_and_counts_by_mode(trace):
    found = trace(then(lambda x: x.sin().sin()), ["inference", "training"])
    assert found["aten::sin"].calls["inference"] == ModeCalls(count=2, as_root=2)
    assert found["aten::addmm"].calls["inference"] == ModeCalls(count=1, as_root=0)
    assert found["aten::addmm"].inside == ["aten::linear"]
    assert list(found["aten::cos"].calls) == ["training"]


def test_the_backward_pass_belongs_to_the_module_that_caused_it(trace):
    found = trace(then(nn.Sequential(nn.GELU(), nn.Tanh())), ["training"])
    assert modules(found["aten::gelu_backward"]) == ["function.0"]
    assert modules(found["aten::tanh_backward"]) == ["function.1"]
    assert modules(found["aten::mm"]) == ["first"]
    assert modules(found["aten::sum"]) == ["(loss)"]


def test_dtypes_are_those_of_tensors_and_not_of_python_numbers(trace):
    found = trace(then(lambda x: torch.cat([(x * 2.0).bfloat16() * 3]) + torch.ones(4, dtype=torch.int8)))
    assert found["aten::mul.Tensor"].dtypes == ["bfloat16", "float32"]
    assert found["aten::cat"].dtypes == ["bfloat16"]
    assert found["aten::ones"].dtypes == ["int8"]


def test_several_examples_give_their_union(trace):
    module = Then(lambda x: x.sin() if len(x) == 1 else x.cos())
    found = trace(lambda: (module, [(torch.randn(1, 4),), {"x": torch.randn(2, 4)}]))
    assert {"aten::sin", "aten::cos"} <= set(found)
    assert found["aten::linear"].calls["inference"].count == 2


@pytest.mark.parametrize("fake", [False, True])
def test_every_pass_gets_the_inputs_as_the_factory_made_them(trace, fake):
    class Consumer(Then):
        def forward(self, batch, earlier):
            x = batch.pop("x").unsqueeze_(0).add_(self.first.bias)
            assert x.shape == (1, 2, 4)
            return SimpleNamespace(scores=self.first(x) * earlier)

    def factory():
        example = ({"x": torch.randn(2, 4)}, torch.randn(4, requires_grad=True).exp())
        return Consumer(None), [example, example]

    found = trace(factory, ["inference", "training"], fake=fake)
    assert found["aten::unsqueeze_"].calls["training"].as_root == 2


def test_renewed_inputs_keep_their_strides_aliases_and_parameters():
    module, base = Then(None), torch.randn(4)
    example = model.Example((base, base[1:].expand(2, 3), module.first.weight), {})
    example.renew(module)
    whole, part, weight = example.args
    whole.zero_()
    assert (part.stride(), bool(part.any()), bool(base.any())) == ((0, 1), False, True)
    assert weight is module.first.weight


def test_an_input_that_cannot_be_copied_is_passed_as_it_is():
    example = model.Example((lock := threading.Lock(),), {})
    example.renew(Then(None))
    assert example.args == (lock,)


def test_a_lazy_module_may_stay_unused(trace):
    module = Then(nn.LazyLinear(2))
    module.unused = nn.LazyBatchNorm1d()
    assert "aten::addmm" in trace(lambda: (module, (torch.randn(2, 4),)))


def test_tracing_leaves_torchs_fast_paths_on(trace):
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    assert "aten::_transformer_encoder_layer_fwd" in trace(lambda: (layer, (torch.randn(1, 3, 8),)))


def test_a_custom_operator_is_a_root_and_its_kernel_is_not(trace):
    @torch.library.custom_op("traced::square", mutates_args=())
    def square(x: torch.Tensor) -> torch.Tensor:
        with torch.profiler.record_function("not::an_operator"):
            return x * x

    found = trace(then(square))
    assert found["traced::square"].calls["inference"] == ModeCalls(count=1, as_root=1)
    assert found["aten::mul.Tensor"].inside == ["traced::square"]
    assert {name.partition("::")[0] for name in found} == {"aten", "traced"}


@pytest.mark.slow
def test_an_exported_module_can_be_traced(trace):
    module, inputs = then(torch.sin)()
    assert "aten::sin" in trace(lambda: (torch.export.export(module, inputs).module(), inputs))


def test_compiled_parts_show_their_operators(trace):
    assert "aten::tanh" in trace(then(torch.compile(lambda x: x.tanh())))


@pytest.mark.parametrize("mode", ["inference", pytest.param("training", marks=pytest.mark.slow)])
def test_higher_order_operators(trace, mode):
    found = trace(
        then(lambda x: torch.cond(x.abs().sum() > 0, lambda x: x.exp(), lambda x: -x, (x,))), [mode]
    )
    assert found["higher_order::cond"].calls[mode].as_root
    assert found["aten::exp"].calls[mode].as_root


def test_fake_tensors_hold_a_model_larger_than_any_machine(trace):
    def factory():
        layer = nn.Linear(10**6, 10**6).to(torch.bfloat16)
        nn.init.trunc_normal_(layer.weight)
        return layer, (torch.randn(2, 10**6, dtype=torch.bfloat16),)

    found = trace(factory, ["training"], fake=True)
    assert found["aten::addmm"].dtypes == ["bfloat16"]
    assert all(name.startswith("aten::") for name in found)


def test_a_model_that_reads_values_cannot_be_fake(trace):
    with pytest.raises(JobFailed, match=r"test_trace.py:\d+ needs the values"):
        trace(then(lambda x: x if x.sum() > 0 else -x), fake=True)


def test_the_device_is_the_users_choice(trace):
    made_before, devices = Then(lambda x: devices.append(x.device.type) or x), []
    inputs = {"x": torch.randn(2, 4)}
    trace(lambda: (made_before, inputs), device="meta")
    assert devices == ["meta"]
    with pytest.raises(BadInput, match=r"variant\.model\.device.*'gpu'"):
        trace(then(torch.sin), device="gpu")


DEVICE = """
import torch
from torch.utils._pytree import tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("toy")

class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        made = torch.Tensor._make_wrapper_subclass(cls, held.shape, dtype=held.dtype, device="toy:0")
        made.held = held
        return made

    def __deepcopy__(self, memo):
        return OnDevice(self.held.clone())

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        stays = str(kwargs.pop("device", "toy")) != "cpu"
        args, kwargs = tree_map(lambda x: x.held if type(x) is cls else x, (args, kwargs))
        result = operator(*args, **kwargs)
        return tree_map(lambda x: cls(x) if stays and isinstance(x, torch.Tensor) else x, result)

class Double(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x * 2)

    @staticmethod
    def backward(context, gradient):
        return gradient * 2

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(OnDevice(torch.ones(3)))

    def forward(self, x):
        return Double.apply(self.weight * x)

def build():
    return Net(), (OnDevice(torch.ones(3)),)
"""


@pytest.mark.slow
@pytest.mark.skipif(torch.__version__ < "2.10", reason="a device written in Python is newer")
def test_a_patch_in_a_devices_backward_pass_is_reached_and_is_an_origin(project):
    project.write(
        {
            "net.py": DEVICE,
            "port.py": "def backward(context, gradient):\n    return gradient.neg() * -2",
            "patches.yaml": "patches: [{target: net.Double.backward, replace: port.backward}]",
            "conf/variant/v.yaml": "{model: {factory: net.build, modes: [training]}, patches: patches.yaml}",
        }
    )
    done = project.run("variant=v", "stages=[resolve_ops,merge_patches]")
    (negation,) = (
        use for use in done.json("resolve_ops/ops.json")["operators"] if use["name"] == "aten::neg"
    )
    assert {"kind": "patch", "name": "port.backward"} in negation["origins"]
    assert [patch["reached"] for patch in done.json("merge_patches/patches.json")["patches"]] == [True]
