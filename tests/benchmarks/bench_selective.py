"""Merging files of 300 operators: the whole command, against torchgen's load, reduce and dump."""

import random
import sys

import yaml
from torchgen.selective_build.selector import SelectiveBuilder

from torchkiln.ops import current_catalog

from .measure import TORCHKILN, Figure, process_cost

TARGETS = {100: 5, 1000: 8}
DTYPES = ["Float", "Long", "Int", "Bool", "Half", "Double"]
FLAGS = ["is_root_operator", "is_used_for_training", "include_all_overloads"]
LAYOUTS = ["traced", "named", "merged", "flow", "flags only"]

TORCHGEN = """
import functools, glob, sys, yaml
from torchgen.selective_build.selector import SelectiveBuilder, combine_selective_builders
builders = [SelectiveBuilder.from_yaml_path(path) for path in sorted(glob.glob(sys.argv[1]))]
with open(sys.argv[2], "w") as out:
    yaml.safe_dump(functools.reduce(combine_selective_builders, builders).to_dict(), out)
"""


def entry(layout, name, models, rng):
    """One operator, as each kind of tool writes it."""
    flags = {flag: rng.random() < 0.5 for flag in FLAGS}
    if layout == "merged":
        return {**flags, "debug_info": rng.sample(models, rng.randint(1, 3))}
    extra = {"traced": {"debug_info": models[:1]}, "named": {"debug_info": models[:1], "name": name}}
    return {**flags, **extra.get(layout, {})}


def write_selections(folder, amount):
    """The layouts take turns. Half of the files draw on 500 common operators, and half on all of aten."""
    names = [each.name for each in current_catalog() if each.namespace == "aten"]
    rng = random.Random(amount)
    pools = [names, rng.sample(names, 500)]
    folder.mkdir()
    for index in range(amount):
        layout = LAYOUTS[index % len(LAYOUTS)]
        models = [f"model_{index}_{part}@v{rng.randrange(100)}" for part in range(10)]
        data = {
            "debug_info": models[:1],
            "operators": {
                name: entry(layout, name, models, rng) for name in rng.sample(pools[index % 2], 300)
            },
            "kernel_metadata": {f"kernel_{tag}": rng.sample(DTYPES, 2) for tag in rng.sample(range(200), 20)},
        }
        text = yaml.dump(
            data, Dumper=yaml.CSafeDumper, default_flow_style=None if layout == "flow" else False
        )
        (folder / f"{index}.yaml").write_text(text, encoding="utf-8")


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
        assert set(ours.operators[name]._debug_info) >= set(entry._debug_info or ())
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
