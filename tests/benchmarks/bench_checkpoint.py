"""The proposal for a peak, against three other ways to reach it, by the allocator and torch's counter."""

import functools
import itertools
import json
import os
import runpy
import shutil

import torch
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

from ..stages.checkpoint import zoo
from ..stages.checkpoint.allocator import backward_flops, peak_of
from .measure import TORCHKILN, Figure, process_cost

SHARES = (0.25, 0.5, 0.75)
"""Of the way from the peak of full checkpointing to that of none."""


def plan(scratch, name, peak, *more):
    command = [*TORCHKILN, "stages=resolve_ops", "cache=false", f"variant.model.factory=zoo.{name}", *more]
    cost = process_cost([*command, f"resolve_ops.checkpoint.peak={peak}"], cwd=scratch)
    return cost, json.loads((scratch / "outputs/latest/resolve_ops/ops.json").read_text())["checkpoint"]


def measure(name, change):
    torch.manual_seed(0)
    model, inputs = getattr(zoo, name)()
    model = change(model.train())
    return peak_of(model, inputs), backward_flops(model, inputs)


def checkpointing(paths, operators=()):
    def change(model):
        options = {"use_reentrant": False}
        if operators:
            options["context_fn"] = functools.partial(create_selective_checkpoint_contexts, list(operators))
        for block in map(model.get_submodule, paths):
            block.forward = functools.partial(checkpoint, block.forward, **options)
        return model

    return change


def compiled(name, share):
    torch._dynamo.reset()
    with torch._functorch.config.patch(activation_memory_budget=share):
        return measure(name, lambda model: torch.compile(model, backend="aot_eager"))


def rivals(name, study):
    """Give the peak and the recomputed FLOPs of each rival's settings, of which the first recomputes none."""
    blocks = study["blocks"]
    costly = [seen["name"] for seen in study["seen"] if seen["flops"] and not seen["overwritten"]]
    operators = [getattr(torch.ops.aten, one.removeprefix("aten::")).default for one in costly]
    lists = [some for size in range(len(operators) + 1) for some in itertools.combinations(operators, size)]
    strides = [[], *(blocks[::n] for n in range(1, len(blocks) + 1))]
    measured = {
        "every n-th block": [measure(name, checkpointing(paths)) for paths in strides],
        "a list of operators": [measure(name, checkpointing(blocks, some)) for some in reversed(lists)],
        "activation_memory_budget": [compiled(name, tenths / 10) for tenths in range(10, -1, -1)],
    }
    return {
        rival: [(peak, flops - points[0][1]) for peak, flops in points] for rival, points in measured.items()
    }


def figures(scratch):
    os.environ["KINETO_LOG_LEVEL"] = "6"
    shutil.copy(zoo.__file__, scratch)
    (scratch / "conf/variant").mkdir(parents=True)
    (scratch / "conf/variant/default.yaml").write_text(
        "model: {factory: zoo.gpt, modes: [training], args: {}}"
    )
    for name in ("gpt", "llama", "experts", "convolutional"):
        _, study = plan(scratch, name, "100%")
        none, full = (study["plans"][one]["peak_bytes"] for one in ("none", "full"))
        _, plain = measure(name, lambda model: model)
        others = rivals(name, study)
        for share in SHARES:
            budget = int(full + share * (none - full))
            plan(scratch, name, budget)
            apply = runpy.run_path(str(scratch / "outputs/latest/resolve_ops/proposed_policy.py"))["apply"]
            peak, flops = measure(name, apply)
            assert peak <= budget
            best = {
                rival: min((cost / 1e6 for height, cost in points if height <= budget), default=None)
                for rival, points in others.items()
            }
            detail = "; ".join(
                f"{rival}: {'no fit' if cost is None else f'{cost:.0f}'}" for rival, cost in best.items()
            )
            least = min(cost for cost in best.values() if cost is not None)
            label = f"{name} within {budget / 1e6:.1f} of {none / 1e6:.1f} MB"
            yield Figure(label, (flops - plain) / 1e6, "MFLOP", at_most=least, detail=detail)
    small = [f"+variant.model.args.{setting}" for setting in ("width=64", "length=64", "words=64")]
    few, many = (
        plan(scratch, "gpt", "55%", *small, f"+variant.model.args.layers={n}")[0].cpu for n in (8, 80)
    )
    idle = process_cost(
        [*TORCHKILN, "stages=resolve_ops", "cache=false", *small, "+variant.model.args.layers=0"], cwd=scratch
    ).cpu
    detail = f"{many:.1f} s against {few:.1f} s, of which starting takes {idle:.1f} s"
    yield Figure("planning 80 layers / 8 layers", many / few, at_most=12, detail=detail)
