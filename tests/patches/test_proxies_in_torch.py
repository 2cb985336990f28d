"""TorchScript, `torch.fx`, autograd and checkpoints take a proxy for the real object."""

import json
import subprocess
import sys

import pytest

from tests.patches.baking_support import SETTINGS, bake_tree, install, write

FILES = {
    "lib/__init__.py": "",
    "lib/core.py": """
        import torch
        def routed(x):
            return x + 1
        def waiting(x):
            return x + 10
        def early(x):
            return x
        @torch.jit.script
        def scripted(x):
            return early(x)
        class Net(torch.nn.Module):
            def forward(self, x):
                return self.step(waiting(routed(x)))
            def step(self, x):
                return x + 100
        class Norm(torch.nn.Module):
            def forward(self, x):
                return x
        class Double(torch.autograd.Function):
            forward = staticmethod(lambda ctx, x: x * 2)
            backward = staticmethod(lambda ctx, grad: grad * 2)
        class Args:
            lr = 1
    """,
    "port/__init__.py": "",
    "port/early.py": "from lib.core import Net\ndef early(x):\n    return x + 7\n",
    "port/fixes.py": """
        import importlib, torch
        importlib.import_module("lib.core")
        def helper(x):
            return torch.relu(x)
        def routed(x):
            return helper(x) + 2
        def waiting(fn):
            def inner(x):
                return x + 20
            return inner
        def step(self, x):
            return helper(x) + 200
        class Norm(torch.nn.Module):
            def forward(self, x):
                return x + 5
        class Triple(torch.autograd.Function):
            forward = staticmethod(lambda ctx, x: x * 3)
            backward = staticmethod(lambda ctx, grad: grad * 3)
        class Args:
            lr = 2
    """,
    "settings.py": SETTINGS,
}
PATCHES = [
    {"target": "lib.core.routed", "replace": "port.fixes.routed", "when": "flags.fast"},
    {"target": "lib.core.waiting", "wrap": "port.fixes.waiting"},
    {"target": "lib.core.early", "replace": "port.early.early"},
    {"target": "lib.core.Net.step", "replace": "port.fixes.step", "when": "flags.fast"},
    {"target": "lib.core.Norm", "replace": "port.fixes.Norm", "when": "flags.fast"},
    {"target": "lib.core.Double", "replace": "port.fixes.Triple", "when": "flags.fast"},
    {"target": "lib.core.Args", "replace": "port.fixes.Args", "when": "flags.debug"},
]
SCRIPT = """
import json, torch
from lib import core
x = torch.zeros(1, requires_grad=True)
seen = {"script": torch.jit.script(core.Net())(x).item(), "at import": core.scripted(x).item()}
seen["script a function"] = torch.jit.script(core.routed)(x).item()
seen["script a class"] = torch.jit.script(core.Norm())(x).item()
seen["fx"] = torch.fx.symbolic_trace(core.Net())(x).item()
seen["gradient"] = torch.autograd.grad(core.Double.apply(x), x)[0].item()
torch.save(core.Args(), "args.pt")
seen["load"] = torch.load("args.pt", weights_only=False).lr
with torch.serialization.safe_globals([core.Args]):
    seen["load safely"] = torch.load("args.pt").lr
seen["names the support"] = b"_kiln" in open("args.pt", "rb").read()
print(json.dumps(seen))
"""


@pytest.mark.slow
def test_torch_reaches_the_real_object(tmp_path):
    baked = bake_tree(write(tmp_path, FILES), PATCHES, flags_from="settings.get")
    assert not baked.failures
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=install(baked, tmp_path), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {
        "script": 222,
        "at import": 7,
        "script a function": 2,
        "script a class": 5,
        "fx": 222,
        "gradient": 3,
        "load": 1,
        "load safely": 1,
        "names the support": False,
    }
