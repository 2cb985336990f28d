"""Generated patch sets behave the same when baked as when a plain patcher assigns them."""

import random
from pathlib import Path

import pytest

from tests.patches.baking_support import SETTINGS, bake_tree, evaluate, install, write

PATCHER = Path(__file__).with_name("plain_patcher.py").read_bytes()
CORE = """
import functools

SCALE = "core"

def deco(fn):
    @functools.wraps(fn)
    def inner(*args):
        return f"deco({fn(*args)})"
    return inner

def f(x):
    return "f"

@deco
def h(x):
    return "h+" + f(x)

if SCALE:
    def guarded(x):
        return "guarded"

class K:
    def v(self):
        return "K.v"
    @staticmethod
    def s(x):
        return "K.s"
    @classmethod
    def c(cls):
        return "K.c" + cls.__name__
    @property
    def p(self):
        return "K.p"

class L(K):
    def w(self):
        return "L.w+" + super().v()

class C:
    def __init__(self):
        super().__init__()
    def v(self):
        return "C.v"

def later():
    return "later"

TABLE = {"a": lambda x: "entry+" + f(x)}
"""
# The patcher is late, so nothing here holds an alias of a target, or a subclass of a replaced class.
USER = "from lib.core import f, h, C\ndef run():\n    return [f(0), h(0), C().v()]\n"
PROBE = """[core.f(0), core.h(0), core.guarded(0), core.K().v(), core.K.s(0), core.K().s(0), core.L.c(),
    core.K().p, core.L().v(), core.L().w(), core.C().v(), isinstance(core.C(), core.C), user.run(),
    core.TABLE["a"](0)]"""
FUNCTIONS = ["f", "h", "guarded"]
TARGETS = [*FUNCTIONS, "K.v", "K.s", "K.c", "K.p", "L.v", "L.w", "C", "C.v", "TABLE['a']", "user.h"]
CONDITIONS = [None, None, "flags.fast", "not flags.fast", "flags.debug", "flags.fast and flags.mode == 'a'"]
HEADERS = ["", "import lib.core\n", "from lib.core import later\n", "from lib import user\n"]
IMPORTS = ["lib.core", "lib.user", "port.one", "port.two"]


def replacement(rng, name, target):
    bodies = [
        f"def {name}(x):\n    return '{name}'\n",
        f"def {name}(x, y=2):\n    return '{name}' + SCALE * y\n",
        f"def {name}(x):\n    from lib.core import later\n    return '{name}' + later()\n",
        f"def {name}(x):\n    global CALLS\n    CALLS += 1\n    return '{name}' + str(CALLS)\n",
        f"@tag\ndef {name}(x):\n    return '{name}'\n",
        f"{name} = tag(lambda x: '{name}')\n",
    ]
    if target in FUNCTIONS:
        bodies.append(f"from lib.core import {target} as old_{name}\n" + calling_original(name))
    if target != "f":
        bodies += 2 * [f"from lib.core import f\ndef {name}(x):\n    return '{name}+' + f(x)\n"]
    if target in (*FUNCTIONS, "K.v", "K.s", "L.w", "TABLE['a']"):
        bodies.append(f"import lib.core\nold_{name} = lib.core.{target}\n" + calling_original(name))
    if target == "C":
        bodies = [
            f"class {name}:\n    def v(self):\n        return '{name}'\n",
            f"from lib.core import C\nclass {name}(C):\n    pass\n",
            f"import lib.core\nclass {name}(lib.core.C):\n    def v(self):\n"
            f"        return '{name}' + super().v()\n",
        ]
    return rng.choice(bodies)


def calling_original(name):
    return f"def {name}(x):\n    return '{name}+' + old_{name}(x)\n"


def wrapper(name):
    return (
        f"def {name}(fn):\n    calls = []\n    def inner(x):\n        calls.append(x)\n"
        f"        return f'{name}#{{len(calls)}}({{fn(x)}})'\n    return inner\n"
    )


def generate(rng):
    tag = "def tag(fn):\n    return lambda x: 'tag' + fn(x)\n"
    modules = {name: f"{rng.choice(HEADERS)}SCALE = '{name}'\nCALLS = 0\n{tag}" for name in ("one", "two")}
    records, taken = [], set()
    targets = [*rng.sample(TARGETS, 4), *rng.choice([[], ["f"]])]
    for number in range(rng.randint(1, 8)):
        target, module, name = rng.choice(targets), rng.choice(list(modules)), f"p{number}"
        when, force = rng.choice(CONDITIONS), rng.random() < 0.2
        wraps = target != "C" and rng.random() < 0.4
        if wraps or (target, when, force) not in taken:
            taken |= set() if wraps else {(target, when, force)}
            modules[module] += wrapper(name) if wraps else replacement(rng, name, target)
            record = {"target": f"lib.core.{target}", "wrap" if wraps else "replace": f"port.{module}.{name}"}
            if target == "user.h":
                record |= {"target": "lib.user.h", "local": True}
            records.append(record | ({"when": when} if when else {}) | ({} if wraps else {"force": force}))
    files = {f"port/{name}.py": text for name, text in modules.items()}
    files["lib/__init__.py"] = rng.choice(["", "from .core import f, C\n", "from . import user\n"])
    files["port/__init__.py"] = rng.choice(["", "from . import one\n"])
    return {**files, "lib/core.py": CORE, "lib/user.py": USER, "settings.py": SETTINGS}, records


def compare(seed, tmp_path):
    rng = random.Random(seed)
    files, records = generate(rng)
    flags = {"fast": rng.random() < 0.6, "debug": rng.random() < 0.4, "mode": rng.choice("ab")}
    files["settings.py"] += f"vars(FLAGS).update({flags!r})\n"
    source = write(tmp_path / "source", {**files, "plain_patcher.py": PATCHER})
    patching = f"import plain_patcher\nplain_patcher.apply({records!r}, {flags!r})"
    expected = evaluate(source, IMPORTS, PROBE, setup=patching)
    given = {name: value for name, value in flags.items() if rng.random() < 0.3}
    for mode, options in enumerate([{"flags": flags}, {"flags": given, "flags_from": "settings.get"}]):
        baked = bake_tree(source, records, **options)
        assert not baked.failures
        root = install(baked, write(tmp_path / str(mode), files))
        for order in (IMPORTS, rng.sample(IMPORTS, 4)[::-1], IMPORTS[:2])[mode:]:
            assert evaluate(root, order, PROBE) == expected, (records, options, order)


@pytest.mark.parametrize("seed", range(20))
def test_baked_equals_monkey_patched(seed, tmp_path):
    compare(seed, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20, 400))
def test_baked_equals_monkey_patched_on_more_seeds(seed, tmp_path):
    compare(seed, tmp_path)
