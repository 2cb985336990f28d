"""The dispatcher judges `backend.json`, on a device that has exactly the listed and the reported kernels."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

import torchkiln

HERE = Path(__file__).parent
MODELS = [
    "mlp",
    "convolutional",
    "encoder",
    "lstm",
    "reader",
    "llama",
    "gpt2",
    "bert",
    "t5",
    "vit",
    "mixtral",
    "mamba",
]
# Torch differentiates these itself, whoever has the kernel.
COMPOSITES_ABOVE_AUTOGRAD = ["aten::linear"]


def check(project, name, kernels):
    project.write({"kernels.txt": "\n".join(kernels)})
    variant = f"variant.model.factory=zoo.{name}", "variant.model.modes=[training]"
    stage = "stages=[emit_registry]", "emit_registry=backend", "emit_registry.backend=kernels.txt"
    return project.run("variant=none", *variant, *stage)


def judge(project, name, done):
    report = done.folder / "emit_registry/backend.json"
    roots = os.pathsep.join([str(project.root), str(Path(torchkiln.__file__).with_name("models"))])
    command = [sys.executable, HERE / "judge.py", f"zoo.{name}", "kernels.txt", report]
    ran = subprocess.run(command, env={**os.environ, "PYTHONPATH": roots}, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_the_model_runs_with_the_reported_kernels_and_needs_each(project, name):
    project.write({"zoo.py": (HERE / "zoo.py").read_text()})
    bare = check(project, name, []).json("emit_registry/backend.json")["missing"]
    composites = sorted({composite for kernel in bare for composite in kernel["through"]})
    candidates = [*(kernel["name"] for kernel in bare), *composites, *COMPOSITES_ABOVE_AUTOGRAD]
    assert len(bare) > 10
    assert not any("_for_cpu" in kernel or "mkldnn" in kernel for kernel in candidates)
    for share in (0.4, 0.8):
        chosen = random.Random(f"{name} {share}").sample(candidates, int(share * len(candidates)))
        done = check(project, name, chosen)
        assert judge(project, name, done) == {"fails": "", "not_needed": [], "bad_decompositions": []}
