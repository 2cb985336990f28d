"""The stage on a model: its graph breaks, Inductor's verdicts on its nodes, and a real compile."""

import textwrap

import pytest

from tests.registry.support import call

MODEL = """\
import torch

{before}

class Net(torch.nn.Module):
    def forward(self, x):
{body}

def build():
    return Net(), (torch.rand(4, 4, requires_grad=True),)
"""
CUSTOM = """
@torch.library.custom_op("demo::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2

twice.register_fake(torch.empty_like)
"""
DECOMPOSITION = "torch._decomp.register_decomposition(torch.ops.demo.twice.default)(lambda x: x * 2)"


def run(project, body, *overrides, before="", variant="", stages="emit_registry", **options):
    source = MODEL.format(
        before=textwrap.dedent(before), body=textwrap.indent(textwrap.dedent(body), " " * 8)
    )
    config = f"model: {{factory: net.build}}\n{variant}"
    project.write({"net.py": source, "conf/variant/v.yaml": config, "backend.py": call("own")})
    return project.run(
        "variant=v", f"stages=[{stages}]", "emit_registry.scan=backend.py", *overrides, **options
    )


def breaks_of(done):
    return done.json("emit_registry/graph_breaks.json")["breaks"]


def test_each_break_once_before_the_first_operator_and_in_a_loop(project):
    before = """
        def step(x):
            if x.sum() > 0:
                return x + 1
            return x
    """
    body = """
        print(self)
        for _ in range(3):
            x = step(x)
        return x
    """
    modes = "variant.model.modes=[inference,training]"
    done = run(project, body, modes, "emit_registry.max_breaks=1", before=before, code=1)
    first, second = breaks_of(done)
    assert (first["id"], first["file"], first["source"]) == ("GB0059", "net.py", "print(self)")
    assert (second["id"], second["line"], second["function"]) == ("GB0170", 5, "step")
    assert second["modes"] == ["inference", "training"]
    assert [frame["source"] for frame in second["stack"]] == ["x = step(x)", "if x.sum() > 0:"]
    assert [each["id"] for each in second["leads_to"]] == ["GB7000"]
    assert (first["skipped"], [each["function"] for each in second["skipped"]]) == ([], ["forward"])
    assert second["link"] == "https://meta-pytorch.github.io/compile-graph-break-site/gb/gb0170.html"
    assert "Use `torch.cond` to express dynamic control flow." in second["hints"]
    assert str(project.root) not in (done.folder / "emit_registry/graph_breaks.json").read_text("utf-8")
    assert "2 graph breaks, above emit_registry.max_breaks=1" in done.text


def test_a_back_ends_break_has_its_id_and_no_link(project):
    before = """
        def refuse(context):
            from torch._dynamo.exc import unimplemented
            unimplemented(gb_type="own", context="", explanation="No.", hints=[])
    """
    body = "torch._dynamo.comptime.comptime(refuse)\nreturn x + 1"
    (found,) = breaks_of(run(project, body, before=before))
    assert (found["id"], found["explanation"], found["link"]) == ("GB9899", "No.", None)


def test_the_recompile_limit_hides_no_break(project, monkeypatch):
    monkeypatch.setenv("CI", "1")
    before = """
        def layer(x, name):
            if name == "c":
                print("late")
            return x + 1
    """
    body = """
        for name in "abc":
            torch._dynamo.graph_break()
            x = layer(x, name)
        return x
    """
    found = breaks_of(run(project, body, "emit_registry.dynamo.recompile_limit=1", before=before))
    assert [(each["type"], each["source"]) for each in found[1:]] == [
        ("Dynamo recompile limit exceeded", "def layer(x, name):"),
        ("Failed to trace builtin operator", 'print("late")'),
    ]


def test_an_error_in_dynamo_is_reported_even_if_the_model_suppresses_it(project):
    before = CUSTOM + "torch._dynamo.config.suppress_errors = True"
    done = run(
        project,
        "return twice(x)",
        "variant.model.modes=training",
        "emit_registry.max_breaks=0",
        before=before,
        code=1,
    )
    document = done.json("emit_registry/graph_breaks.json")
    assert not document["complete"]
    assert "no autograd formula was registered" in document["errors"][0]["message"]
    assert "max_breaks=0 cannot be confirmed" in done.text


