"""What `capture --from-source` writes is judged by running the port: by its results, and by its bindings."""

import json
import subprocess
import sys

import pytest
import yaml

LIBRARY = {
    "lib/__init__.py": "",
    "lib/core.py": """
        def f(x):
            return x + 1

        def g(x):
            return x + 2

        class K:
            def m(self):
                return "orig"

            @staticmethod
            def s():
                return "static"

        TABLE = {"a": abs}
        """,
    "lib/user.py": "from lib.core import f\ndef run(x):\n    return f(x)",
    "port/__init__.py": "",
}
PORTS = {
    "chain": {
        "port/first.py": """
            import lib.core
            before = lib.core.f
            def first(x):
                return before(x) + 5
            lib.core.f = first
            """,
        "port/fix.py": """
            import port.first, lib.core
            before = lib.core.f
            def second(x):
                return before(x) * 10
            lib.core.f = second
            """,
    },
    "overwritten": """
        import lib.core
        before = lib.core.f
        def first(x):
            return 100
        def second(x):
            return before(x) * 10
        lib.core.f = first
        lib.core.f = second
        """,
    "nested, guarded against running twice": """
        import functools
        from lib.core import K
        MARK = "_is_patched"
        WORD = "new"
        def shout(text):
            return text.upper()
        def install():
            if getattr(K.m, MARK, False):
                return
            old = K.m
            @functools.wraps(old)
            def m(self, suffix="!"):
                return WORD + shout(old(self)) + suffix
            setattr(m, MARK, True)
            K.m = m
        install()
        """,
    "members of every kind": """
        from lib.core import K
        def s():
            return "new static"
        def m(self):
            return self.old_m() + self.extra
        K.s = staticmethod(s)
        K.extra = property(lambda self: "+extra")
        K.old_m = K.m
        K.m = m
        """,
    "one importer, and an entry": """
        import lib.user
        from lib.core import TABLE
        def fast(x):
            return x + 100
        lib.user.f = fast
        TABLE["a"] = fast
        TABLE["b"] = fast
        """,
    "a factory's result under two names": """
        import lib.core, lib.user
        def scaled(function, factor):
            return lambda x: function(x) * factor
        def install():
            made = scaled(lib.core.f, 3)
            lib.core.f = made
            lib.user.f = made
        install()
        """,
    "the original of another target": """
        import lib.core
        def twice(function):
            return lambda x: function(function(x))
        lib.core.g = lib.core.f
        lib.core.f = twice(lib.core.f)
        """,
    "an unchanged import stays the original": """
        import lib.core
        from lib.core import f
        def fast(x):
            return x + 100
        def other(x):
            return f(x)
        lib.core.f = fast
        lib.core.g = other
        """,
}
SHOW = """
import lib.core as c, lib.user as u
print(c.f(1), c.g(1), u.run(1), c.K().m(), c.K.s(), [entry(-1) for entry in c.TABLE.values()])
"""


def capture(project, port, *arguments, code=0):
    project.write({**LIBRARY, **(port if isinstance(port, dict) else {"port/fix.py": port})})
    done = project.run(
        "capture", "--from-source", "port", "variant=none", "-o", "p.yaml", *arguments, code=code
    )
    return done, yaml.safe_load((project.root / "p.yaml").read_bytes())["patches"]


def monkey_patched(project):
    command = [sys.executable, "-c", f"import port.fix\n{SHOW}"]
    return subprocess.run(command, cwd=project.root, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("name", PORTS)
def test_the_bake_does_what_the_port_does(project, name):
    done, _ = capture(project, PORTS[name])
    assert "0 changes left out" in done.text
    project.run("variant=none", "stages=merge_patches", "variant.patches=p.yaml", "variant.patcher=port.fix")
    for first in ("", "import port.fix\n"):
        baked = project.spawn("exec", "latest", "--", sys.executable, "-c", first + SHOW)
        assert baked.stdout == monkey_patched(project)


@pytest.mark.slow
@pytest.mark.parametrize("name", PORTS)
def test_a_capture_by_running_passes_the_same_check(project, name):
    port = PORTS[name]
    project.write({**LIBRARY, **(port if isinstance(port, dict) else {"port/fix.py": port})})
    project.run("capture", "port.fix", "variant=none", "-o", "p.yaml")
    project.run("variant=none", "stages=merge_patches", "variant.patches=p.yaml", "variant.patcher=port.fix")
    assert project.spawn("exec", "latest", "--", sys.executable, "-c", SHOW).stdout == monkey_patched(project)


def test_keyword_parameters_are_flags(project):
    port = """
        import lib.core
        def fast(x):
            return x + 100
        def apply(fast_f=True, *, fast_g=False):
            if fast_f:
                lib.core.f = fast
            if fast_g:
                lib.core.g = fast
        """
    capture(project, port)
    for flags, call in (({}, ""), ({"fast_f": False, "fast_g": True}, "fast_f=False, fast_g=True")):
        variant = {"patches": ["p.yaml"], "flags": flags, "patcher": f"port.fix.apply({call})"}
        project.write({"conf/variant/v.yaml": json.dumps(variant)})
        patches = project.run("variant=v", "stages=merge_patches").json("merge_patches/patches.json")[
            "patches"
        ]
        assert [patch["status"] != "inactive" for patch in patches] == [not flags, bool(flags)]


def test_glue_is_neither_overwritten_nor_hidden(project):
    capture(project, PORTS["chain"])
    (project.root / "p.yaml").rename(project.root / "kept.yaml")
    again = project.run("capture", "--from-source", "port", "variant=none", "-o", "p.yaml", code=2)
    assert "p_glue: exists already" in again.text
    running = project.run("capture", "port.fix", "variant=none", "-o", "p.yaml", "--force", code=2)
    assert "would hide p_glue.py" in running.text


@pytest.mark.slow
def test_a_port_that_patches_its_own_package_on_import_is_not_taken_for_routine(project):
    port = """
        import lib.core, port.tools
        def fast(x):
            return x + 100
        lib.core.f = port.tools.helper = fast
        """
    project.write({**LIBRARY, "port/__init__.py": "from . import fix", "port/tools.py": "def helper(x): ..."})
    project.write({"port/fix.py": port})
    project.run("capture", "port.fix", "variant=none", "-o", "p.yaml")
    assert "target: lib.core.f" in (project.root / "p.yaml").read_text("utf-8")
