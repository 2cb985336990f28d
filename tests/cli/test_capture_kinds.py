"""Each way of patching that capture by running knows. The oracle is the port itself, run by plain Python."""

import subprocess
import sys
import textwrap

import pytest
import yaml

pytestmark = pytest.mark.slow

LIB = {
    "lib/__init__.py": "",
    "lib/core.py": """
        from math import floor

        def f(x):
            return f"f({x})"

        def g(x):
            return f"g({x})"

        def h(x):
            return f"h({x})"

        TABLE = {"plain": lambda x: f"plain({x})", "inner": {1: lambda x: f"one({x})"}}

        def register(name):
            def add(function):
                assert name not in TABLE
                TABLE[name] = function
                return function
            return add

        class K:
            def m(self):
                return "m"

            def n(self):
                return "n"

        class Sub(K):
            pass
        """,
    "lib/user.py": "from .core import f, g, h\n",
    "lib/far.py": "from .user import f, g, h\n",
    "port/__init__.py": "",
    "port/fixes.py": """
        def fast(x):
            return f"fast({x})"

        def faster(x):
            return f"faster({x})"

        def method(self):
            return "method"

        def a(original):
            return lambda *args: f"a({original(*args)})"

        def b(original):
            return lambda *args: f"b({original(*args)})"
        """,
}
HEAD = "from lib import core, far, user\nfrom port import fixes\n"


class Captured:
    """A port that has been captured and baked."""

    def __init__(self, project, patcher, files, *arguments):
        project.write({**LIB, **files})
        self.stdout = project.run("capture", patcher, *arguments).stdout
        self.manifest = (project.root / "patches/port.yaml").read_text(encoding="utf-8")
        self.records = yaml.safe_load(self.manifest)["patches"]
        for record in self.records:
            del record["why"]
        build = ["variant=none", "stages=merge_patches", "variant.patches=patches/port.yaml"]
        self.overlay = project.run(*build).folder / "merge_patches/overlay"
        self.root = project.root

    def check(self, patching, results, expected, baked_starts=("",)):
        """The port gives what is expected, and so does baked source after each of `baked_starts`."""
        show = f"from lib import core, far, user\nprint({results})"
        assert run_python(f"{patching}\n{show}", self.root) == expected
        baked = self.root.parent / "baked"
        for tree in (self.root, self.overlay):
            for path in tree.rglob("*.py"):
                if "outputs" not in path.relative_to(tree).parts:
                    copy = baked / path.relative_to(tree)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    copy.write_bytes(path.read_bytes())
        for start in baked_starts:
            assert run_python(f"{start}\n{show}", baked) == expected, start


def run_python(code, folder):
    return subprocess.check_output([sys.executable, "-B", "-c", code], cwd=folder, text=True).strip()


def function_with(body):
    return {"port/go.py": f"{HEAD}\ndef apply():\n{textwrap.indent(textwrap.dedent(body), '    ')}"}


CALL = "import port.go; port.go.apply()"


def test_names_of_one_definition(project):
    body = """
        core.f = user.f = far.f = fixes.a(core.f)
        user.g = far.g = fixes.a(user.g)
        core.h = fixes.fast
        user.h = far.h = fixes.b(fixes.faster)
        core.floor = fixes.a(core.floor)
        """
    port = Captured(project, "port.go.apply", function_with(body))
    assert sorted(port.records, key=lambda record: record["target"]) == [
        {"target": "lib.core.f", "wrap": "port.fixes.a"},
        {"target": "lib.core.floor", "wrap": "port.fixes.a", "local": True},
        {"target": "lib.core.h", "replace": "port.fixes.fast"},
        {"target": "lib.user.g", "wrap": "port.fixes.a", "local": True},
        {"target": "lib.user.h", "replace": "port.fixes.faster", "local": True},
        {"target": "lib.user.h", "wrap": "port.fixes.b", "local": True},
    ]
    port.check(
        f"import math; {CALL}",
        "far.f(1), core.g(1), far.g(1), core.h(1), far.h(1), core.floor(1.5), __import__('math').floor(1.5)",
        "a(f(1)) g(1) a(g(1)) fast(1) b(faster(1)) a(1) 1",
    )


