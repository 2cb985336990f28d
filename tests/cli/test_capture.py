"""`capture`, from the command line to a baked and proven model."""

import subprocess
import sys
import textwrap

import pytest
import yaml

LIB = {
    "lib/__init__.py": "",
    "lib/core.py": """
        import torch

        def scale(x):
            return x * 2

        def shift(x):
            return x + 1

        def unused(x):
            return x

        def pick(x):
            return x

        TABLE = {"act": torch.relu}
        LIMIT = 3

        class Settings:
            gain = 1.0

        SETTINGS = Settings()

        class Base(torch.nn.Module):
            def inherited(self, x):
                return x

        class Net(Base):
            def __init__(self):
                super().__init__()
                self.linear = torch.nn.Linear(4, 4)

            @staticmethod
            def static(x):
                return x

            @classmethod
            def of_class(cls, x):
                return x

            @property
            def size(self):
                return 1

            def method(self, x):
                return x

            def forward(self, x):
                x = self.of_class(self.static(self.method(self.inherited(self.linear(x))))) * self.size
                return TABLE["act"](pick(shift(scale(x)))) * SETTINGS.gain

        class Spare:
            pass
        """,
    "lib/user.py": "from .core import scale\n",
    "models.py": """
        import torch

        def build():
            from lib import core

            return core.Net(), (torch.randn(2, 4),)
        """,
    "conf/variant/net.yaml": "model: {factory: models.build, modes: [inference, training]}\n",
}
FIXES = """
    import functools

    import torch

    GAIN = 3
    SAVED = None
    ORIGINALS = {}

    def calls_listed(x):
        return ORIGINALS["shift"](x) + 2

    def triple(x):
        return x * 3

    def method(self, x):
        return x.sin()

    def calls_saved(x):
        return SAVED(x) * 5

    def calls_kept(self, x):
        return self.original_method(x) * 7

    class Better:
        pass

    def plus_one(original):
        @functools.wraps(original)
        def wrapper(*args):
            return original(*args) + 1
        return wrapper

    def times(original, factor, *, offset=0):
        return lambda *args: original(*args) * factor + offset

    def scaled(factor):
        def decorator(original):
            def wrapper(*args):
                return original(*args) * factor
            return wrapper
        return decorator

    class Halved:
        def __init__(self, original):
            self.original = original

        def __call__(self, x):
            return self.original(x) / 2
    """
ADAPTOR = """
    import functools, sys
    import torch
    from . import fixes

    STEP = 2

    def apply_patches():
        from lib import core, user
    """


@pytest.fixture
def capture(project):
    def run(body, *arguments, code=0):
        port = textwrap.dedent(ADAPTOR) + textwrap.indent(textwrap.dedent(body), "    ")
        project.write({**LIB, "port/__init__.py": "", "port/fixes.py": FIXES, "port/adaptor.py": port})
        return project.run("capture", "port.adaptor.apply_patches", *arguments, code=code)

    return run


def records(project, name="port"):
    found = yaml.safe_load((project.root / f"patches/{name}.yaml").read_text(encoding="utf-8"))["patches"]
    return [{key: value for key, value in each.items() if key != "why"} for each in found]


def test_named_patches_become_records_that_build(project, capture):
    done = capture(
        """
        core.scale = user.scale = fixes.triple
        core.shift = fixes.plus_one(fixes.plus_one(core.shift))
        core.unused = fixes.plus_one(fixes.triple)
        core.Spare = fixes.Better
        core.added = fixes.triple
        core.Net.method = fixes.method
        core.Net.static = staticmethod(fixes.triple)
        core.Net.inherited = fixes.plus_one(core.Net.inherited)
        """,
        "variant=net",
    )
    assert sorted(records(project), key=lambda each: each["target"]) == [
        {"target": "lib.core.Net.inherited", "wrap": "port.fixes.plus_one"},
        {"target": "lib.core.Net.method", "replace": "port.fixes.method"},
        {"target": "lib.core.Net.static", "replace": "port.fixes.triple"},
        {"target": "lib.core.Spare", "replace": "port.fixes.Better"},
        {"target": "lib.core.added", "replace": "port.fixes.triple", "create": True},
        {"target": "lib.core.scale", "replace": "port.fixes.triple"},
        {"target": "lib.core.shift", "wrap": "port.fixes.plus_one"},
        {"target": "lib.core.shift", "wrap": "port.fixes.plus_one"},
        {"target": "lib.core.unused", "replace": "port.fixes.triple"},
        {"target": "lib.core.unused", "wrap": "port.fixes.plus_one"},
    ]
    assert "Watched lib." in done.stdout and "0 changes left out" in done.stdout
    assert (
        "Proven: the baked model equals the model under the function in 2 outputs, 2 gradients" in done.stdout
    )
    assert "never reached: " in done.stdout and "lib.core.unused" in done.stdout
    assert not (project.root / "port_glue.py").exists()
    project.run("variant=net", "stages=merge_patches", "variant.patches=[patches/port.yaml]")


