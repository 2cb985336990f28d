"""Capture from source, on small adaptors in MindSpeed's style."""

import itertools
import runpy
import subprocess
import sys
import textwrap
from types import SimpleNamespace

import pytest

from torchkiln.errors import InputError
from torchkiln.patches import read_manifest
from torchkiln.patches.capture import read_source
from torchkiln.patches.capture.calls import SPELLINGS

BASE = {
    "lib/__init__.py": "",
    "lib/core.py": "def f(): ...\ndef g(): ...\nclass C:\n    def m(self): ...\n",
    "port/__init__.py": "",
    "port/fixes.py": "".join(
        f"def {name}(*given): ...\n" for name in ("a", "b", "c", "timing_wrapper", "is_fast")
    ),
}
HEAD = "from port.fixes import a, b, c, timing_wrapper\nargs = get_args()\n"


@pytest.fixture
def read(tmp_path):
    def run(adaptor, more=None, paths=("port",), **options):
        sources = {**BASE, "port/adaptor.py": HEAD + textwrap.dedent(adaptor).lstrip("\n"), **(more or {})}
        for name, text in sources.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text), encoding="utf-8")
        return read_source([tmp_path / each for each in paths], [tmp_path], **options)

    return run


def summary(found):
    return [
        (
            each.target.removeprefix("lib.core."),
            each.patch.removeprefix("port.fixes."),
            each.when and each.when.text,
        )
        for each in found.patches
    ]


def test_local_imports_kinds_and_arguments(read):
    found = read(
        """
        def adapt(pm):
            from .fixes import timing_wrapper as timed, a as looks_like_a_wrapper
            from . import fixes
            import port.fixes
            pm.register_patch('lib.core.f', timed)
            pm.register_patch('lib.core.f', looks_like_a_wrapper, True)
            MegatronAdaptation.register('lib.core' '.C.m', new_func=fixes.b, force_patch=False)
            pm.register_patch('lib.core.absent', port.fixes.c)
            pm.register_patch('amp_C.scale', here, create_dummy=True)
            atexit.register(here)
        def here(): ...
        adapt(manager)
        """
    )
    assert [(each.target, each.patch, each.kind, each.force, each.create) for each in found.patches] == [
        ("lib.core.f", "port.fixes.timing_wrapper", "wrap", False, "no"),
        ("lib.core.f", "port.fixes.a", "replace", True, "no"),
        ("lib.core.C.m", "port.fixes.b", "replace", False, "no"),
        ("lib.core.absent", "port.fixes.c", "replace", False, "yes"),
        ("amp_C.scale", "port.adaptor.here", "replace", False, "yes"),
    ]
    assert (found.calls, found.calls_read, found.left_out) == (5, 5, [])
    assert found.patches[0].why == "captured from port/adaptor.py:7"


def test_branches_and_the_conditions_of_callers(read):
    found = read(
        """
        def moe(pm, options):
            if options.mode == 'gather':
                pm.register_patch('lib.core.f', a)
            elif options.mode == 'all':
                pm.register_patch('lib.core.f', b)
            else:
                pm.register_patch('lib.core.f', c)
        def late(pm, args):
            if args.broken:
                raise ValueError
            if not hasattr(args, 'framework') or args.framework != 'other':
                return
            pm.register_patch('lib.core.g', a)
        if Manager.get_args().level >= 2:
            moe(pm, args)
        late(pm, args)
        """
    )
    assert summary(found) == [
        ("f", "a", "flags.level >= 2 and flags.mode == 'gather'"),
        ("f", "b", "flags.level >= 2 and flags.mode == 'all'"),
        ("f", "c", "flags.level >= 2 and flags.mode != 'gather' and (flags.mode != 'all')"),
        ("g", "a", "hasattr(flags, 'framework') and flags.framework == 'other'"),
    ]


