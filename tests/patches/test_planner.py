"""Every mistake in a patch set is named with its line, in one run, and the rest is still baked."""

import pytest

from tests.patches.baking_support import SETTINGS, bake_tree, evaluate, install, write

TREE = {
    "lib/core.py": """
        from math import floor
        from other import helper
        def forward(x, y=1, *, z=0):
            return "orig"
        def second():
            return "orig"
    """,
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
    (on_forward(target="lib.core.floor"), "resolves to math.floor, and it has no Python source"),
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
