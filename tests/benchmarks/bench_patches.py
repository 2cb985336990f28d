"""Baking: the whole command against one libcst parse, ten times the patches, and a routed call.

To measure a patch set of your own too, set BENCH_MANIFEST to its manifest, BENCH_SOURCES to its import roots
(separated as in PATH) and BENCH_FLAGS_FROM to its `flags_from`.
"""

import collections
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import libcst

from tests.benchmarks.measure import TORCHKILN, Figure, process_cost
from tests.patches.baking_support import SETTINGS, bake_tree, install, write
from torchkiln.patches import SourceIndex, read_manifest

COMMAND = [
    *TORCHKILN,
    "variant=bench",
    "stages=merge_patches",
    "cache=false",
    "merge_patches.verify=false",
    "merge_patches.suggest_edits=false",
]
OVERLAY = "outputs/latest/merge_patches/overlay"
FUNCTION = '''
def {name}(x, scale=1.0):
    """Scale each item, and keep a running total."""
    total, kept = 0.0, []
    for index, item in enumerate(x):
        # Odd places count twice.
        if index % 2 and item is not None:
            total += math.sqrt(abs(item)) * scale * 2
        else:
            kept.append({{"index": index, "value": item, "total": total}})
    return total, [each["value"] for each in kept if each["total"] >= 0]
'''
WRAPPER = """
def {name}(fn):
    def inner(*args, **kwargs):
        return fn(*args, **kwargs)
    return inner
"""
CALLS = """
import timeit, time
from lib import core
for name in ("untouched", "folded", "routed"):
    timer = timeit.Timer("f(1)", timer=time.process_time, globals={"f": getattr(core, name)})
    print(min(timer.repeat(5, 200_000)) / 200_000 * 1e6)
"""


def generate(root, patches):
    """The proportions of a real set: three patches to a 400-line file, half of them conditional."""
    files = {"lib/__init__.py": "", "port/__init__.py": "", "settings.py": SETTINGS}
    records = []
    for number in range(patches):
        module, name, wraps = f"m{number // 3}", f"f{number % 3}", number % 3 == 2
        upstream = "import math\n" + "".join(FUNCTION.format(name=f"f{index}") for index in range(36))
        files[f"lib/{module}.py"] = upstream
        files.setdefault(f"port/{module}.py", f"import math\nfrom lib.{module} import f35\n")
        files[f"port/{module}.py"] += (WRAPPER if wraps else FUNCTION).format(name=f"new_{name}")
        record = {
            "target": f"lib.{module}.{name}",
            "wrap" if wraps else "replace": f"port.{module}.new_{name}",
        }
        records.append(record | ({"when": "flags.fast"} if number % 2 else {}))
    return write(root, {**files, "patches.yaml": json.dumps({"patches": records})})


def command_cost(root, manifest, sources, flags_from, repeat):
    variant = {"patches": [str(manifest)], "sources": list(map(str, sources)), "flags_from": flags_from}
    write(root, {"conf/variant/bench.yaml": json.dumps(variant)})
    return process_cost(COMMAND, cwd=root, repeat=repeat)


def parse_cost(root, sources):
    changed = [path.relative_to(root / OVERLAY) for path in (root / OVERLAY).rglob("*.py")]
    originals = ([folder / path for folder in (*sources, *map(Path, sys.path))] for path in changed)
    found = (next(filter(Path.is_file, candidates), None) for candidates in originals)
    texts = [path.read_bytes() for path in found if path]
    costs = []
    for _ in range(2):
        start = time.process_time()
        for text in texts:
            libcst.parse_module(text)
        costs.append(time.process_time() - start)
    return min(costs), len(texts)


def against_parsing(name, root, manifest, sources, flags_from):
    # In turns, so that a slow spell of the machine meets both sides.
    rounds = [
        (
            command_cost(root, manifest, sources, flags_from, repeat=2),
            parse_cost(root, sources),
        )
        for _ in range(3)
    ]
    cost = min((cost for cost, _ in rounds), key=lambda cost: cost.cpu)
    parsing, count = min(parsed for _, parsed in rounds)
    detail = f"{cost.cpu:.2f} s against {parsing:.2f} s for {count} files"
    yield Figure(f"{name}: command / libcst parse", cost.cpu / parsing, at_most=1.5, detail=detail)
    yield Figure(f"{name}: peak memory", cost.megabytes, "MB", at_most=500)
    return cost


def per_call(root):
    names = ("untouched", "folded", "routed")
    core = "".join(f"def {name}(x):\n    return x\n" for name in names)
    write(root, {"lib/core.py": core, "port.py": "def g(x):\n    return x\n", "settings.py": SETTINGS})
    records = [
        {"target": "lib.core.folded", "replace": "port.g", "when": "flags.given"},
        {"target": "lib.core.routed", "replace": "port.g", "when": "flags.fast"},
    ]
    install(bake_tree(root, records, flags={"given": True}, flags_from="settings.get"), root)
    output = subprocess.run([sys.executable, "-c", CALLS], cwd=root, capture_output=True, check=True).stdout
    untouched, folded, routed = map(float, output.split())
    yield Figure("added to a call by a folded condition", folded - untouched, "us")
    yield Figure("added to a call by a routed patch", routed - untouched, "us", detail="flags_from included")


def own_patch_set(root):
    manifest = Path(os.environ["BENCH_MANIFEST"]).resolve()
    sources = [Path(entry).resolve() for entry in os.environ["BENCH_SOURCES"].split(os.pathsep)]
    yield from against_parsing(manifest.name, root, manifest, sources, os.environ.get("BENCH_FLAGS_FROM"))
    records = json.loads((root / "outputs/latest/merge_patches/patches.json").read_bytes())["patches"]
    index = SourceIndex([*sources, *map(Path, sys.path)])
    plain = [
        record["status"]
        for record, patch in zip(records, read_manifest(manifest, manifest.name), strict=True)
        if patch.kind == "replace" and patch.when is None and index.resolve(patch.patch).kind == "function"
    ]
    inlined = collections.Counter(plain)["inlined"]
    share, detail = 100 * inlined / max(len(plain), 1), f"{inlined} of {len(plain)}"
    yield Figure(f"{manifest.name}: plain replacements inlined", share, "%", detail=detail)


def figures(scratch):
    if os.environ.get("BENCH_MANIFEST"):
        yield from own_patch_set(scratch / "own")
    small, large = generate(scratch / "small", 240), generate(scratch / "large", 2400)
    cost = yield from against_parsing(
        "240 generated patches", small, small / "patches.yaml", [small], "settings.get"
    )
    scaled = command_cost(large, large / "patches.yaml", [large], "settings.get", repeat=1)
    yield Figure("ten times the patches", scaled.cpu / cost.cpu, at_most=12, detail=f"{scaled.cpu:.1f} s")
    yield from per_call(scratch / "calls")