ADAPTORS = {
    "nested returns": """
        def adapt(args):
            if args.x:
                if args.y and args.z:
                    return
                pm.register_patch('lib.core.f', a)
            elif not args.y:
                return
            else:
                pm.register_patch('lib.core.f', b)
            pm.register_patch('lib.core.g', c)
        adapt(args)
        """,
    "a name that branches bind": """
        chosen = a
        if args.x:
            chosen = b
        elif args.y:
            from port.fixes import c as chosen
        if args.z or args.x:
            pm.register_patch('lib.core.f', chosen)
        pm.register_patch('lib.core.g' if args.y else 'lib.core.C.m', a if args.z else b, force_patch=args.x)
        """,
    "local predicates and variables": """
        def adapt():
            def wanted(given):
                if given.x:
                    return not given.y
                return given.z
            both = args.x and args.z
            if wanted(args) and not both:
                pm.register_patch('lib.core.f', a)
        adapt()
        """,
    "loops and tables": """
        MODULE = 'lib.core'
        table = {'f': a}
        if args.x:
            table['g'] = b
        for name, patch in table.items():
            if args.y and name == 'f':
                continue
            pm.register_patch(f'{MODULE}.{name}', patch)
            if args.z:
                break
        else:
            pm.register_patch(MODULE + '.C.m', c)
        """,
    "match and helpers": """
        def put(target, patch, *, force=False):
            pm.register_patch('lib.core.{}'.format(target), patch, force)
        match args.x:
            case True if args.y:
                put('f', a, force=True)
            case False | None:
                put('f', b)
            case _:
                put('g', c)
        """,
    "objects": """
        class Base:
            def __init__(self, args):
                self.on = args.x
                if args.y:
                    self.on = args.z
            def run(self):
                if self.on:
                    self.patch()
        class Core(Base):
            def patch(self):
                pm.register_patch('lib.core.f', a)
        steps = []
        if not args.z or args.y:
            steps.append(Core(args))
        for step in steps:
            step.run()
        """,
}


@pytest.mark.parametrize("name", ADAPTORS)
def test_the_records_are_what_running_the_adaptor_registers(read, tmp_path, monkeypatch, name):
    found = read(ADAPTORS[name])
    assert found.left_out == []
    monkeypatch.syspath_prepend(tmp_path)
    for values in itertools.product([False, True], repeat=3):
        flags, registered = dict(zip("xyz", values, strict=True)), []

        def register(target, patch, force_patch=False, registered=registered):
            registered.append((target, f"port.fixes.{patch.__name__}", force_patch))

        scope = {"pm": SimpleNamespace(register_patch=register), "get_args": lambda: SimpleNamespace(**flags)}  # noqa: B023
        runpy.run_path(str(tmp_path / "port/adaptor.py"), scope)
        holding = [each for each in found.patches if each.when is None or each.when.fold(flags) is True]
        assert [(each.target, each.patch, each.force) for each in holding] == registered, flags


FEATURES = """
    from {base} import PortFeature
    from .fixes import a, b
    class Fused(PortFeature):
        def __init__(self):
            super().__init__('use-fused')
        def register_patches(self, patch_manager, args):
            if getattr(args, self.feature_name, None) and args.big:
                patch_manager.register_patch('lib.core.f', a)
    class Default(PortFeature):
        def __init__(self):
            super(Default, self).__init__(feature_name='default', optimization_level=0)
        def register_patches(self, manager, args):
            manager.register_patch('lib.core.g', b)
    ALL = [Default(), Fused()]
"""
FEATURE_BASE = """
    class PortFeature:
        def __init__(self, feature_name, optimization_level=2):
            self.feature_name = feature_name.strip().replace('-', '_')
            self.optimization_level = optimization_level
"""
FEATURE_LOOP = """
    from .features import ALL
    for feature in ALL:
        if getattr(args, feature.feature_name, None) or feature.optimization_level == 0:
            feature.register_patches(pm, args)
"""


