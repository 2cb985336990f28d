import asyncio
import copy
import importlib
import inspect
import pickle
import subprocess
import sys
import textwrap
from types import SimpleNamespace

import pytest
import yaml

from torchkiln.formats.monkey import MonkeyCondition, MonkeyPlan
from torchkiln.patches.manifest import parse_manifest
from torchkiln.patches.verification.monkey_plan import monkey_patch
from torchkiln.probe.failures import BadInput
from torchkiln.probe.monkey import applier, coverage
from torchkiln.probe.monkey.conditions import compile_condition

FLAGS = {"fast": True, "debug": False, "use_args": True, "mode": "alltoall"}


@pytest.fixture
def patched(tmp_path, monkeypatch):
    """Write a small tree, import it, and apply the patches late."""

    def apply(core, fixes, patches, user="", flags=None):
        sources = {"lib/core.py": core, "lib/user.py": user, "port/fixes.py": fixes}
        sources["port/flags.py"] = f"NOW = {FLAGS!r}\ndef get():\n    return NOW\n"
        for name, text in sources.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text), "utf-8")
        monkeypatch.syspath_prepend(tmp_path)
        modules = {name[:-3].split("/")[1]: name[:-3].replace("/", ".") for name in sources}
        tree = SimpleNamespace(**{key: importlib.import_module(name) for key, name in modules.items()})
        records = parse_manifest(yaml.safe_dump({"patches": patches}), "m")
        flags_from = None if flags else "port.flags.get"
        listed = list(map(monkey_patch, records))
        applier.apply_plan(MonkeyPlan(flags=flags or {}, flags_from=flags_from, patches=listed))
        return tree

    monkeypatch.setattr(applier, "sites", [])
    yield apply
    for name in [name for name in sys.modules if name.partition(".")[0] in ("lib", "port")]:
        del sys.modules[name]


def test_it_needs_no_torch():
    code = "import sys, torchkiln.probe.monkey.applier; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


CLASSES = """
    class K:
        def __init__(self):
            super(K, self).__init__()
        def v(self):
            return "orig"
    class Other(K):
        def v(self):
            return "other+" + super().v()
"""
CLASS_FIXES = """
    from lib.core import K
    class K2(K):
        def v(self):
            return "new+" + super().v()
    def w(fn):
        return lambda self: f"w({fn(self)})"
"""


def test_a_conditional_class_follows_the_flag_with_its_method_patches(patched):
    patches = [
        {"target": "lib.core.K.v", "wrap": "port.fixes.w"},
        {"target": "lib.core.K", "replace": "port.fixes.K2", "when": "flags.fast"},
    ]
    tree = patched(CLASSES, CLASS_FIXES, patches, user="from lib.core import K")
    made = tree.user.K()
    assert (made.v(), isinstance(made, tree.core.K)) == ("w(new+orig)", True)
    tree.flags.NOW["fast"] = False
    assert (tree.user.K().v(), tree.core.Other().v()) == ("w(orig)", "other+w(orig)")


def test_a_patch_module_keeps_the_original_under_the_same_name(patched):
    fixes = "from lib.core import f\ndef g():\n    return 'new+' + f()"
    patches = [{"target": "lib.user.h", "replace": "port.fixes.g"}]
    tree = patched("def f():\n    return 'orig'", fixes, patches, user="from lib.core import f, f as h")
    assert [tree.core.f(), tree.user.f(), tree.user.h()] == ["new+orig"] * 3


def test_a_patch_that_an_adaptor_has_applied_is_not_applied_twice(tmp_path, patched):
    (tmp_path / "port").mkdir()
    adaptor = "import lib.core\ndef w(fn):\n    return lambda: fn() + 1\nlib.core.f = w(lib.core.f)"
    (tmp_path / "port/adaptor.py").write_text(adaptor, "utf-8")
    tree = patched("def f():\n    return 0", "", [{"target": "lib.core.f", "wrap": "port.adaptor.w"}])
    assert tree.core.f() == 1


def test_an_inactive_patch_is_never_imported(patched):
    patches = [{"target": "lib.core.f", "replace": "absent.g", "when": "flags.unknown and flags.debug"}]
    assert patched("def f():\n    return 0", "", patches, flags=FLAGS).core.f() == 0


def test_a_factory_waits_until_its_condition_holds(patched):
    fixes = "def mark(cls):\n    cls.marks += 1\n    return cls"
    patches = [{"target": "lib.core.K", "wrap": "port.fixes.mark", "when": "flags.debug"}]
    tree = patched("class K:\n    marks = 0", fixes, patches)
    assert tree.core.K().marks == 0
    tree.flags.NOW["debug"] = True
    assert [tree.core.K().marks, tree.core.K.marks] == [1, 1]


