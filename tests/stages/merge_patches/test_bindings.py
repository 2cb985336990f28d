"""A bake is held to what the port's own patching code does, with no model."""

import pytest

from tests.stages.merge_patches.support import bake, document, replace, wrap, write_project

CORE = """
    def act(x):
        return "act"

    def scale(x):
        return "scale"

    class Block:
        def forward(self, x):
            return act(x)

    class Config:
        size = 1

    class Wide(Config):
        pass

    TABLE = {"a": lambda x: "entry"}
    LIMIT = 1
"""
FIXES = """
    def fast(x):
        return "fast"

    def other(x):
        return "other"

    def timed(fn):
        return lambda *args: ("timed", fn(*args))

    def logged(fn):
        return lambda *args: ("logged", fn(*args))

    class Big:
        size = 2

    def mark(cls):
        cls.marked = True
"""
HEAD = "import sys\nfrom lib import core\nfrom port import fixes\n"


def check(project, adaptor, patches, *overrides, code=0, more=None, **variant):
    write_project(project, patches, core=CORE, fixes=FIXES, model=None, patcher="adaptor", **variant)
    project.write({"adaptor.py": HEAD + adaptor, **(more or {})})
    return bake(project, *overrides, code=code)


def differences(done):
    return [(found["kind"], found["name"]) for found in document(done)["bindings"]["differences"]]


def test_globals_members_and_entries_match(project):
    adaptor = (
        "core.act = fixes.fast\n"
        "core.Block.forward = fixes.logged(fixes.timed(core.Block.forward))\n"
        "core.TABLE['a'] = fixes.other\n"
    )
    patches = [
        replace("act", "fast"),
        wrap("Block.forward", "timed"),
        wrap("Block.forward", "logged"),
        replace("TABLE['a']", "other"),
    ]
    done = check(project, adaptor, patches)
    assert differences(done) == []
    assert f"matches the patcher in {document(done)['bindings']['compared']} bindings" in done.text