@pytest.mark.parametrize("adaptor", [FEATURE_LOOP, ""], ids=["called", "uncalled"])
@pytest.mark.parametrize("base", [".base", "not_given"])
def test_a_feature_adds_its_own_flag(read, adaptor, base):
    found = read(adaptor, {"port/features.py": FEATURES.format(base=base), "port/base.py": FEATURE_BASE})
    assert sorted(summary(found)) == [
        ("f", "a", "getattr(flags, 'use_fused', None) and flags.big"),
        ("g", "b", None),
    ]
    assert any("no call of Fused.register_patches" in str(each) for each in found.notes) == (not adaptor)


def test_functions_in_conditions_are_imported(read):
    found = read(
        """
        import os
        from .fixes import is_fast
        if is_fast(args) and os.getenv('FUSED', '0') == '1':
            pm.register_patch('lib.core.f', a)
        """
    )
    assert summary(found) == [("f", "a", "is_fast(flags) and getenv('FUSED', '0') == '1'")]
    assert found.patches[0].when.imports == ("os.getenv", "port.fixes.is_fast")


def test_made_up_arguments_decide_a_branch(read):
    found = read(
        """
        from collections import namedtuple
        def choose(pm, port_args):
            pm.register_patch('lib.core.f', a if port_args.kind == 'plain' else b)
        args = namedtuple('variables', ['kind'])
        choose(pm, args(kind='plain'))
        """
    )
    assert summary(found) == [("f", "a", None)]


def test_a_manager_may_force_by_default_and_the_last_forced_wins(read):
    found = read(
        """
        class OtherAdaptation:
            @classmethod
            def register(cls, orig_func_name, new_func=None, force_patch=True):
                MegatronAdaptation.register(orig_func_name, new_func, force_patch)
        if args.x:
            OtherAdaptation.register('lib.core.f', a)
        OtherAdaptation.register('lib.core.f', b)
        """
    )
    assert [(each.patch, each.force) for each in found.patches] == [("port.fixes.b", True)]
    assert "overridden by the one at port/adaptor.py:9" in str(found.notes[0])
    assert [(each.line, "only passes on" in each.message) for each in found.left_out] == [(6, True)]


def test_a_fallback_import_is_decided_by_the_sources(read):
    found = read(
        """
        try:
            from port.moved.fixes import b
        except ImportError:
            from port.fixes import b
        pm.register_patch('lib.core.f', b)
        """
    )
    assert summary(found) == [("f", "b", None)]


@pytest.mark.parametrize(("more", "when"), [("", "flags.x"), ("import port.extra", None)])
def test_a_module_registers_when_it_is_imported(read, more, when):
    extra = "from .fixes import a\npm.register_patch('lib.core.f', a)"
    assert summary(read(f"if args.x:\n    from . import extra\n{more}", {"port/extra.py": extra})) == [
        ("f", "a", when)
    ]


def test_a_later_assignment_overrides_an_assigned_wrapper(read):
    adaptor = "from lib import core\ncore.f = a(core.f)\ncore.f = b\npm.register_patch('lib.core.g', a)\n"
    found = read(f"{adaptor}pm.register_patch('lib.core.g', a)\npm.register_patch('lib.core.g', b)")
    assert summary(found) == [("f", "b", None), ("g", "a", None), ("g", "b", None)]
    assert [(each.line, "conflicts" in each.message) for each in found.notes] == [(4, False), (6, True)]