def test_a_patch_that_cannot_be_imported_fails_only_when_chosen(patched):
    patches = [{"target": "lib.core.f", "replace": "npu_only.g", "when": "flags.debug"}]
    tree = patched("def f():\n    return 0", "", patches)
    assert tree.core.f() == 0
    tree.flags.NOW["debug"] = True
    with pytest.raises(BadInput, match="no module named 'npu_only'"):
        tree.core.f()


def test_a_property_keeps_its_setter(patched):
    core = """
        class K:
            p = property(lambda self: self.x, lambda self, value: vars(self).update(x=value))
    """
    patches = [{"target": "lib.core.K.p", "replace": "port.fixes.g", "when": "flags.fast"}]
    made = patched(core, "def g(self):\n    return -self.x", patches).core.K()
    made.p = 3
    assert made.p == -3


def test_a_wrapper_passes_over_a_target_that_is_not_defined_here(patched):
    core = "if False:\n    def f(): pass\n    class K:\n        def v(self): pass"
    patches = [{"target": f"lib.core.{name}", "wrap": "port.fixes.w"} for name in ("f", "K.v")]
    assert not {"f", "K"} & set(vars(patched(core, "def w(fn):\n    return fn", patches).core))
    assert coverage.reached({}) == {0: False, 1: False}


def test_an_import_needs_no_flags(patched, tmp_path):
    patches = [{"target": "lib.core.K", "replace": "port.fixes.K2", "when": "flags.fast"}]
    tree = patched(CLASSES, CLASS_FIXES, patches)
    tree.flags.NOW.clear()
    late = "from lib.core import K\nclass Late(K):\n    other: K | None\nVALUE = K().v()"
    (tmp_path / "lib/late.py").write_text(late, "utf-8")
    importlib.invalidate_caches()
    module = importlib.import_module("lib.late")
    assert (module.Late.__bases__, module.VALUE) == ((tree.fixes.K,), "orig")
    with pytest.raises(AttributeError, match="nothing supplies the flag 'fast'"):
        tree.core.K()


def test_reach_is_told_for_each_patch(patched):
    core = """
        def a(): pass
        def b(): pass
        def c(): pass
        def d(): pass
        class K: pass
        class L: pass
        TABLE = {"d": d}
    """
    fixes = """
        import functools
        def w(fn):
            return functools.wraps(fn)(lambda: fn())
        def g(): pass
        def h(): pass
        class K2: pass
        class L2:
            def v(self): pass
    """
    patches = [
        {"target": "lib.core.a", "wrap": "port.fixes.w"},
        {"target": "lib.core.b", "wrap": "port.fixes.w"},
        {"target": "lib.core.c", "replace": "port.fixes.g", "when": "flags.debug"},
        {"target": "lib.core.d", "replace": "port.fixes.h"},
        {"target": "lib.core.K", "replace": "port.fixes.K2"},
        {"target": "lib.core.L", "replace": "port.fixes.L2"},
    ]
    core = patched(core, fixes, patches).core
    with coverage.running_code() as seen:
        kept = [core.a(), core.c(), core.TABLE["d"](), core.K()]
    assert coverage.reached(seen) == {0: True, 1: False, 2: False, 3: True, 4: True, 5: False}
    assert type(kept[-1]).__name__ == "K2"


def on(target, patch, flag="fast", kind="replace"):
    return {"target": f"lib.core.{target}", kind: f"port.fixes.{patch}", "when": f"flags.{flag}"}


def test_a_routed_class_and_its_instances_pickle_and_copy(patched):
    tree = patched(CLASSES, CLASS_FIXES, [on("K", "K2", "debug")])
    for duplicate in (copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))):
        made = tree.core.K()
        made.state = 3
        assert (duplicate(made).v(), duplicate(made).state) == ("orig", 3)
        assert duplicate(tree.core.K) is tree.core.K
    tree.flags.NOW["debug"] = True
    assert pickle.loads(pickle.dumps(tree.core.K())).v() == "new+orig"
    assert issubclass(tree.core.K, tree.fixes.K2)


def test_a_routed_enumeration_has_the_chosen_members(patched):
    source = "import enum\nK = enum.Enum('K', '{}')"
    chosen = patched(source.format("A"), source.format("A B"), [on("K", "K")]).core.K
    assert (len(chosen), [each.name for each in chosen], chosen["B"].value) == (2, ["A", "B"], 2)