def test_a_break_inside_a_higher_order_operator_is_a_break_and_an_error(project):
    done = run(project, "return torch.cond(x.sum() > 0, lambda y: print(y) or y + 1, torch.sin, (x,))")
    document = done.json("emit_registry/graph_breaks.json")
    assert [each["id"] for each in document["breaks"]] == ["GB0059"]
    assert [each["type"] for each in document["errors"]] == ["UncapturedHigherOrderOpError"]


def test_all_missing_operators_forward_and_backward_in_one_pass(project):
    before = CUSTOM + "twice.register_autograd(lambda context, gradient: torch.binomial(gradient, gradient))"
    body = """
        z = torch.fft.fft(x) * 2
        return twice(x) * z.real + torch.poisson(x.detach()) + torch.nn.functional.gelu(x)
    """
    done = run(project, body, "variant.model.modes=training", before=before)
    missing = (done.folder / "emit_registry/missing_ops.txt").read_text("utf-8")
    assert missing == "aten.binomial.default\naten.poisson.default\ndemo.twice.default\n"
    verdicts = {
        each["name"]: each["inductor"] for each in done.json("emit_registry/op_registry.json")["operators"]
    }
    assert verdicts["aten::gelu"]["status"] == "decomposed"
    assert verdicts["aten::binomial"]["uses"][0]["graphs"] == [
        {"mode": "training", "graph": "backward", "count": 1}
    ]
    fallback, lowered = verdicts["aten::mul.Tensor"]["uses"]
    assert (fallback["reason"], lowered["status"]) == ("tensor_type", "lowered")
    assert fallback["places"][0]["source"] == "z = torch.fft.fft(x) * 2"


@pytest.mark.slow
def test_a_break_in_a_patch_points_at_the_baked_line(project):
    patch = """
        def forward(self, x):
            print("patched")
            return x + 1
    """
    project.write({"port.py": patch, "p.yaml": "patches: [{target: net.Net.forward, replace: port.forward}]"})
    (monkey,) = breaks_of(run(project, "return x + 1", variant="patches: p.yaml"))
    assert (monkey["file"], monkey["line"]) == ("port.py", 2)
    done = run(project, "return x + 1", variant="patches: p.yaml", stages="merge_patches,emit_registry")
    (baked,) = breaks_of(done)
    assert baked["file"] == "merge_patches/overlay/net.py"
    lines = (done.folder / baked["file"]).read_text("utf-8").splitlines()
    assert lines[baked["line"] - 1].strip() == baked["source"] == 'print("patched")'


def test_on_fake_tensors_the_trace_ends_at_the_first_need_of_a_value(project):
    body = "x = torch.poisson(x)\nreturn x + 1 if x.sum() > 0 else x"
    done = run(project, body, "variant.model.fake=true")
    document = done.json("emit_registry/graph_breaks.json")
    assert ([each["id"] for each in document["breaks"]], document["complete"]) == (["GB0170"], False)
    assert "needs the values of a tensor" in done.text
    assert done.json("emit_registry/op_registry.json")["missing"] == ["aten.poisson.default"]


def test_a_misspelt_option(project):
    done = run(project, "return x", "emit_registry.dynamo.capture_scalar_output=true", code=2)
    assert "Did you mean 'capture_scalar_outputs'?" in done.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variant", "ids"), [("mixtral", {"GB0036", "GB0170", "GB4347"}), ("mixtral_dense", set())]
)
def test_mixtral(project, variant, ids):
    done = project.run(f"variant={variant}", "stages=[merge_patches,emit_registry]")
    assert sorted(each["id"] for each in breaks_of(done)) == sorted(ids)
    assert all(each["file"].startswith("transformers/") for each in breaks_of(done))
    assert done.json("emit_registry/graph_breaks.json")["complete"]


@pytest.mark.slow
def test_the_default_variant_has_the_same_breaks_baked_and_monkey_patched(project):
    monkey, baked = (
        [(each["id"], each["source"]) for each in breaks_of(project.run(f"stages=[{stages}]"))]
        for stages in ("emit_registry", "merge_patches,emit_registry")
    )
    assert monkey == baked == [("GB0170", "if not result.isfinite().all():")]