def test_a_named_file_may_only_assign(read):
    adaptor = """
        from lib import core
        def apply_patches():
            core.f = a
            core.C.m = b(core.C.m)
            setattr(core, 'g', c)
            core.LIMIT = 3
        """
    found = read(adaptor, paths=["port/adaptor.py"])
    assert summary(found) == [("f", "a", None), ("C.m", "b", None), ("g", "c", None)]
    assert [each.kind for each in found.patches] == ["replace", "wrap", "replace"]
    assert [each.line for each in found.left_out] == [8]


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("pm.register_patch(name_of(a), a)", "its target `name_of(a)` is computed at run time"),
        ("pm.register_patch('lib.core.f', lambda x: 1)", "`lambda x: 1` is computed at run time"),
        ("pm.register_patch('lib.core.f', create_dummy=True)", "it names no patch"),
        ("pm.register_patch(*pair)", "its arguments are not spelt out"),
        ("pm.register_patch('lib.core.f', a, trace=True)", "one more argument"),
        ("pm.register_patch('lib.core f', a)", "its target is not a name"),
        ("if device().big: pm.register_patch('lib.core.f', a)", "it depends on `device().big`"),
        ("for each in load(): pm.register_patch('lib.core.f', a)", "it depends on `load()`"),
        ("[pm.register_patch(each, a) for each in load()]", "cannot be followed"),
        ("if False: pm.register_patch('lib.core.f', a)", "it never runs"),
    ],
)
def test_what_cannot_be_read_is_listed_with_its_line(read, statement, reason):
    found = read(statement)
    (problem,) = found.left_out
    assert (problem.file, problem.line, found.patches, found.calls_read) == ("port/adaptor.py", 3, [], 0)
    assert reason in problem.message


def test_an_unparsable_adaptor_is_listed_and_the_rest_is_read(read):
    found = read(
        "pm.register_patch('lib.core.f', a)", {"port/old.py": "\npm.register_patch('x'", "port/x.py": "("}
    )
    assert [(each.file, each.line) for each in found.left_out] == [("port/old.py", 2)]
    assert len(found.patches) == 1


def test_spellings_can_be_added(read):
    adaptor = "def adapt(cfg):\n    if cfg.x:\n        hooks.add('lib.core.f', a)"
    assert read(adaptor).calls == 0
    found = read(adaptor, spellings=[*SPELLINGS, "hooks.add"], flag_names=["cfg"])
    assert summary(found) == [("f", "a", "flags.x")]


def test_the_manifest_reads_back_and_text_stays_text(read, tmp_path):
    found = read(
        "if args.x == 'a\\nb: c': pm.register_patch('lib.core.f', a)\npm.register_patch('x\\npatches: 1', a)"
    )
    (tmp_path / "out.yaml").write_text(found.manifest("a\nport"), encoding="utf-8")
    assert [each.when for each in read_manifest(tmp_path / "out.yaml", "out.yaml")] == [found.patches[0].when]


def test_a_condition_that_keeps_growing_is_listed(read):
    steps = "".join(f"if args.x{n}:\n    on = on or not args.y{n}\n" for n in range(30))
    (problem,) = read(f"on = args.y\n{steps}if on:\n    pm.register_patch('lib.core.f', a)").left_out
    assert "too long" in problem.message


def test_endless_work_is_refused(read, monkeypatch):
    monkeypatch.setattr("torchkiln.patches.capture.statements.MOST_STEPS", 2000)
    calls = "".join(f"def f{n}():\n    f{n + 1}()\n    f{n + 1}()\n" for n in range(20))
    with pytest.raises(InputError, match="more than the limit"):
        read(f"{calls}def f20():\n    pm.register_patch('lib.core.f', a)\nf0()")


def test_calls_through_an_alias_are_read(read):
    found = read(
        """
        import atexit
        from manager import MegatronAdaptation as MA, pm
        add = pm.register_patch
        same = add
        loop = loop
        MA.register('lib.core.f', a)
        same('lib.core.g', b)
        atexit.register(c)
        loop('lib.core.C.m', c)
        """
    )
    assert (summary(found), found.calls, found.left_out) == ([("f", "a", None), ("g", "b", None)], 2, [])


def test_flags_may_be_a_mapping_from_a_getter_named_in_full(read):
    adaptor = """
        from port import options, other
        given = options.get()
        if given['fast'] and given.get('size', 1) > 2:
            pm.register_patch('lib.core.f', a)
        if other.get()['fast']:
            pm.register_patch('lib.core.g', b)
    """
    getters = dict.fromkeys(["port/options.py", "port/other.py"], "def get():\n    return load()")
    found = read(adaptor, getters, flag_names=["port.options.get"])
    assert summary(found) == [("f", "a", "flags.fast and getattr(flags, 'size', 1) > 2")]
    assert ["lib.core.g" in str(each) for each in found.left_out] == [True]


