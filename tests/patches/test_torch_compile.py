"""Baked code traces under torch.compile without a graph break, even when tracing is its first use."""

import subprocess
import sys

import pytest

from tests.patches.baking_support import SETTINGS, bake_tree, install, write

FILES = {
    "lib/__init__.py": "",
    "lib/core.py": """
        import torch
        def inlined(x):
            return x
        def waiting(x):
            return x + 1
        def routed(x):
            return x
        def computed(x):
            return x
        class Scale:
            factor = 1
            def apply(self, x):
                return x
        class Net(torch.nn.Module):
            def forward(self, x):
                return x
            def step(self, x):
                return x
            @staticmethod
            def static(x):
                return x
        def run(net, x):
            x = computed(routed(waiting(inlined(x))))
            return Scale().apply(net.static(net.step(net(x)))) * Scale.factor
    """,
    # A package that runs imports of its own makes every binding wait for first use.
    "port/__init__.py": "def start():\n    import lib.core\nstart()\n",
    "port/first.py": "TWO = 2\ndef double(x):\n    return x * TWO\n",
    "port/fixes.py": """
        def add(fn):
            def inner(*args):
                return fn(*args) + 10
            return inner
        def triple(*args):
            return args[-1] * 3
        computed = add(triple)
        class Scale:
            factor = 5
            def apply(self, x):
                return x - 1
    """,
    "settings.py": SETTINGS + "def is_on(flags):\n    return flags.use_args\n",
}
PATCHES = [
    {"target": "lib.core.inlined", "replace": "port.first.double"},
    {"target": "lib.core.waiting", "wrap": "port.fixes.add"},
    {"target": "lib.core.routed", "replace": "port.fixes.triple", "when": "flags.fast"},
    {"target": "lib.core.computed", "replace": "port.fixes.computed", "when": "flags.fast"},
    {"target": "lib.core.Scale", "replace": "port.fixes.Scale", "when": "flags.fast"},
    {"target": "lib.core.Net.forward", "wrap": "port.fixes.add", "when": "flags.mode == 'alltoall'"},
    {"target": "lib.core.Net.step", "wrap": "port.fixes.add"},
    {"target": "lib.core.Net.static", "replace": "port.fixes.triple", "when": "flags.fast"},
]
SCRIPT = """
import torch, settings
from lib import core
compiled, net, x = torch.compile(core.run, fullgraph=True, backend="eager"), core.Net(), torch.ones(1)
for settings.FLAGS.fast in (True, False):
    print(compiled(net, x).item(), core.run(net, x).item())
"""


@pytest.mark.slow
def test_no_graph_break_and_the_graph_follows_the_flag(tmp_path):
    baked = bake_tree(write(tmp_path, FILES), PATCHES, flags_from="settings.get")
    assert [record.status for record in baked.records[:3]] == ["inlined", "bound", "routed"]
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=install(baked, tmp_path), capture_output=True, text=True
    )
    assert done.stdout.split() == ["2200.0", "2200.0", "33.0", "33.0"], done.stderr
