"""Registrations of baked patches stop running, and no others do."""

import json

from tests.patches.baking_support import bake_tree, evaluate, install, new_text, write
from torchkiln.patches import SourceIndex, bake, plan_patches, read_manifest

TREE = {
    "lib/__init__.py": "from .core import f\n",
    "lib/core.py": """
        def f():
            return "f"
        def h():
            return "h"
        class K:
            @staticmethod
            def s():
                return "s"
    """,
    "port/__init__.py": "",
    "port/fixes.py": """
        def g():
            return "g"
        def off():
            return "off"
        def a_wrapper(fn):
            return lambda: f"a({fn()})"
    """,
    "port/other.py": "def g():\n    return 'other'\n",
    "port/adaptor.py": """\
        import atexit
        import lib.core
        from lib.core import K
        from . import fixes
        SEEN = []
        class aspm:
            def register_patch(orig_func_name, new_func, force_patch=False):
                SEEN.append(orig_func_name)
        def adapt(targets=("lib.core.h",)):
            from .fixes import g as renamed, off, a_wrapper
            if targets:
                aspm.register_patch(
                    "lib.f",  # through a re-export
                    renamed,
                )
            else: aspm.register_patch("lib.core.f", new_func=off, force_patch=True); SEEN.append("else")
            name = "lib.core.h"
            aspm.register_patch(name, a_wrapper)
            for each in targets:
                aspm.register_patch(each, a_wrapper)
            "aspm.register_patch('lib.f', renamed)"
        def adapt_more():
            from .other import g
            aspm.register_patch("lib.core.f", g)
            aspm.register_patch("lib.core.K", fixes.g)
        K.s = staticmethod(fixes.a_wrapper(K.s))
        setattr(lib.core, "h", fixes.a_wrapper(lib.core.h))
        adapt(), adapt(()), adapt_more()
    """,
}
PATCHES = [
    {"target": "lib.core.f", "replace": "port.fixes.g"},
    {"target": "lib.core.f", "replace": "port.fixes.off", "when": "flags.debug"},
    {"target": "lib.core.h", "wrap": "port.fixes.a_wrapper"},
    {"target": "lib.core.K.s", "wrap": "port.fixes.a_wrapper"},
]


def test_calls_and_assignments_are_retired(tmp_path):
    baked = bake_tree(write(tmp_path, TREE), PATCHES, flags={"debug": False})
    lines = [
        [int(place.removeprefix("port/adaptor.py:")) for place in record.retired] for record in baked.records
    ]
    assert lines == [[12], [16], [18, 27], [26]]
    assert "\"aspm.register_patch('lib.f', renamed)\"" in new_text(baked, "port/adaptor.py")
    probe = "[adaptor.SEEN, core.f(), core.h(), core.K.s()]"
    left = ["lib.core.h", "else", "lib.core.f", "lib.core.K"]
    assert evaluate(install(baked, tmp_path), ["port.adaptor", "lib.core"], probe) == [
        left,
        "g",
        "a(h)",
        "a(s)",
    ]


def test_what_is_left_on_a_baked_target_is_named(tmp_path):
    baked = bake_tree(write(tmp_path, TREE), PATCHES, flags={"debug": False})
    computed, other = map(str, baked.warnings)
    assert computed.startswith(
        "port/adaptor.py:20: this registration of the baked patch port.fixes.a_wrapper"
    )
    assert other.endswith("will still be applied on top, at line 24")


def test_a_failed_patch_keeps_its_registration(tmp_path):
    baked = bake_tree(write(tmp_path, TREE), [{**PATCHES[0], "when": "flags.unknown"}, PATCHES[2]])
    assert '"lib.f",  # through a re-export' in new_text(baked, "port/adaptor.py")


def test_mindspeed_manifest_creates_names_and_finds_an_adaptor_beside_the_patches(tmp_path):
    record = {"patch_import": "port.fixes.g", "patch_name": "g", "condition": []}
    adaptor = "from port.fixes import g\nMegatronAdaptation.register('lib.core.added', g)\n"
    write(tmp_path, {**TREE, "start.py": adaptor, "m.json": json.dumps({"'lib.core.added'": [record]})})
    baked = bake(plan_patches(read_manifest(tmp_path / "m.json", "m.json"), SourceIndex([tmp_path])))
    assert baked.records[0].retired == ("start.py:2",)
    assert "so it is created" in baked.warnings[0].message
    assert evaluate(install(baked, tmp_path), ["start", "lib.core"], "core.added()") == "g"


def test_a_call_through_an_alias_or_behind_and_is_retired(tmp_path):
    adaptor = """\
        from .fixes import g, a_wrapper
        def adapt(pm, args):
            add = pm.register_patch
            add("lib.core.f", g)
            args.fused and pm.register_patch("lib.core.h", a_wrapper)
    """
    baked = bake_tree(write(tmp_path, {**TREE, "port/adaptor.py": adaptor}), [PATCHES[0], PATCHES[2]])
    assert [record.retired for record in baked.records] == [("port/adaptor.py:4",), ("port/adaptor.py:5",)]


def test_a_record_retires_whatever_the_modules_that_it_names_do_to_its_target(tmp_path):
    rival = """\
        import lib.core
        def install(pm):
            lib.core.f = lambda: "rival"
            pm.register_patch("lib.core.f", print)
            lib.core.h = lambda: "kept"
        install(None)
    """
    write(tmp_path, {**TREE, "port/adaptor.py": "", "rival.py": rival})
    baked = bake_tree(tmp_path, [{**PATCHES[0], "retires": ["rival"]}, {**PATCHES[2], "retires": ["rivl"]}])
    assert baked.records[0].retired == ("rival.py:3", "rival.py:4")
    assert "`retires` names rivl, whose source was not found" in baked.records[1].reason
    assert evaluate(install(baked, tmp_path), ["rival", "lib.core"], "[core.f(), core.h()]") == ["g", "kept"]
