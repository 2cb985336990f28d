"""What a user reads about a back end: the kernels, their lines and ways out, the gate and a sweep's plan."""

import json
from pathlib import Path

import pytest
import torch

from ..command.support import RANKS, TORCHRUN, write_command, write_patch

ONLY_BACKEND = "stages=[emit_registry]", "emit_registry=backend"
NET = """
    import torch
    from torch import nn

    def act(x):
        return x.relu()

    class Net(nn.Module):
        def __init__(self, extra):
            super().__init__()
            self.extra, self.unused = extra, None

        def forward(self, x):
            x = act(x)
            for name in self.extra:
                x = getattr(torch.nn.functional if name == "silu" else torch, name)(x)
            return x

    def build(extra=()):
        return Net(extra), (torch.rand(2, 4),)
"""
MOVING = ["empty.memory_format", "empty_strided", "_copy_from"]


def write(project, kernels=(*MOVING, "relu"), net=NET, **model):
    variant = {"model": {"factory": "net.build", "modes": ["inference"], **model}}
    listing = "".join(f"aten::{name}\n" for name in kernels)
    project.write({"net.py": net, "conf/variant/default.yaml": json.dumps(variant), "kernels.txt": listing})


def check(project, *more, backend="kernels.txt", code=0):
    return project.run(*ONLY_BACKEND, f"emit_registry.backend={backend}", *more, code=code)


def missing(done):
    return {kernel["name"]: kernel for kernel in done.json("emit_registry/backend.json")["missing"]}


def test_a_missing_kernel_has_its_line_and_a_decomposition_that_the_back_end_can_run(project):
    write(project, [*MOVING, "relu", "sigmoid", "mul.Tensor"], args={"extra": ["silu"]})
    done = check(project)
    (kernel,) = missing(done).values()
    assert kernel["name"] == "aten::silu.out"
    assert kernel["schema"] == str(torch.ops.aten.silu.out._schema)
    assert (kernel["dtypes"], kernel["through"]) == (["float32"], ["aten::silu"])
    assert [(place["file"], place["line"]) for place in kernel["places"]] == [("net.py", 15)]
    assert "aten::sigmoid" in kernel["decomposition"]["parts"]
    for text in (project.run("why", "aten::silu.out").stdout, (done.folder / "report.html").read_text()):
        assert "net.py:15" in text
        assert "decomposition" in text


def test_a_decomposition_whose_parts_are_missing_is_no_way_out(project):
    write(project, args={"extra": ["silu"]})
    assert missing(check(project))["aten::silu.out"]["decomposition"] is None


def test_the_gate_and_diff_name_the_kernel_that_a_patch_brings(project):
    write(project)
    before = check(project, "emit_registry.max_backend_missing=0")
    patches = write_patch(project, "net.act", "def patch(x): return x.erf()")
    stages = "stages=[merge_patches,emit_registry]", "merge_patches.verify=false"
    after = check(project, patches, *stages, "emit_registry.max_backend_missing=0", code=1)
    assert "aten::erf.out on float32, at " in after.text
    assert missing(after)["aten::erf.out"]["patches"] == ["fix.patch"]
    assert "aten::erf.out" in project.run("diff", before.folder, after.folder, code=None).stdout


@pytest.mark.parametrize(
    "text",
    [
        "backend: XLA\ncpp_namespace: x\nsupported: [empty.memory_format, empty_strided, _copy_from, gone]\n"
        "full_codegen: [relu]\n",
        "".join(f"- aten::{name}\n" for name in (*MOVING, "relu", "gone")),
    ],
)
def test_a_name_that_this_torch_lacks_is_a_warning(project, text):
    write(project)
    project.write({"list.yaml": text})
    done = check(project, backend="list.yaml")
    assert missing(done) == {}
    assert "this torch lacks 1 name of list.yaml" in done.text


def test_a_misspelt_back_end_is_refused(project):
    write(project)
    assert "mps" in check(project, backend="msp", code=2).stderr


def test_a_custom_operator_needs_a_kernel_unless_it_is_listed(project):
    custom = """
        import torch

        @torch.library.custom_op("mine::twice", mutates_args=(), device_types="cpu")
        def twice(x: torch.Tensor) -> torch.Tensor:
            return x + x

        class Net(torch.nn.Module):
            def forward(self, x):
                return twice(x)

        def build():
            return Net(), (torch.rand(2),)
    """
    write(project, net=custom)
    assert list(missing(check(project))) == ["mine::twice"]
    project.write({"more.txt": "mine::twice\n"})
    done = check(project, backend="[kernels.txt,more.txt]")
    assert missing(done) == {}
    assert "this torch lacks" not in done.text