OWN_MODULES = {
    "port/listed.py": "__all__ = ['b']\ndef b(): ...\ndef c(): ...\n",
    "port/again.py": "from .fixes import a\ndef c(): ...\n",
    "port/alias.py": "from . import fixes as tools\nfrom .fixes import timing_wrapper as timed\n",
}
NAMES = {
    "a star import takes only __all__": """
        from port.again import *
        from port.listed import *
        def adapt():
            pm.register_patch('lib.core.f', c)
        adapt()
        """,
    "a star import replaces a name": """
        from port.listed import *
        pm.register_patch('lib.core.f', b)
        pm.register_patch('lib.core.g', c)
        """,
    "a shared base comes last": """
        class Base:
            def patch(self):
                pm.register_patch('lib.core.f', a)
        class Left(Base): ...
        class Right(Base):
            def patch(self):
                pm.register_patch('lib.core.f', b)
        class Both(Left, Right): ...
        Both().patch()
        if False:
            Base().patch()
        """,
    "two aliases at once": """
        add = put = pm.register_patch
        put('lib.core.f', a)
        """,
}


@pytest.mark.parametrize("name", NAMES)
def test_a_name_means_what_it_does_in_python(read, tmp_path, name):
    found = read(NAMES[name], OWN_MODULES)
    first = found.patches[0]
    script = f"""
        import pkgutil, runpy, types
        registered = []
        pm = types.SimpleNamespace(register_patch=lambda target, patch: registered.append((target, patch)))
        runpy.run_path("port/adaptor.py", {{"pm": pm, "get_args": dict}})
        assert registered[0] == ({first.target!r}, pkgutil.resolve_name({first.patch!r})), registered
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], cwd=tmp_path, check=True)


def test_a_name_that_a_star_import_brings_again_keeps_its_spelling(read):
    found = read("from port.again import *\npm.register_patch('lib.core.f', a)", OWN_MODULES)
    assert summary(found) == [("f", "a", None)]


def test_a_module_without_source_is_not_taken_to_export_a_name(read):
    found = read("from typing import *\nfrom absent import *\npm.register_patch('lib.core.f', fused)")
    assert (found.patches, [problem.line for problem in found.left_out]) == ([], [5])


def test_a_wrapper_is_known_through_re_exports(read):
    adaptor = """
        from port import alias
        pm.register_patch('lib.core.f', alias.timed)
        pm.register_patch('lib.core.g', alias.tools.timing_wrapper)
    """
    assert [patch.kind for patch in read(adaptor, OWN_MODULES).patches] == ["wrap", "wrap"]


@pytest.mark.parametrize(
    ("library", "create"),
    [
        ("from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from .core import f\n", "yes"),
        ("from .core import f\ndel f\n", "yes"),
        ("with opened() as f:\n    pass\n", "no"),
        ("from absent import *\n", "no"),
        ("def __getattr__(name): ...\n", "no"),
        ("(", "no"),
    ],
)
def test_a_target_is_created_only_if_it_is_surely_absent(read, library, create):
    found = read("pm.register_patch('lib.other.f', a)", {"lib/other.py": library})
    assert [patch.create for patch in found.patches] == [create]


def test_a_compiled_module_decides_a_fallback_import(read):
    adaptor = """
        try:
            from port.native import b
        except ImportError:
            from port.fixes import b
        pm.register_patch('lib.core.f', b)
    """
    assert summary(read(adaptor, {"port/native.so": ""})) == [("f", "port.native.b", None)]


def test_a_manager_may_force_by_a_keyword_only_default(read):
    adaptor = """
        def register_patch(target, patch, *, force_patch=True): ...
        register_patch('lib.core.f', a)
    """
    assert [patch.force for patch in read(adaptor).patches] == [True]


def test_a_file_below_two_roots_is_walked_as_one_module(read, tmp_path):
    helper = "from port.fixes import a\ndef adapt():\n    pm.register_patch('lib.core.f', a)\n"
    read("from inner.helper import adapt\nif args.x:\n    adapt()", {"inner/helper.py": helper})
    found = read_source([tmp_path], [tmp_path, tmp_path / "inner"])
    assert (summary(found), found.calls, found.notes) == ([("f", "a", "flags.x")], 1, [])


def test_relative_imports_are_followed_in_a_folder_that_no_import_can_spell(read):
    adaptor = "from .names import TARGET\nfrom port.fixes import a\npm.register_patch(TARGET, a)"
    more = {"my-port/adaptor.py": adaptor, "my-port/names.py": "TARGET = 'lib.core.f'"}
    assert summary(read("", more, paths=["my-port"])) == [("f", "a", None)]


def test_an_unparsable_module_that_an_adaptor_calls_into_is_listed(read):
    found = read(
        "from lib.more import adapt\nadapt()\npm.register_patch('lib.core.f', a)",
        {"lib/more.py": "def adapt():\n    pm.register_patch("},
    )
    assert [(problem.file, problem.line) for problem in found.left_out] == [("lib/more.py", 2)]


ASSIGNS = "import lib.core\nfrom port.fixes import a, b\n"
UNSURE = {
    "restored in finally": (
        "def quietly():\n    saved = lib.core.f\n    lib.core.f = a\n"
        "    try:\n        return 1\n    finally:\n        lib.core.f = saved",
        "temporary",
    ),
    "applied by a decorator": (
        "def on(owner):\n    return lambda new: setattr(owner, 'f', new)\n@on(lib.core)\ndef f(): ...",
        "its decorator `on`",
    ),
    "entered by a call": ("lib.core.TABLE.update(silu=a)", "fills a table"),
    "defined again": ("def g(): ...\nlib.core.f = g\ndef g(): ...", "later definition"),
    "deleted again": ("lib.core.new = a\ndel lib.core.new", "temporary"),
    "set on entering": ("class Scope:\n    def __enter__(self):\n        lib.core.f = a", "temporary"),
    "after an absent import": (
        "try:\n    import npu\n    lib.core.f = a\nexcept ImportError:\n    pass",
        "`try`",
    ),
    "asks its own target": ("if b(lib.core.f):\n    lib.core.f = a", "what the target holds"),
    "on a loaded module": ("import sys\nsys.modules.get('lib.core').f = a", "found at run time"),
    "closes over a parameter": (
        "def put(size):\n    lib.core.f = lambda: size\nput(3)",
        "the parameter `size`",
    ),
    "closes over a branch": (
        "def put():\n    size = 1\n    if b():\n        size = 2\n    lib.core.f = lambda: size\nput()",
        "sets in a branch",
    ),
}


@pytest.mark.parametrize("name", UNSURE)
def test_an_assignment_that_would_take_a_guess_is_left_out(read, name):
    text, reason = UNSURE[name]
    found = read("", {"port/adaptor.py": ASSIGNS + text}, glue="glue")
    assert (found.patches, found.glue_files) == ([], {})
    assert [reason in str(problem) for problem in found.left_out] == [True]


def test_the_order_of_two_adaptors_is_not_guessed(read):
    wraps = ASSIGNS + "lib.core.f = {0}(lib.core.f)"
    more = {"port/adaptor.py": wraps.format("a"), "port/other.py": wraps.format("b")}
    (problem,) = read("", more).left_out
    assert (problem.file, "before or after" in problem.message) == ("port/other.py", True)
    found = read("", {**more, "port/__init__.py": "from . import other, adaptor"})
    assert summary(found) == [("f", "b", None), ("f", "a", None)]


def test_a_conditional_replacement_takes_an_assigned_wrapper_off(read):
    adaptor = ASSIGNS + "lib.core.f = a(lib.core.f)\nif get_args().x:\n    lib.core.f = b"
    assert summary(read("", {"port/adaptor.py": adaptor})) == [
        ("f", "a", "not flags.x"),
        ("f", "b", "flags.x"),
    ]


KIT = {
    "kit/__init__.py": "",
    "kit/base.py": """
        class Feature:
            def is_need_apply(self, args):
                return True
        class Runner:
            features = []
            @classmethod
            def use(cls, features):
                cls.features[:] = features
            @classmethod
            def run(cls, args):
                for feature in cls.features:
                    if feature.is_need_apply(args):
                        feature.register_patches(pm, args)
        """,
    "kit/shared.py": """
        from kit.base import Feature
        def shared_wrapper(function): ...
        class Shared(Feature):
            def register_patches(self, pm, args):
                pm.register_patch('lib.core.f', shared_wrapper)
        class NotBorrowed(Feature):
            def register_patches(self, pm, args):
                pm.register_patch('lib.core.g', shared_wrapper)
        """,
    "port/own.py": """
        from kit.base import Feature
        from port.fixes import a, timing_wrapper
        class Own(Feature):
            def is_need_apply(self, args):
                return args.position == 'slopes' and super().is_need_apply(args)
            def register_patches(self, pm, args):
                pm.register_patch('lib.core.f', timing_wrapper)
        class Unlisted(Feature):
            def register_patches(self, pm, args):
                pm.register_patch('lib.core.g', a)
        """,
}


@pytest.mark.parametrize("order", [1, -1])
def test_features_apply_in_the_order_of_their_list_and_by_their_own_switch(read, order):
    listed = ", ".join(["Own()", "Shared()"][::order])
    imports = "from kit.base import Runner\nfrom kit.shared import Shared\nfrom .own import Own"
    adaptor = f"{imports}\nRunner.use([{listed}])"
    found = read(adaptor, KIT)
    expected = [
        ("f", "timing_wrapper", "flags.position == 'slopes'"),
        ("f", "kit.shared.shared_wrapper", None),
    ]
    assert summary(found) == expected[::order]
    assert [(problem.file, "never runs" in problem.message) for problem in found.left_out] == [
        ("port/own.py", True)
    ]


def test_a_method_that_is_not_worked_out_decides_nothing(read):
    adaptor = "if {'a'}.issubset(load()):\n    pm.register_patch('lib.core.f', a)"
    assert ["it depends on" in problem.message for problem in read(adaptor).left_out] == [True]


def test_an_alias_that_the_manager_rebinds_too_is_named(read):
    alias = "from .core import C\nNorm = C"
    found = read("pm.register_patch('lib.one.Norm', a)", {"lib/one.py": alias, "lib/two.py": alias})
    assert [problem.message.partition(":")[0] for problem in found.left_out] == ["lib.two.Norm"]


@pytest.mark.parametrize(("guard", "times"), [("", 2), ("if done:\n        return", 1)])
def test_a_function_that_is_called_twice_wraps_twice_unless_it_guards(read, guard, times):
    install = f"def put():\n    global done\n    {guard}\n    done = True\n    lib.core.f = a(lib.core.f)"
    found = read("", {"port/adaptor.py": f"{ASSIGNS}done = False\n{install}\nput()\nput()"})
    assert summary(found) == [("f", "a", None)] * times


@pytest.mark.parametrize(("body", "is_kept"), [("pass", True), ("def m(self): ...", False)])
def test_a_patch_on_a_class_that_is_then_replaced_stays_only_if_it_is_inherited(read, body, is_kept):
    adaptor = f"{ASSIGNS}class D(lib.core.C):\n    {body}\nlib.core.C.m = a\nlib.core.C = D"
    found = read("", {"port/adaptor.py": adaptor})
    assert (("C.m", "a", None) in summary(found), not found.left_out) == (is_kept, is_kept)