GLUED = {
    "factories with arguments": """
        core.scale = fixes.times(core.scale, 2.5, offset=1)
        core.shift = fixes.plus_one(fixes.scaled(4)(core.shift))
        core.pick = fixes.Halved(core.pick)
        core.Net.static = staticmethod(functools.partial(torch.add, other=2))
        core.Net.method = torch.enable_grad()(core.Net.method)
        """,
    "functions defined on the spot": """
        before, offset = core.scale, 0.5
        @functools.wraps(before)
        def scale(x: torch.Tensor, step=STEP) -> torch.Tensor:
            return before(torch.tanh(x)) + offset + step + fixes.GAIN * STEP
        core.scale = scale
        core.shift = lambda x: x - offset
        core.Net.size = property(lambda self: 3)
        core.Net.of_class = classmethod(lambda cls, x: x * len(cls.__name__))
        """,
    "originals kept for the patch": """
        fixes.SAVED = core.scale
        core.scale = fixes.calls_saved
        fixes.ORIGINALS["shift"] = core.shift
        core.shift = fixes.calls_listed
        core.Net.original_method = core.Net.method
        core.Net.method = fixes.calls_kept
        """,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", GLUED)
def test_patches_without_a_name_get_one_in_a_glue_module(project, capture, name):
    done = capture(GLUED[name], "variant=net", "--watch", "lib")
    assert "0 changes left out" in done.stdout and "Proven" in done.stdout
    assert "never reached" not in done.stdout
    assert "Wrote port_glue.py" in done.stdout


@pytest.mark.slow
def test_nothing_is_dropped_in_silence(project, capture):
    done = capture(
        """
        import types
        core.shift = fixes.triple
        core.TABLE["spare"] = 3
        core.SETTINGS.other = 2
        core.LIMIT = 4
        del core.Spare
        core.pick.__defaults__ = (1,)
        seen = []
        core.unused = lambda x: seen.append(x)
        sys.modules["flash_attn"] = types.ModuleType("flash_attn")
        torch.nn.Tanh.forward = fixes.method
        fixes.GAIN = 4
        """,
        "--watch=lib",
    )
    assert records(project) == [{"target": "lib.core.shift", "replace": "port.fixes.triple"}]
    manifest = (project.root / "patches/port.yaml").read_text(encoding="utf-8")
    for line in [
        "lib.core.TABLE['spare']: it becomes a value of type int",
        "lib.core.SETTINGS.other: it is an attribute of one object",
        "lib.core.LIMIT: it becomes a value of type int",
        "lib.core.Spare: it is deleted",
        "lib.core.pick.__defaults__: it changes a function object in place",
        "lib.core.unused: it needs a list object",
        "sys.modules['flash_attn']: it puts in a whole module",
        "torch.nn.modules.activation.Tanh.forward: it is outside the watched packages. Add `--watch torch`",
        "port.fixes.GAIN is set while patching",
    ]:
        assert line in done.stdout and line in manifest
    assert "8 changes left out" in done.stdout
    assert "Not proven: there is no model" in done.stdout


@pytest.mark.slow
def test_a_target_without_source_is_left_out(project, capture):
    done = capture("import math\nmath.gamma = fixes.triple\ncore.shift = fixes.triple", "--watch=math,lib")
    assert "left out: math.gamma: it has no Python source" in done.stdout
    assert len(records(project)) == 1


@pytest.mark.slow
def test_a_difference_is_traced_to_what_was_left_out(capture):
    body = "core.shift = fixes.triple\ncore.LIMIT = 4\ncore.SETTINGS.gain = 2\ncore.SETTINGS.unread = 1"
    done = capture(body, "variant=net", "--watch=lib", code=1)
    assert "the baked model differs from the model under the function" in done.stderr
    assert done.stderr.rstrip().endswith("caused by what the manifest leaves out: lib.core.SETTINGS.gain")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (
            "fixes.GAIN = 5\ncore.scale = lambda x: x * fixes.GAIN\ncore.shift = fixes.triple",
            "caused by lib.core.scale: its record reaches",
        ),
        (
            "core.shift = fixes.triple\ntorch.set_default_dtype(torch.float64)",
            "something that is not watched",
        ),
    ],
)
def test_other_differences_are_explained(capture, body, cause):
    assert cause in capture(body, "variant=net", "--watch=lib", code=1).stderr


@pytest.mark.slow
def test_what_packages_do_to_each_other_is_not_captured(project):
    plugin = "from . import core\n\ndef own(x):\n    return x\n\ncore.TABLE['own'] = core.unused = own\n"
    port = "import lib.core, lib.plugin\n\ndef triple(x):\n    return 3 * x\n\nlib.core.shift = triple\n"
    project.write({**LIB, "lib/plugin.py": plugin, "on_import.py": port})
    done = project.run("capture", "on_import", "variant=net")
    assert records(project, "on_import") == [{"target": "lib.core.shift", "replace": "on_import.triple"}]
    assert "0 changes left out" in done.stdout and "Proven" in done.stdout