def test_a_router_has_the_chosen_signature_and_the_shared_kind(patched):
    source = """
        import contextlib
        def f({}):
            yield (yield 1)
        async def h():
            yield (yield 1)
        def managed():
            yield 2
    """
    patches = [on("f", "f"), on("h", "h"), on("managed", "contextlib.contextmanager", kind="wrap")]
    tree = patched(source.format(""), source.format("extra=0"), patches)
    assert str(inspect.signature(tree.core.f)) == "(extra=0)"
    assert inspect.isgeneratorfunction(tree.core.f)
    assert inspect.isasyncgenfunction(tree.core.h)

    async def drive(steps):
        return [await steps.asend(None), await steps.asend(5), *[each async for each in steps]]

    steps = tree.core.f()
    assert [next(steps), steps.send(5), *steps] == asyncio.run(drive(tree.core.h())) == [1, 5]
    with tree.core.managed() as value:
        assert value == 2
    tree.flags.NOW.clear()
    assert str(inspect.signature(tree.core.f)) == "()"


def test_a_routed_object_keeps_its_attributes(patched):
    core = "import functools\n@functools.cache\ndef f():\n    return 0"
    f = patched(core, "def g():\n    return 1", [on("f", "g", "debug")]).core.f
    assert (f(), f(), f.cache_info().hits) == (0, 0, 1)


@pytest.mark.parametrize("order", [1, -1])
def test_a_patch_that_is_a_target_is_patched_first(patched, order):
    patches = [
        {"target": "lib.core.f", "replace": "port.fixes.g"},
        {"target": "port.fixes.g", "wrap": "lib.user.w"},
    ]
    user = "def w(fn):\n    return lambda: fn() + 1"
    assert patched("def f(): return 0", "def g(): return 10", patches[::order], user=user).core.f() == 11


def test_explicit_super_means_the_original_under_a_replacement_that_extends_it(patched):
    tree = patched(CLASSES, CLASS_FIXES, [{"target": "lib.core.K", "replace": "port.fixes.K2"}])
    assert (tree.core.K().v(), tree.core.Other().v()) == ("new+orig", "other+orig")


def test_explicit_super_works_in_a_patch_for_a_routed_class(patched):
    user = "from lib.core import Other\ndef v(self):\n    return 'v+' + super(Other, self).v()"
    patches = [on("Other", "K2", "debug"), {"target": "lib.core.Other.v", "replace": "lib.user.v"}]
    assert patched(CLASSES, CLASS_FIXES, patches, user=user).core.Other().v() == "v+orig"


def test_an_inherited_method_that_is_off_keeps_the_order_of_bases(patched):
    core = textwrap.dedent(CLASSES) + "class L(K): pass\nclass Both(L, Other): pass"
    tree = patched(core, "def g(self): return 'new'", [on("L.v", "g", "debug")])
    assert (tree.core.L().v(), tree.core.Both().v()) == ("orig", "other+orig")
    tree.flags.NOW["debug"] = True
    assert tree.core.Both().v() == "new"


def test_a_class_method_of_another_class_is_not_bound_twice(patched):
    source = "class {}:\n    @classmethod\n    def c(cls):\n        return cls.__name__"
    assert patched(source.format("K"), source.format("P"), [on("K.c", "P.c")]).core.K.c() == "P"


def test_a_constant_is_rebound_only_where_it_was_imported(patched):
    fixes = "SIZE = 8\nBIG = 16"
    tree = patched(
        "SIZE = 8", fixes, [{"target": "lib.user.SIZE", "replace": "port.fixes.BIG"}], "from .core import *"
    )
    assert (tree.core.SIZE, tree.user.SIZE, tree.fixes.SIZE) == (16, 16, 8)


def test_a_patch_that_is_off_is_taken_back_if_an_adaptor_applies_it(tmp_path, patched):
    (tmp_path / "port").mkdir()
    (tmp_path / "port/adaptor.py").write_text("import lib.core\ng = lib.core.f = lambda: 1", "utf-8")
    patches = [
        {"target": "lib.core.f", "replace": "port.adaptor.g", "when": "flags.debug"},
        {"target": "lib.core.h", "replace": "port.adaptor.g"},
    ]
    core = patched("f = lambda: 0\nh = lambda: 0", "", patches, flags=FLAGS).core
    assert (core.f(), core.h()) == (0, 1)


@pytest.mark.parametrize(
    ("text", "assume", "answer"),
    [
        ("int(flags.tp) > 1", {}, True),
        ("getattr(flags, 'absent', False)", {}, False),
        ("chip()", {"absent.chip": False}, False),
        ("chip('a') and not chip('b')", {"absent.chip": False, 'absent.chip("a")': True}, True),
        ("chip.kind == 'A2'", {"absent": {"chip": {"kind": "A2"}}}, True),
    ],
)
def test_a_condition_is_decided_before_the_model_runs(text, assume, answer):
    when = MonkeyCondition(text=text, imports=["builtins.int", "builtins.getattr", "absent.chip"])
    assert compile_condition(when, MonkeyPlan(flags={"tp": "2"}, assume=assume)) is answer
