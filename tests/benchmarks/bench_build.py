"""A cold build of a deep model against compiling it, and how verification grows with the parameters."""

import json
import os
import sys

import yaml

from torchkiln.files.project import PACKAGE_DIR
from torchkiln.runner.config.documents import BUILTIN_CONF

from .measure import TORCHKILN, Figure, process_cost

LAYERS = 32
COMPILE = """
import json, sys, torch
from torchkiln_models.hf import build

module, (inputs,) = build(**json.loads(sys.argv[1]))
for training in (False, True):
    torch.compiler.reset()
    with torch.set_grad_enabled(training):
        output = torch.compile(module.train(training), backend="aot_eager")(**inputs)
        if training:
            output.loss.backward()
"""
NET = """
import torch

def act(x):
    return x

class Net(torch.nn.Sequential):
    def forward(self, x):
        for layer in self:
            x = x + layer(x) / len(self)
        return act(x)

def build(layers):
    return Net(*(torch.nn.Linear(64, 64) for _ in range(layers))), (torch.randn(1, 64),)
"""


def cold_build(scratch):
    args = yaml.safe_load((BUILTIN_CONF / "variant/llama.yaml").read_text())["model"]["args"]
    arguments = json.dumps({**args, "layers": LAYERS})
    models = str(PACKAGE_DIR / "models")
    build = [*TORCHKILN, "variant=llama_fused", f"variant.model.args.layers={LAYERS}"]
    pairs = [
        (
            process_cost([*build, f"cache_dir=cache-{attempt}"], cwd=scratch).wall,
            process_cost([sys.executable, "-c", COMPILE, arguments], env={"PYTHONPATH": models}).wall,
        )
        for attempt in range(2)
    ]
    ours, compiled = map(min, zip(*pairs, strict=True))
    detail = f"{ours:.1f} s / {compiled:.1f} s by the wall clock, on {len(os.sched_getaffinity(0))} cores"
    return Figure("cold llama_fused, 32 layers / compiling it", ours / compiled, at_most=0.8, detail=detail)


def verification(scratch):
    (scratch / "net.py").write_text(NET)
    (scratch / "fix.py").write_text("def act(x): return x")
    (scratch / "patches.yaml").write_text("patches: [{target: net.act, replace: fix.act}]")
    settings = ["variant=none", "variant.model.factory=net.build", "variant.patches=patches.yaml"]
    settings += ["variant.model.modes=[inference,training]", "stages=merge_patches", "cache=false"]

    def cost(layers):
        command = [*TORCHKILN, *settings, f"variant.model.args.layers={layers}"]
        return process_cost(command, cwd=scratch, repeat=3 if layers < 10_000 else 1).cpu

    # Starting takes seconds, and would hide the growth.
    start = cost(1)
    small, large = cost(1000) - start, cost(10_000) - start
    detail = f"{large:.1f} s / {small:.1f} s, besides {start:.1f} s to start"
    return Figure("verifying 20,000 parameter tensors / 2,000", large / small, at_most=12, detail=detail)


def figures(scratch):
    yield cold_build(scratch)
    yield verification(scratch)