def compile_finding(project, body, *overrides, before=""):
    done = run(project, body, "emit_registry.compile=true", *overrides, before=before, code=1)
    (finding,) = done.json("emit_registry/compile.json")["findings"]
    assert finding["kind"] in done.text
    assert finding["remedy"]
    return finding


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "before"),
    [
        ("MissingOperatorWithoutDecomp", ""),
        (
            "MissingOperatorWithDecomp",
            DECOMPOSITION,
        ),
        (
            "LoweringException",
            "from torch._inductor.lowering import register_lowering\n"
            "register_lowering(torch.ops.demo.twice.default)(lambda x: 1 / 0)",
        ),
    ],
)
def test_an_operators_error_in_a_real_compile(project, kind, before):
    finding = compile_finding(project, "return twice(x)", "emit_registry.strict=true", before=CUSTOM + before)
    assert (finding["kind"], finding["operator"]) == (kind, "demo.twice.default")
    assert finding["arguments"] == ["float32[4, 4] on cpu"]
    assert finding["place"]["source"] == "return twice(x)"
    assert ("ZeroDivisionError" in finding["message"]) == (kind == "LoweringException")


@pytest.mark.slow
def test_an_error_inside_a_higher_order_operator_keeps_its_kind(project):
    body = "return torch.cond(x.sum() > 0, torch.poisson, torch.clone, (x,))"
    finding = compile_finding(project, body, "emit_registry.strict=true")
    assert (finding["kind"], finding["operator"]) == ("MissingOperatorWithoutDecomp", "aten.poisson.default")


@pytest.mark.slow
def test_a_missing_compiler(project):
    finding = compile_finding(project, "return x.sin()", "emit_registry.inductor.cpp.cxx=[/no/compiler]")
    assert finding["kind"] == "InvalidCxxCompiler"
    assert "/no/compiler" in finding["message"]


@pytest.mark.slow
def test_a_failing_compiler(project):
    project.write(
        {"cxx": '#!/bin/sh\ncase $1 in --version|-v) exec g++ $1;; esac\necho "out of ink" >&2\nexit 1'}
    )
    (project.root / "cxx").chmod(0o755)
    finding = compile_finding(
        project, "return x.sin()", f"emit_registry.inductor.cpp.cxx=[{project.root}/cxx]"
    )
    assert (finding["kind"], finding["command"][0]) == ("CppCompileError", "cxx")
    assert "out of ink" in finding["output"]
    assert not [part for part in finding["command"] if part.startswith("/") or "tmp" in part]


@pytest.mark.slow
def test_an_implicit_fallback_compiles_whatever_ci_says(project, monkeypatch):
    monkeypatch.setenv("CI", "1")
    before = CUSTOM + DECOMPOSITION
    quick = "emit_registry.inductor.cpp.vec_isa_ok=false"
    done = run(project, "return twice(x).sin()", "emit_registry.compile=true", quick, before=before)
    assert done.json("emit_registry/compile.json")["findings"] == []
    assert done.json("emit_registry/op_registry.json")["missing"] == ["demo.twice.default"]


def test_a_model_that_torch_compile_refuses_is_a_finding(project):
    before = "def scripted(): return torch.jit.script(torch.nn.ReLU()), (torch.rand(4),)"
    done = run(project, "return x", "variant.model.factory=net.scripted", before=before)
    assert "torch.compile raises RuntimeError on this model" in done.text
    assert done.json("emit_registry/graph_breaks.json")["complete"] is False


@pytest.mark.slow
def test_a_compile_that_changes_the_result_fails(project):
    wrong = (
        "torch._inductor.decomposition.register_decomposition(torch.ops.demo.twice.default)(lambda x: x * 3)"
    )
    before = f"import torch._inductor.decomposition{CUSTOM}{wrong}"
    done = run(project, "return twice(x)", "emit_registry.compile=true", before=before, code=1)
    (finding,) = done.json("emit_registry/compile.json")["findings"]
    assert (finding["kind"], finding["message"]) == ("WrongResult", "output (inference) differs")
    assert "the compiled model differs from eager mode" in done.text


@pytest.mark.slow
def test_a_compile_with_dropout_and_autocast_matches_eager_mode(project):
    body = "return torch.dropout(x @ x, 0.5, True).softmax(-1)"
    settings = [
        "variant.model.modes=training",
        "variant.model.autocast=bfloat16",
        "emit_registry.compile=true",
    ]
    done = run(project, body, *settings)
    assert done.json("emit_registry/compile.json")["compared"] == ["outputs", "gradients"]