@pytest.mark.slow
def test_autocast_and_fake_models_ask_for_the_same_kernels_in_their_own_dtypes(project):
    write(
        project, [], (Path(__file__).parent / "zoo.py").read_text(), factory="net.encoder", modes=["training"]
    )
    plain = missing(check(project))
    assert missing(check(project, "variant.model.fake=true")).keys() == plain.keys()
    cast = missing(check(project, "variant.model.autocast=bfloat16"))
    assert (plain["aten::mm.out"]["dtypes"], cast["aten::mm.out"]["dtypes"]) == (["float32"], ["bfloat16"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mlp", "convolutional", "encoder", "llama"])
def test_core_aten_lacks_what_an_exported_program_keeps_outside_that_set(project, monkeypatch, name):
    import torchkiln

    from . import zoo

    monkeypatch.syspath_prepend(Path(torchkiln.__file__).with_name("models"))
    write(project, [], Path(zoo.__file__).read_text(), factory=f"net.{name}")
    model, inputs = getattr(zoo, name)()
    args, kwargs = ((), {**inputs[0], "use_cache": False}) if name == "llama" else (inputs, {})
    with torch.no_grad():
        program = torch.export.export(model.eval(), args, kwargs).run_decompositions()
    graphs = [part.graph for part in program.graph_module.modules() if isinstance(part, torch.fx.GraphModule)]
    targets = {node.target for graph in graphs for node in graph.nodes}
    operators = [target for target in targets if isinstance(target, torch._ops.OpOverload)]
    outside = {target.name() for target in operators if torch.Tag.core not in target.tags}
    assert set(missing(check(project, backend="core_aten"))) == outside - {"aten::_assert_tensor_metadata"}


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--bf16"]])
def test_a_command_is_checked_with_its_loss_and_optimizer(project, flags):
    write_command(project, ["python", "train.py", "9", *flags])
    project.write({"kernels.txt": "aten::relu\n"})
    found = missing(check(project))
    assert found["aten::sigmoid.out"]["modes"] == ["inference", "training"]
    assert ("bfloat16" in found["aten::mm.out"]["dtypes"]) == bool(flags)
    assert found["aten::addcdiv.out"]["places"][0]["source"] == "optimizer.step()"
    assert "aten::nll_loss2d_backward" in found
    assert not any("linalg_qr" in name for name in found), "initialising is done before the model moves"


@pytest.mark.slow
def test_every_rank_of_a_command_is_checked(project):
    write_command(project, [*TORCHRUN, "ranks.py"], {"ranks.py": RANKS, "kernels.txt": "aten::relu\n"})
    assert "aten::erfinv.out" in missing(check(project))


def test_a_sweep_orders_the_kernels(project):
    write(project, args={"extra": []})
    done = check(project, "-m", "variant.model.args.extra=[],[erf],[erf,sin],[cos,tan,sin],[erf,erf]")
    (path,) = project.root.rglob("backend_plan.json")
    (plan,) = json.loads(path.read_text())["plans"]
    assert len(plan["running"]) == 1
    assert [(step["kernel"], step["running"]) for step in plan["steps"]] == [
        ("aten::erf.out", 3),
        ("aten::sin.out", 4),
        ("aten::cos.out", 4),
        ("aten::tan.out", 5),
    ]
    assert "runs 1 of 5 jobs today, and all with 4 more kernels" in done.stdout
    assert "kernels written" in (path.parents[1] / "report.html").read_text()


TOY = """
    import torch
    from torch.utils._pytree import tree_map
    from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

    _setup_privateuseone_for_python_backend("toy")

    def run_on_meta(operator, *args, **kwargs):
        originals = {}

        def down(value):
            if isinstance(value, torch.Tensor):
                twin = torch.empty(value.shape, dtype=value.dtype, device="meta")
                originals[twin] = value
                return twin
            return torch.device("meta") if isinstance(value, torch.device) else value

        def up(value):
            if not isinstance(value, torch.Tensor):
                return value
            if value in originals:
                return originals[value]
            return torch._C._acc.create_empty_tensor(tuple(value.shape), value.dtype)

        return tree_map(up, operator(*tree_map(down, args), **tree_map(down, kwargs)))

    everything = torch.library.Library("_", "IMPL")
    everything.fallback(run_on_meta, "PrivateUse1")
    aten = torch.library.Library("aten", "IMPL")
    aten.impl("_copy_from", lambda source, target, non_blocking=False: target, "PrivateUse1")
"""


def test_a_model_runs_on_the_users_own_python_device(project):
    write(project, args={"extra": ["erf"]}, device="toy")
    project.write({"toy.py": TOY})
    done = check(project, "variant.imports=[toy]", "stages=[resolve_ops,emit_registry]")
    assert "aten::erf" in {operator["name"] for operator in done.json("resolve_ops/ops.json")["operators"]}
    assert list(missing(done)) == ["aten::erf.out"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "kernel"),
    [("mixtral", "aten::histc"), ("llama4_text", "aten::polar.out"), ("gemma3", "aten::mm.out")],
)
def test_integer_histograms_complex_gradients_and_vmap_run_on_the_device(project, kind, kernel):
    project.write({"kernels.txt": "aten::relu\n"})
    model = "variant=transformers", f"variant.model.args.config={kind}", "variant.model.modes=[training]"
    assert kernel in missing(check(project, *model))
