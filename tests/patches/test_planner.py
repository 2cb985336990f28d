"""Every mistake in a patch set is named with its line, in one run, and the rest is still baked."""

import pytest

from tests.patches.baking_support import SETTINGS, bake_tree, evaluate, install, write

TREE = {
    "lib/core.py": """
        from other import helper
        def forward(x, y=1, *, z=0):
            return "orig"
        def second():
            return "orig"
    """,
    "lib/gpu.py": "from absent import fused\n",
    "lib/twin.py": "def f(): ...\n",
    "lib/twin.so": "",
    "lib/broken.py": "def f(:\n",
    "other.py": "def helper():\n    return 'orig'\n",
    "port.py": """
        def g(*args, **kwargs):
            return "g"
        def h(*args, **kwargs):
            return "h"
        def narrow(x, extra, *, more): ...
        def renamed(a, y=1, *, z=0): ...
        def short(x, **kwargs): ...
        def is_fast(flags):
            return flags.fast and flags.mode == "alltoall"
    """,
    "settings.py": SETTINGS,
}
GOOD = {"target": "lib.core.second", "replace": "port.g"}


def on_forward(**more):
    return {"target": "lib.core.forward", "replace": "port.g", **more}


MISTAKES = [
    (on_forward(target="lib.core.froward"), "has no attribute 'froward'. Did you mean 'forward'?"),
    (on_forward(target="math.floor"), "it has no Python source"),
    (on_forward(target="lib.gpu.fused"), "resolves to absent.fused, and it has no Python source"),
    (on_forward(target="lib.core.helper"), "resolves to other.helper, in another package"),
    (on_forward(target="lib.broken.f"), "lib/broken.py:1 cannot be parsed"),
    (on_forward(target="lib.twin.f"), "lib.twin is imported from a compiled file"),
    (on_forward(target="lib.core"), "it is a module"),
    (on_forward(replace="port.narow"), "the patch port.narow was not found"),
    (on_forward(replace="lib.core.forward"), "is the target itself"),
    (on_forward(when="flags.fsat"), "nothing supplies the flag 'fsat'. Did you mean 'fast'?"),
    (on_forward(when="flags.switch"), "'off'"),
    ({"target": "lib.core.added", "wrap": "port.g"}, "has no attribute 'added'"),
    (on_forward(when="flags.fast and flags.size > 1"), "port.g conflicts with port.h (patches.yaml:"),
    (on_forward(when="flags.size > 1 and flags.fast", replace="port.h"), "port.h conflicts with port.g"),
]


@pytest.fixture
def tree(tmp_path):
    return write(tmp_path, TREE)


def test_all_failures_in_one_run(tree):
    flags = {"fast": False, "switch": "off", "size": 2}
    baked = bake_tree(tree, [*(record for record, _ in MISTAKES), GOOD], flags=flags)
    for failure, (_, message) in zip(baked.failures, MISTAKES, strict=True):
        assert message in str(failure.problem)
        assert (failure.problem.file, failure.problem.line) == ("patches.yaml", failure.patch.line)
    assert [record.status for record in baked.records] == ["failed"] * len(MISTAKES) + ["inlined"]
    assert evaluate(install(baked, tree), ["lib.core"], "[core.forward(1), core.second()]") == ["orig", "g"]


def test_an_allowed_package_is_patched_at_the_definition(tree):
    baked = bake_tree(tree, [on_forward(target="lib.core.helper")], allow_packages=["other"])
    assert [file.path for file in baked.files] == ["other.py"]


def test_a_flag_that_nothing_reads_is_a_warning(tree):
    baked = bake_tree(tree, [on_forward(when="flags.fast")], flags={"fsat": True}, flags_from="settings.get")
    assert list(map(str, baked.warnings)) == ["no condition reads the flag 'fsat'. Did you mean 'fast'?"]


def test_flags_from_must_exist(tree):
    (failure,) = bake_tree(tree, [on_forward(when="flags.fast"), GOOD], flags_from="settings.gett").failures
    assert "variant.flags_from settings.gett was not found" in failure.problem.message