WRONG = {
    "another patch": ("core.act = fixes.other", [replace("act", "fast")], "lib.core.act"),
    "a patch too many": ("", [replace("act", "fast")], "lib.core.act"),
    "a patch too few": (
        "core.act = fixes.fast\ncore.scale = fixes.other",
        [replace("act", "fast")],
        "lib.core.scale",
    ),
    "the order of wrappers": (
        "core.act = fixes.timed(fixes.logged(core.act))",
        [wrap("act", "timed"), wrap("act", "logged")],
        "lib.core.act",
    ),
    "a wrapper twice": (
        "core.act = fixes.timed(fixes.timed(core.act))",
        [wrap("act", "timed")],
        "lib.core.act",
    ),
    "an entry": (
        "core.act = core.TABLE['a'] = fixes.fast",
        [replace("act", "fast")],
        "lib.core.TABLE['a']",
    ),
    "the bases of a class in another module": (
        "import lib.user\ncore.act = fixes.fast\nlib.user.Own.__bases__ = (core.Config,)",
        [replace("act", "fast")],
        "lib.user.Own.__bases__[0]",
    ),
    "a constant": ("core.act = fixes.fast\ncore.LIMIT = 2", [replace("act", "fast")], "lib.core.LIMIT"),
    "a class's setting": (
        "core.act = fixes.fast\ncore.Config.size = 2",
        [replace("act", "fast")],
        "lib.core.Config.size",
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_manifest_fails_by_name(project, name):
    adaptor, patches, where = WRONG[name]
    user = "class Base: pass\nclass Own(Base): pass"
    done = check(project, adaptor, patches, code=1, more={"lib/user.py": user})
    assert differences(done) == [("different", where)]
    assert where in done.text


def test_a_difference_has_both_answers_and_the_line_and_can_be_accepted(project):
    arguments = project, "core.act = fixes.other", [replace("act", "fast")]
    failed = check(*arguments, code=1)
    (found,) = document(failed)["bindings"]["differences"]
    assert (found["patcher"], found["records"]) == ("port.fixes.other", ["patches.yaml:2"])
    assert "port.fixes.fast" in found["baked"]
    assert "port.fixes.other" in (failed.folder / "report.html").read_text("utf-8")
    accepted = check(*arguments, "merge_patches.accept_differences=[lib.core.act,lib.gone]")
    assert "but for 1 accepted difference" in accepted.text
    assert "nothing differs at lib.gone" in accepted.text


def test_what_a_late_patch_misses_fails_until_it_is_accepted(project):
    arguments = project, "import lib.user\ncore.act = fixes.fast\ncore.Config = fixes.Big"
    patches = [replace("act", "fast"), replace("Config", "Big")]
    more = {"lib/user.py": "from lib.core import act as alias"}
    failed = check(*arguments, patches, more=more, code=1)
    assert differences(failed) == [("late", "lib.core.Wide.__bases__[0]"), ("late", "lib.user.alias")]
    check(*arguments, patches, "merge_patches.accept_late_misses=true", more=more)


def test_a_function_that_is_older_than_its_patched_decorator_is_a_late_miss(project):
    more = {
        "lib/jit.py": "def fuse(fn):\n    return fn",
        "lib/user.py": "from lib.jit import fuse\n\n@fuse\ndef gelu(x):\n    return x",
    }
    adaptor = "import lib.user\nlib.jit.fuse = lib.user.fuse = fixes.timed"
    patches = [{"target": "lib.jit.fuse", "replace": "port.fixes.timed"}]
    done = check(project, adaptor, patches, more=more, code=1)
    assert differences(done) == [("late", "lib.user.gelu")]


def test_a_subclass_that_is_older_than_a_patched_hook_is_one_late_miss(project):
    adaptor = "core.Config.__init_subclass__ = hook.hook"
    more = {"hook.py": "@classmethod\ndef hook(cls):\n    cls.first = cls.second = len"}
    patches = [{"target": "lib.core.Config.__init_subclass__", "replace": "hook.hook"}]
    done = check(project, f"import hook\n{adaptor}", patches, more=more, code=1)
    assert differences(done) == [("late", "lib.core.Wide.first")]


@pytest.mark.parametrize(("argv", "code"), [(["--fast"], 0), ([], 0), (["--fast", "--invert"], 1)])
def test_a_routed_patch_is_resolved_under_the_patchers_flags(project, argv, code):
    adaptor = (
        "import argparse\nparser = argparse.ArgumentParser()\n"
        "parser.add_argument('--fast', action='store_true')\n"
        "parser.add_argument('--invert', action='store_true')\n"
        "args = parser.parse_args()\n"
        "if args.fast != args.invert:\n    core.act = fixes.fast"
    )
    more = {"settings.py": "def get():\n    raise RuntimeError('not yet')"}
    patches = [replace("act", "fast", when="flags.fast")]
    done = check(
        project, adaptor, patches, more=more, code=code, patcher_argv=argv, flags_from="settings.get"
    )
    assert differences(done) == [("different", "lib.core.act")] * code


def test_a_routed_patch_that_the_flags_leave_open_is_named(project):
    patches = [replace("act", "fast", when="flags.fast")]
    done = check(project, "core.act = fixes.fast", patches, flags_from="argparse.Namespace")
    assert [found["name"] for found in document(done)["bindings"]["unresolved"]] == ["lib.core.act"]
    assert "1 not compared" in done.text


def test_an_absent_package_is_named_with_the_line_to_add(project):
    arguments = project, "import vendor_sdk\ncore.act = fixes.fast", [replace("act", "fast")]
    assert "`stubs: [vendor_sdk]`" in check(*arguments, code=1).text
    assert differences(check(*arguments, stubs=["vendor_sdk"])) == []


def test_a_registration_in_a_loop_is_applied_twice_unless_it_is_retired(project):
    manager = (
        "from lib import core\n"
        "def register_patch(target, patch):\n"
        "    name = target.rpartition('.')[2]\n"
        "    setattr(core, name, patch(getattr(core, name)))\n"
    )
    loop = (
        "from port import fixes, manager\n"
        "for name in ('act', 'scale'):\n"
        "    manager.register_patch('lib.core.' + name, fixes.timed)\n"
    )
    more = {"port/manager.py": manager, "port/loop.py": loop}
    patches = [wrap(name, "timed") for name in ("act", "scale")]
    adaptor = "import port.loop\nsys.modules['made_up'] = type(sys)('made_up')"
    accept = "merge_patches.accept_differences=[made_up]"
    twice = check(project, adaptor, patches, accept, more=more, code=1)
    assert [name for kind, name in differences(twice) if kind == "different"] == [
        "lib.core.act",
        "lib.core.scale",
    ]
    retired = [{**patch, "retires": ["port.loop"]} for patch in patches]
    assert differences(check(project, adaptor, retired, accept, more=more)) == [("unbaked", "made_up")]


def test_with_neither_patcher_nor_model_a_changed_module_must_import(project):
    core = f"{CORE}\n    import lib.user"
    fixes = "def act(x):\n    return None"
    write_project(project, [replace("act", "act")], core=core, fixes=fixes, model=None)
    project.write({"lib/user.py": "from lib.core import act\nLENGTH = len(act(1))"})
    assert "cannot be imported, though the original can: TypeError" in bake(project, code=1).text
    project.write({"lib/user.py": "import vendor_sdk"})
    assert "not checked, for want of vendor_sdk" in bake(project).text


def test_the_model_is_compared_under_the_patcher_too(project):
    write_project(project, [replace("act", "same_act")], patcher="adaptor")
    project.write({"adaptor.py": f"{HEAD}core.act = fixes.same_act"})
    (model,) = document(bake(project))["verification"]
    assert model["status"] == "equal"
    setting = "import torch\ntorch.set_default_dtype(torch.double)"
    project.write({"adaptor.py": f"{HEAD}core.act = fixes.same_act\n{setting}"})
    done = bake(project, code=1)
    assert [model["status"] for model in document(done)["verification"]] == ["different"]


@pytest.mark.slow
def test_torchs_own_import_is_served_the_original_of_a_patch_that_needs_torch(project):
    fixes = """
        import torch.nn
        LAYER = torch.nn.Linear
        def counted(function):
            return lambda *args, **kwargs: function(*args, **kwargs)
        """
    adaptor = """
        import sys, torch, port.fixes
        original = torch.utils._pytree._private_register_pytree_node
        torch.utils._pytree._private_register_pytree_node = port.fixes.counted(original)
        """
    patches = [{"target": "torch.utils._pytree._private_register_pytree_node", "wrap": "port.fixes.counted"}]
    write_project(project, patches, fixes=fixes, model=None, patcher="adaptor")
    project.write({"adaptor.py": adaptor})
    done = bake(project, "merge_patches.accept_late_misses=true")
    assert {kind for kind, _ in differences(done)} <= {"late"}


def test_a_patching_function_runs_once_before_the_model(project):
    fixes = "def halved(function):\n    return lambda x: function(x) / 2"
    write_project(project, [wrap("act", "halved")], fixes=fixes, patcher="adaptor.apply")
    project.write({"adaptor.py": f"{HEAD}def apply():\n    core.act = fixes.halved(core.act)"})
    assert [model["status"] for model in document(bake(project))["verification"]] == ["equal"]