def test_table_entries(project):
    body = """
        from port import kernels
        core.TABLE["plain"] = fixes.a(core.TABLE["plain"])
        core.TABLE["inner"][1] = fixes.fast
        core.TABLE.update(new=kernels.new)
        core.TABLE[core.K] = fixes.fast
        """
    kernels = """
        from lib.core import register

        @register("decorated")
        def decorated(x):
            return "decorated"

        def new(x):
            return "new"
        """
    port = Captured(project, "port.go.apply", {**function_with(body), "port/kernels.py": kernels})
    assert sorted(port.records, key=lambda record: record["target"]) == [
        {"target": "lib.core.TABLE['inner'][1]", "replace": "port.fixes.fast"},
        {"target": "lib.core.TABLE['new']", "replace": "port.kernels.new", "create": True},
        {"target": "lib.core.TABLE['plain']", "wrap": "port.fixes.a"},
    ]
    assert "lib.core.TABLE[K]: it is an entry of a table, and a record can name only" in port.stdout
    assert "lib.core.TABLE['decorated']: importing port.kernels registers it" in port.stdout
    results = "*(core.TABLE[key](1) for key in ('plain', 'new', 'decorated')), core.TABLE['inner'][1](1)"
    port.check(CALL, results, "a(plain(1)) new decorated fast(1)")


def test_chains_and_saved_originals_of_a_port_that_patches_on_import(project):
    first = """
        import lib.core
        from lib.core import K

        before = lib.core.f

        def first(x):
            return f"first({before(x)})"

        def m(self):
            return f"new({self.old_m()})"

        def extra(self):
            return "extra"

        lib.core.f = first
        K.old_m = K.m
        K.m = m
        K.extra = extra
        """
    second = """
        import lib.core
        import port.first
        from port import fixes

        lib.core.f = fixes.a(lib.core.f)
        SAVED = {"f": lib.core.f}

        def helper(x):
            return SAVED["f"](x)

        def second(x):
            return f"second({helper(x)})"

        lib.core.f = second

        def install():
            old = lib.core.K.n
            def n(self):
                return f"nested({old(self)})"
            lib.core.K.n = n

        install()
        """
    port = Captured(project, "port.second", {"port/first.py": first, "port/second.py": second})
    assert {"target": "lib.core.K.m", "replace": "port.first.m"} in port.records
    assert {"target": "lib.core.K.extra", "replace": "port.first.extra", "create": True} in port.records
    assert "overwritten" not in port.stdout and "0 changes left out" in port.stdout
    port.check(
        "import port.second",
        "core.f(1), core.K().m(), core.K().extra(), core.K().n()",
        "second(a(first(f(1)))) new(m) extra nested(n)",
        ["", "import port.second", "import port.first", "import lib.core, port.second"],
    )


def test_functions_without_a_name(project):
    body = """
        def counted(x):
            global COUNT
            from .fixes import fast
            COUNT += 1
            return fast(COUNT)
        core.f = user.f = far.f = counted
        core.K.m, core.K.n = lambda self: "left", lambda self: "right"
        core.K.static = staticmethod(fixes.fast)
        core.K.size = property(fixes.method)
        core.Sub.n = fixes.a(core.Sub.n)
        """
    files = function_with(body)
    files["port/go.py"] += "\nCOUNT = 0\n"
    if sys.version_info < (3, 11):
        # Its code keeps no columns, by which to tell the lambdas of one line apart.
        files["port/go.py"] = files["port/go.py"].replace('"left", ', '"left", \\\n        ')
    port = Captured(project, "port.go.apply", files)
    port.check(
        CALL,
        "core.f(0), core.f(0), core.K().m(), core.Sub().n(), core.K().static(1), core.K().size",
        "fast(1) fast(2) left a(right) fast(1) method",
        ["", CALL],
    )