@pytest.mark.slow
def test_patching_on_import_that_cannot_be_retired_is_named(project):
    port = """
        import lib.core

        def plus_one(original):
            return lambda x: original(x) + 1

        exec("lib.core.shift = plus_one(lib.core.shift)")
        """
    project.write({**LIB, "port.py": port})
    done = project.run("capture", "port", "variant=net", "--watch=lib", code=1)
    assert "the likely cause: importing the port patches lib.core.shift" in done.stderr


@pytest.mark.slow
def test_a_lazy_module_that_keeps_a_name_is_not_changed_by_that(project):
    lazy = """
        import importlib

        def __getattr__(name):
            if name != "LIMIT":
                raise AttributeError(name)
            globals()[name] = importlib.import_module("lib.core").LIMIT
            return globals()[name]
        """
    port = "import lib\n\ndef apply():\n    lib.DEPTH = lib.LIMIT + 1\n"
    project.write({**LIB, "lib/__init__.py": lazy, "port.py": port})
    done = project.run("capture", "port.apply", "--watch=lib", code=1)
    assert "left out: lib.DEPTH" in done.stdout and "1 change left out" in done.stdout


@pytest.mark.slow
def test_the_packages_to_watch_are_found(project):
    own = "from . import core\n\ndef triple(x):\n    return 3 * x\n\ndef apply():\n    core.shift = triple\n"
    project.write(
        {
            **LIB,
            "lib/compat.py": f"import other\n{own}    other.TABLE[1] = triple\n",
            "other.py": "TABLE = {}",
        }
    )
    done = project.run("capture", "lib.compat.apply")
    assert "Watched lib, other." in done.stdout
    assert records(project, "lib") == [
        {"target": "other.TABLE[1]", "replace": "lib.compat.triple", "create": True},
        {"target": "lib.core.shift", "replace": "lib.compat.triple"},
    ]


@pytest.mark.slow
def test_the_function_may_take_arguments(project):
    port = "import torch\n\ndef patch(module, *, name):\n    setattr(module, name, torch.relu)\n"
    project.write({**LIB, "port.py": port})
    assert "missing a required argument: 'module'" in project.run("capture", "port.patch", code=2).stderr
    project.run("capture", "port.patch(lib.core, name='shift')", "--watch", "lib")
    assert records(project) == [{"target": "lib.core.shift", "replace": "torch.relu"}]
    assert "exists already" in project.run("capture", "port.patch", code=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name one patching function"),
        (["port.aply"], "Did you mean 'apply'?"),
        (["port.apply"], "changed nothing"),
        (["port.apply(1 +"], "is not a function to call"),
        (["port.apply(open('x'))"], "neither a literal nor a dotted name"),
        (["port.py"], "--from-source"),
        (["port.apply", "-o", "x.json"], "End its name in .yaml"),
        (["--from-source", "prt.py"], "Did you mean 'port.py'?"),
        (["--from-source", "port.py"], "there is no registration call"),
    ],
)
def test_mistakes_get_a_plain_message(project, arguments, message):
    project.write({"port.py": "def apply(*given): ...\n"})
    assert message in project.run("capture", *arguments, code=2).stderr
    assert not (project.root / "patches").exists()


def test_a_capture_from_source_bakes_and_follows_its_flags(project):
    adaptor = """
        import npu_stack

        def adapt(pm, args):
            from .fixes import fast, slow
            if args.fast:
                pm.register_patch("lib.core.f", fast)
                return
            pm.register_patch("lib.core.f", slow)
            pm.register_patch("lib.core.f", npu_stack.kernel(2))
        """
    project.write(
        {
            "vendor/lib/core.py": "def f():\n    return 'original'\n",
            "port/__init__.py": "",
            "port/fixes.py": "def fast():\n    return 'fast'\n\ndef slow():\n    return 'slow'\n",
            "port/adaptor.py": adaptor,
            "conf/variant/npu.yaml": "sources: [vendor]\npatches: [patches]\nflags: {fast: false}\n",
        }
    )
    done = project.run("capture", "--from-source", "port", "variant=npu")
    assert "left out: port/adaptor.py:9: lib.core.f: `npu_stack.kernel(2)` is computed" in done.stdout
    assert "Read 2 of 3 registration calls." in done.stdout
    overlay = project.run("variant=npu", "stages=merge_patches").folder / "merge_patches/overlay"
    code = f"import sys; sys.path.insert(0, {str(overlay)!r}); import lib.core; print(lib.core.f())"
    assert subprocess.check_output([sys.executable, "-B", "-c", code], text=True) == "slow\n"
