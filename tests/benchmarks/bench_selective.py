"""Merging files of 300 operators: the whole command, against torchgen's load, reduce and dump."""

import random
import sys

import yaml
from torchgen.selective_build.selector import SelectiveBuilder

from torchkiln.ops import current_catalog

from .measure import TORCHKILN, Figure, process_cost

TARGETS = {100: 10, 1000: 30}
DTYPES = ["Float", "Long", "Int", "Bool", "Half", "Double"]
FLAGS = ["is_root_operator", "is_used_for_training", "include_all_overloads"]

TORCHGEN = """
import functools, glob, sys, yaml
from torchgen.selective_build.selector import SelectiveBuilder, combine_selective_builders
builders = [SelectiveBuilder.from_yaml_path(path) for path in sorted(glob.glob(sys.argv[1]))]
with open(sys.argv[2], "w") as out:
    yaml.safe_dump(functools.reduce(combine_selective_builders, builders).to_dict(), out)
"""


def write_selections(folder, amount):
    """As a tracer writes them: flags and a model's name for each operator, and kernel dtypes."""
    names = [each.name for each in current_catalog() if each.namespace == "aten"]
    rng = random.Random(amount)
    folder.mkdir()
    for index in range(amount):
        model = f"model_{index}@v{rng.randrange(100)}"
        data = {
            "debug_info": [model],
            "operators": {
                name: {**{flag: rng.random() < 0.5 for flag in FLAGS}, "debug_info": [model]}
                for name in rng.sample(names, 300)
            },
            "kernel_metadata": {f"kernel_{tag}": rng.sample(DTYPES, 2) for tag in rng.sample(range(200), 20)},
        }
        (folder / f"{index}.yaml").write_text(yaml.dump(data, Dumper=yaml.CSafeDumper), encoding="utf-8")


def command(folder):
    return [
        *TORCHKILN,
        "variant=none",
        "stages=merge_selective",
        f"variant.selections={folder}",
        "cache=false",
    ]


def check_equal(ours, theirs):
    ours, theirs = (SelectiveBuilder.from_yaml_path(path) for path in (ours, theirs))
    assert ours.operators.keys() == theirs.operators.keys()
    assert ours.to_dict()["kernel_metadata"] == theirs.to_dict()["kernel_metadata"]
    for name, entry in theirs.operators.items():
        assert set(ours.operators[name]._debug_info) == set(entry._debug_info)
        assert ours.is_root_operator(name) >= entry.is_root_operator


def figures(scratch):
    # The catalog of operators is kept for each installation, so a first run fills it.
    write_selections(scratch / "first", 1)
    first = process_cost(command("first"), cwd=scratch)
    yield Figure("first run on an installation, which lists its operators", first.cpu, "s")
    costs = {}
    for amount, target in TARGETS.items():
        write_selections(scratch / f"ops{amount}", amount)
        ours = costs[amount] = process_cost(command(f"ops{amount}"), cwd=scratch, repeat=3)
        theirs = process_cost([sys.executable, "-c", TORCHGEN, f"ops{amount}/*", "theirs.yaml"], cwd=scratch)
        if amount == min(TARGETS):
            check_equal(
                scratch / "outputs/latest/merge_selective/selected_operators.yaml", scratch / "theirs.yaml"
            )
        detail = f"{ours.cpu:.2f} s against {theirs.cpu:.1f} s"
        yield Figure(
            f"merge {amount:,} files, faster than torchgen",
            theirs.cpu / ours.cpu,
            at_least=target,
            detail=detail,
        )
    yield Figure("cost of 1,000 files over that of 100", costs[1000].cpu / costs[100].cpu, at_most=10)
    yield Figure("peak memory for 1,000 files", costs[1000].megabytes, "MB", at_most=500)