def test_overwritten_and_temporary_patches_are_named(project):
    body = """
        import sys
        from unittest import mock
        from port import registered
        sys.modules["lib.core"].K.m = fixes.a(core.K.m)
        setattr(core.K, "m", fixes.method)
        with mock.patch.object(core, "g", fixes.faster):
            core.g(1)
        saved, core.h = core.h, lambda x: 0
        core.h = saved
        """
    registered = "from port.tables import KERNELS\nKERNELS['f'] = len\n"
    files = {**function_with(body), "port/registered.py": registered, "port/tables.py": "KERNELS = {}\n"}
    port = Captured(project, "port.go.apply", files)
    assert [record["target"] for record in port.records] == ["lib.core.K.m"]
    for text in (port.stdout, port.manifest):
        assert "lib.core.K.m is given port.fixes.a, which is then overwritten by port.fixes.method" in text
        assert "lib.core.g: it is a temporary patch: port.fixes.faster is taken off again" in text
        assert "lib.core.h: it is a temporary patch: <lambda> (port.go, line " in text
        assert "port.tables.KERNELS['f'] is set while patching" in text
    port.check(CALL, "core.K().m(), core.g(1), core.h(1)", "method g(1) h(1)")


def test_what_importing_a_patch_sets_gets_no_note(project):
    kernels = """
        from port.tables import KERNELS

        KERNELS["f"] = lambda x: "kernel"

        def f(x):
            return KERNELS["f"](x)
        """
    body = "from port import kernels\ncore.K.m = kernels.f"
    files = {**function_with(body), "port/kernels.py": kernels, "port/tables.py": "KERNELS = {}\n"}
    port = Captured(project, "port.go.apply", files)
    assert "note: " not in port.stdout
    port.check(CALL, "core.K().m()", "kernel")


MANAGER = """
    import pkgutil
    import sys

    replacements, wrappers, originals = {}, {}, {}

    def register_patch(target, patch):
        if patch.__name__ in ("a", "b"):
            wrappers.setdefault(target, []).append(patch)
        else:
            replacements[target] = patch

    def apply_all():
        for target in {**replacements, **wrappers}:
            path, _, name = target.rpartition(".")
            owner = pkgutil.resolve_name(path)
            current = getattr(owner, name)
            value = replacements.get(target, originals.setdefault(target, current))
            for wrapper in wrappers.get(target, ()):
                value = wrapper(value)
            setattr(owner, name, value)
            for module in list(sys.modules.values()):
                if vars(module).get(name) is current:
                    setattr(module, name, value)
    """


def test_a_patch_manager_that_applies_its_table_twice(project):
    adaptor = """
        from port import fixes, manager, more

        manager.register_patch("lib.core.f", fixes.a)
        manager.register_patch("lib.core.g", fixes.fast)
        manager.register_patch("lib.core.g", fixes.faster)
        manager.register_patch("lib.core.K", more.Better)
        manager.apply_all()
        import lib.far
        manager.register_patch("lib.core.f", fixes.b)
        manager.register_patch("lib.core.h", more.calls_f)
        manager.register_patch("lib.core.K.m", fixes.a)
        manager.apply_all()
        """
    more = """
        from lib.core import K, f

        class Better(K):
            pass

        def calls_f(x):
            return f(x)
        """
    files = {"port/adaptor.py": adaptor, "port/manager.py": MANAGER, "port/more.py": more}
    port = Captured(project, "port.adaptor", files)
    assert [record.get("wrap") for record in port.records if record["target"] == "lib.core.f"] == [
        "port.fixes.a",
        "port.fixes.b",
    ]
    assert {"target": "lib.core.K", "replace": "port.more.Better", "imported": "patch"} in port.records
    assert port.stdout.count("overwritten") == 1
    assert (
        "lib.core.g is given port.fixes.fast, which is then overwritten by port.fixes.faster" in port.stdout
    )
    port.check(
        "import port.adaptor",
        "far.f(1), far.g(1), far.h(1), core.K().m()",
        "b(a(f(1))) faster(1) b(a(f(1))) a(m)",
        ["", "import port.adaptor"],
    )


def test_an_unchanged_import_means_what_the_patcher_left_it(project):
    own = """
        from lib.core import f, g

        def new_f(x):
            return "new_f"

        def new_g(x):
            return "new_g"

        def both(self):
            return f(1), g(1)
        """
    body = """
        from port import own
        core.f = user.f = far.f = own.new_f
        core.g = user.g = far.g = own.g = own.new_g
        core.K.m = own.both
        """
    port = Captured(project, "port.go.apply", {**function_with(body), "port/own.py": own})
    assert {"target": "lib.core.f", "replace": "port.own.new_f", "imported": "original"} in port.records
    assert {"target": "lib.core.g", "replace": "port.own.new_g", "imported": "patch"} in port.records
    port.check(CALL, "*core.K().m()", "f(1) new_g")