def test_conditions_that_exclude_each_other_do_not_tie(tree):
    records = [on_forward(when="flags.mode == 'a'"), on_forward(when="flags.mode == 'b'", replace="port.h")]
    assert not bake_tree(tree, records, flags_from="settings.get").warnings


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"flags_from": "settings.get"}, "g"),
        ({"flags": {"mode": "other"}, "flags_from": "settings.get"}, "orig"),
        ({"flags": {"mode": "alltoall", "fast": True}}, "g"),
    ],
)
def test_a_condition_calls_what_it_imports(tree, options, expected):
    baked = bake_tree(tree, [on_forward(when="is_fast(flags)", imports=["port.is_fast"])], **options)
    assert evaluate(install(baked, tree), ["lib.core"], "core.forward(1)") == expected


@pytest.mark.parametrize(
    ("patch", "refused"),
    [
        ("g", None),
        ("narrow", "the keyword `y`, `z`; calls without `extra`, `more`"),
        ("renamed", "the keyword `x`"),
        ("short", "more than 1 positional argument"),
    ],
)
def test_a_narrower_signature_is_a_warning(tree, patch, refused):
    warnings = [
        warning.message for warning in bake_tree(tree, [on_forward(replace=f"port.{patch}")]).warnings
    ]
    message = f"lib.core.forward: port.{patch} refuses what the original took: {refused}"
    assert warnings == ([message] if refused else [])


def test_a_patch_on_a_property_is_compared_with_its_getter(tree):
    source = "class K:\n    @property\n    def p(self): ...\n    @p.setter\n    def p(self, value): ...\n"
    write(tree, {"lib/k.py": source, "getters.py": "def fits(me): ...\ndef wide(self, value): ...\n"})
    assert not bake_tree(tree, [{"target": "lib.k.K.p", "replace": "getters.fits"}]).warnings
    (warning,) = bake_tree(tree, [{"target": "lib.k.K.p", "replace": "getters.wide"}]).warnings
    assert warning.message.endswith("refuses what the original took: calls without `value`")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "x, caches=0, **kw",
            "x, cache=0, **kw",
            "the keyword `caches` falls into `**kw`, and not into `cache`",
        ),
        (
            "x, *, caches=0",
            "x, *, cache=0, **kw",
            "the keyword `caches` falls into `**kw`, and not into `cache`",
        ),
        ("x, dim=0", "x, ids=0, dim=0", "position 2 was `dim` and is now `ids`"),
        ("a, b", "b, a", "position 1 was `a` and is now `b`; position 2 was `b` and is now `a`"),
        ("x, mask=0, scale=1", "x, mask=0", "more than 2 positional arguments; the keyword `scale`"),
        ("x, mask=0", "x, mask=0, extra=1", None),
        ("x, mask=0, *, scale=1", "x, *args, **kwargs", None),
    ],
)
@pytest.mark.parametrize("kind", ["replace", "wrap"])
def test_arguments_that_bind_differently_are_a_warning(tmp_path, kind, old, new, message):
    port = f"def replace({new}): ...\ndef wrap(fn):\n    def inner({new}): ...\n    return inner\n"
    write(tmp_path, {"core.py": f"def f({old}): ...\n", "port.py": port})
    warnings = bake_tree(tmp_path, [{"target": "core.f", kind: f"port.{kind}"}]).warnings
    assert [warning.message.split(": ", 2)[2] for warning in warnings] == ([message] if message else [])


def test_a_patcher_settles_an_unchanged_import(tree):
    write(tree, {"sibling.py": "from lib.core import second\ndef g(): ...\ndef other():\n    second()\n"})
    records = [{"target": "lib.core.second", "replace": "sibling.g"}]
    assert len(bake_tree(tree, records).warnings) == 1
    assert not bake_tree(tree, records, has_patcher=True).warnings


def test_flags_from_may_be_a_builtin(tree):
    record = on_forward(when="getattr(flags, 'fast', True)", imports=["builtins.getattr"])
    baked = bake_tree(tree, [record], flags_from="builtins.dict")
    assert evaluate(install(baked, tree), ["lib.core"], "core.forward(1)") == "g"
