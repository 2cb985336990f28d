"""A small library, a model built on it, and patches for it."""

import json

CORE = """
    import torch

    def act(x):
        return torch.relu(x)

    def scale(x):
        return x * 2

    def shift(x):
        return x + 1

    def unused(x):
        return x

    class Block(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.linear = torch.nn.Linear(4, 4)

        def forward(self, x):
            return shift(scale(act(self.linear(x))))
"""
FIXES = """
    import torch

    def same_act(x):
        return torch.clamp_min(x, 0)

    def same_scale(x):
        return x + x

    def other_act(x):
        return torch.tanh(x)

    def other_gradient(x):
        return x.detach() + x

    def passing(fn):
        def inner(*args):
            return fn(*args)
        return inner

    class OtherBlock(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.linear = torch.nn.Linear(4, 4)

        def forward(self, x):
            return self.linear(x).sin()
"""
MODEL = """
    import torch
    from lib import core

    def build():
        return core.Block(), (torch.randn(3, 4),)
"""


def replace(target, patch, **more):
    return {"target": f"lib.core.{target}", "replace": f"port.fixes.{patch}", **more}


def wrap(target, patch, **more):
    return {"target": f"lib.core.{target}", "wrap": f"port.fixes.{patch}", **more}


def write_project(project, patches, *, core=CORE, fixes=FIXES, model=MODEL, **variant):
    """One record a line, from line 2 of the manifest."""
    variant = {"patches": ["patches.yaml"], **variant}
    if model:
        variant["model"] = {"factory": "model.build", "modes": ["inference", "training"]}
    project.write(
        {
            "lib/__init__.py": "",
            "lib/core.py": core,
            "port/__init__.py": "",
            "port/fixes.py": fixes,
            "model.py": model or "",
            "patches.yaml": "patches:\n" + "".join(f"- {json.dumps(each)}\n" for each in patches),
            "conf/variant/v.yaml": json.dumps(variant),
        }
    )


def bake(project, *overrides, stages="merge_patches", code=0):
    return project.run("variant=v", f"stages={stages}", *overrides, code=code)


def document(done):
    return done.json("merge_patches/patches.json")
