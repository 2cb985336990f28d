"""Seeded mutants of correct patches. Plain torch says which of them change a result."""

import importlib
import random
import sys

import pytest
import torch

pytestmark = pytest.mark.slow

LIB = """
    import torch

    def silu(x):
        return x * torch.sigmoid(x)

    def rms_norm(x):
        return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-3)
"""
# Each ends in a way that blinds a careless check: a constant sum, a tiny loss, or state beside the output.
MODELS = """
    import types, torch, lib
    from torch import nn

    class Act(nn.Module):
        def forward(self, x):
            return lib.silu(lib.rms_norm(x))

    def mlp():
        return nn.Sequential(nn.Linear(6, 12), Act(), nn.Linear(12, 6), nn.LayerNorm(6)), (torch.randn(3, 6),)

    def conv():
        layers = nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), Act(), nn.Flatten(), nn.Linear(64, 5), nn.Softmax(-1)
        return nn.Sequential(*layers), (torch.randn(2, 2, 6, 6),)

    class Attention(nn.Module):
        def __init__(self):
            super().__init__()
            self.qkv, self.act = nn.Linear(8, 24), Act()

        def forward(self, x):
            q, k, v = self.qkv(x).chunk(3, -1)
            cache = Cache()
            cache.keys = self.act(k)
            return nn.functional.scaled_dot_product_attention(q, k, v), cache

    class Cache:
        pass

    def attention():
        return Attention(), (torch.randn(2, 4, 8),)

    class Recurrent(nn.Module):
        def __init__(self):
            super().__init__()
            self.gru, self.act, self.head = nn.GRU(4, 6), Act(), nn.Linear(6, 1)

        def forward(self, x):
            return {"loss": self.head(self.act(self.gru(x)[0])).square().mean() / 100}

    def recurrent():
        return Recurrent(), (torch.randn(5, 2, 4),)

    class Experts(nn.Module):
        def __init__(self):
            super().__init__()
            self.router = nn.Linear(4, 3)
            self.experts = nn.ModuleList(nn.Sequential(nn.Linear(4, 4), Act()) for _ in range(3))

        def forward(self, x):
            weight, chosen = self.router(x).softmax(-1).max(-1)
            y = torch.stack([self.experts[int(index)](row) for index, row in zip(chosen, x)])
            return types.SimpleNamespace(y=(y * weight[:, None]).log_softmax(-1).exp())

    def experts():
        return Experts(), (torch.randn(6, 4),)
"""
PATCH = """
import torch

class Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        {shared}
        return {forward}

    @staticmethod
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        {shared}
        return {backward}

def patch(x):
    return Fused.apply(x)
"""
# As sums of terms. The last term of each is zero, so that some mutants change nothing.
CORRECT = {
    "silu": {
        "shared": "s = torch.sigmoid(x)",
        "forward": ["x * (s - 0.5)", "x / 2", "0 * x"],
        "backward": ["g * s", "g * x * s * (1 - s)", "0 * g"],
    },
    "rms_norm": {
        "shared": "r = torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-3)",
        "forward": ["x * (r - 1)", "x", "0 * x"],
        "backward": ["g * r", "-x * r**3 * (g * x).mean(-1, keepdim=True)", "0 * g"],
    },
}
MUTATIONS = {"sign": -1, "scale": 1.02, "dropped term": 0}


def patch_source(target, direction=None, term=None, factor=None):
    sums = {name: list(CORRECT[target][name]) for name in ("forward", "backward")}
    if direction:
        sums[direction][term] = f"{factor} * ({sums[direction][term]})"
    return PATCH.format(shared=CORRECT[target]["shared"], **{name: " + ".join(sums[name]) for name in sums})


def results(kind, target=None, source=None):
    """The outputs of a model in float64, and their gradients along a random direction."""
    for name in ("lib", "models"):
        sys.modules.pop(name, None)
    if target:
        namespace = {}
        exec(source, namespace)
        setattr(importlib.import_module("lib"), target, namespace["patch"])
    torch.manual_seed(0)
    module, (x,) = getattr(importlib.import_module("models"), kind)()
    output = module.double()(x.double())
    if kind == "attention":
        output = output[1].keys
    elif kind == "recurrent":
        output = output["loss"]
    elif kind == "experts":
        output = output.y
    gradients = torch.autograd.grad(
        output, [*module.parameters()], torch.randn_like(output), allow_unused=True
    )
    return [output, *(gradient for gradient in gradients if gradient is not None)]


@pytest.mark.parametrize("kind", ["mlp", "conv", "attention", "recurrent", "experts"])
def test_every_mutant_that_changes_a_result_is_caught(project, monkeypatch, kind):
    variant = f"model: {{factory: models.{kind}, modes: [training]}}\npatches: [patches.yaml]"
    project.write({"lib.py": LIB, "models.py": MODELS, "conf/variant/default.yaml": variant})
    monkeypatch.syspath_prepend(project.root)
    original = results(kind)
    chance = random.Random(kind)
    mutants = [(target, None, None, None) for target in CORRECT]
    for direction in ("forward", "backward"):
        for factor in MUTATIONS.values():
            mutants.append((chance.choice([*CORRECT]), direction, chance.choice([0, 1]), factor))
        mutants.append((chance.choice([*CORRECT]), direction, 2, chance.choice([*MUTATIONS.values()])))

    changes, caught = {}, {}
    for mutant in mutants:
        target, source = mutant[0], patch_source(*mutant)
        pairs = zip(results(kind, target, source), original, strict=True)
        changes[mutant] = not all(torch.allclose(*pair, rtol=1e-9, atol=1e-12) for pair in pairs)
        project.write(
            {"fix.py": source, "patches.yaml": f"patches: [{{target: lib.{target}, replace: fix.patch}}]"}
        )
        settings = [
            "merge_patches.match_unpatched=true",
            "merge_patches.verify=false",
            "merge_patches.bisect=false",
        ]
        done = project.run("stages=merge_patches", *settings, code=None)
        (check,) = done.json("merge_patches/patches.json")["verification"]
        caught[mutant] = {"equal": False, "different": True}[check["status"]]
    assert caught == changes
    assert sum(changes.values()) == 6
