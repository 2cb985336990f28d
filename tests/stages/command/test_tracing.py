"""`resolve_ops` on a user's own command, and what is said when that command goes wrong."""

import json
import os
import subprocess
import sys

import pytest

from tests.stages.command.support import RANKS, TORCHRUN, operators, origins, write_command

DISPATCH_MODE = """
import json, runpy, sys, torch, torch._dynamo
from torch.utils._python_dispatch import TorchDispatchMode

class Log(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        seen.add(operator.name())
        return operator(*args, **(kwargs or {}))

seen = set()
sys.argv = sys.argv[1:]
with Log():
    runpy.run_path(sys.argv[0], run_name="__main__")
print(json.dumps(sorted(seen)))
"""


def trace(project, *overrides, code=0):
    return project.run("stages=resolve_ops", *overrides, code=code)


def test_a_training_script_is_traced_from_its_start_to_its_third_step(project):
    write_command(project, ["python", "train.py", "1000", "--bf16"], save_ops=["aten.addmm.default"])
    done = trace(project)

    printed = subprocess.check_output([sys.executable, "-c", DISPATCH_MODE, "train.py", "3", "--bf16"])
    dispatched = json.loads(printed.splitlines()[-1])
    assert len(dispatched) > 40
    assert set(dispatched) <= operators(done).keys()

    assert origins(done, "aten::linalg_qr") == ["(initialisation)"]
    assert origins(done, "aten::addcdiv_") == ["(optimizer)"]
    assert origins(done, "aten::linalg_vector_norm") == ["(clipping)"]
    assert origins(done, "aten::randint") == ["(script)"]
    assert sorted(origins(done, "aten::sigmoid_backward")) == ["Net.blocks.0", "Net.blocks.1"]
    assert "(autocast)" in origins(done, "aten::_to_copy")
    assert operators(done)["aten::embedding"]["calls"] == {
        "inference": {"count": 40, "as_root": 40},
        "training": {"count": 3, "as_root": 3},
    }

    document = done.json("resolve_ops/ops.json")
    assert (document["model"]["class"], document["model"]["steps"]) == ("Net", 3)
    assert document["checkpoint"]["blocks"] == ["blocks.0", "blocks.1"]
    assert document["checkpoint"]["plans"]["list"]["gradients_equal"]
    log = (done.folder / "probe.log").read_text()
    assert "step 2 done" in log and "step 3 done" not in log and "cleaned up" in log


@pytest.mark.slow
def test_without_an_optimizer_each_call_is_a_step(project):
    serve = "import torch, lib\nlib.Net().eval().generate(torch.zeros(1, 2, dtype=torch.long), 10**9)"
    write_command(project, ["python", "-m", "app.serve"], {"app/serve.py": serve}, steps=4)
    done = trace(project)
    assert origins(done, "aten::multinomial") == ["(generate)"]
    assert operators(done)["aten::embedding"]["count"] == 4
    assert list(done.json("resolve_ops/ops.json")["model"]["modes"]) == ["inference"]


@pytest.mark.slow
def test_pytest_is_a_command(project):
    test = """
        import pytest, torch, lib

        @pytest.mark.parametrize("length", range(1, 9))
        def test_shape(length):
            assert lib.Net()(torch.zeros(1, length, dtype=torch.long)).shape == (1, length, 20)
    """
    write_command(project, ["pytest", "-q", "test_net.py"], {"test_net.py": test})
    assert operators(trace(project))["aten::embedding"]["count"] == 3


@pytest.mark.slow
def test_each_rank_is_traced(project):
    write_command(project, [*TORCHRUN, "ranks.py"], {"ranks.py": RANKS})
    done = project.run("emit_registry.scan=", "emit_registry.max_breaks=0")
    assert operators(done)["aten::erfinv"]["ranks"] == [1]
    assert operators(done)["c10d::allreduce_"]["ranks"] == [0, 1]
    assert origins(done, "aten::embedding") == ["Net.embed"]


@pytest.mark.slow
def test_the_cache_knows_the_script_and_the_data_that_it_reads(project):
    script = """
        import torch
        net = getattr(torch.nn, open("kind.txt").read().strip())()
        while True:
            net(torch.ones(2))
    """
    write_command(project, ["python", "run.py"], {"run.py": script, "kind.txt": "Tanh"})
    assert "aten::tanh" in operators(trace(project))
    assert trace(project).statuses == {"resolve_ops": "cached"}
    project.write({"kind.txt": "ReLU"})
    assert "aten::relu" in operators(trace(project))
    project.write({"run.py": script.replace("ones", "zeros")})
    assert "aten::zeros" in operators(trace(project))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("print('nothing to do')", "ended without calling a module. No Python that it started imported"),
        ("import torch; print('nothing to do')", "ended without calling a module. The model is whatever"),
        ("{call}; print('nothing to do')", "ended after 1 of 3 steps. Set variant.model.steps=1"),
        ("{call}; print('nothing to do'); raise SystemExit(7)", "exited with status 7 after 1 of 3 steps"),
        ("{call}; print('nothing to do'); 1 / 0", "failed after 1 of 3 steps: ZeroDivisionError"),
    ],
)
def test_a_command_that_ends_too_soon_is_named_with_its_last_output(project, script, said):
    script = script.format(call="import torch; torch.nn.ReLU()(torch.ones(1))")
    write_command(project, ["python", "run.py"], {"run.py": script})
    text = trace(project, code=1).text
    assert f"`python run.py` {said}" in text
    assert "nothing to do" in text.partition("Its last output:")[2]
    assert "pipeline/probe" not in text


@pytest.mark.slow
def test_a_command_that_hangs_leaves_no_process(project):
    script = """
        import os, subprocess, time
        helper = subprocess.Popen(["sleep", "600"], start_new_session=True)
        open("pids", "w").write(f"{os.getpid()} {helper.pid}")
        print("waiting for the cluster")
        time.sleep(600)
    """
    write_command(project, ["python", "run.py"], {"run.py": script})
    text = trace(project, "probe.timeout=4", code=1).text
    assert "was still running at its time limit of 4 s, before it called a module" in text
    assert "waiting for the cluster" in text
    assert not any(os.path.exists(f"/proc/{pid}") for pid in (project.root / "pids").read_text().split())


@pytest.mark.slow
def test_a_second_profiler_is_refused_in_plain_words(project):
    script = "import torch\nwith torch.profiler.profile():\n    torch.nn.ReLU()(torch.ones(1))"
    write_command(project, ["python", "run.py"], {"run.py": script})
    assert "torch's profiler cannot run twice" in trace(project, code=1).text


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        (["variant.model.command=[train.py]"], "Write [python, train.py]"),
        (["variant.model.command=[python,-I,train.py]"], "cannot be watched"),
        (["variant.model.factory=lib.build"], "has a factory and a command"),
        (["variant.model.autocast=bfloat16"], "variant.model.autocast is for a factory"),
        (["variant.model.steps=0"], "steps must be at least 1"),
        (["probe.jobs=0"], "probe.jobs must be at least 1"),
    ],
)
def test_bad_settings(project, overrides, said):
    write_command(project, ["python", "train.py"])
    assert said in trace(project, *overrides, code=2).text


def test_a_variants_command_replaces_its_parents_and_keeps_equal_words(project):
    write_command(project, ["python", "train.py"])
    project.write(
        {"conf/variant/b.yaml": "extends: [default]\nmodel: {command: [python, b.py, -a, 1, -b, 1]}"}
    )
    printed = " ".join(project.run("variant=b", "--cfg", "job").stdout.split())
    assert "command: - python - b.py - -a - '1' - -b - '1' steps" in printed
