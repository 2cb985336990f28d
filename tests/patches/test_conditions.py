import itertools
import random
from types import SimpleNamespace

import pytest

from tests.patches.baking_support import SETTINGS, bake_tree, evaluate, install, new_text, write
from torchkiln.errors import InputError
from torchkiln.formats.monkey import MonkeyCondition, MonkeyPlan
from torchkiln.patches.conditions.condition import Condition, parse_condition
from torchkiln.probe.monkey.conditions import compile_condition


def run_source(condition, run_time, imported=None):
    names = {dotted: dotted.replace(".", "_") for dotted in condition.imports}
    source = condition.source(None if run_time is None else "get()", names)
    return eval(source, {"get": lambda: SimpleNamespace(**run_time), **(imported or {})})


def test_spellings_of_one_condition_are_equal():
    ours = parse_condition('(flags.use_args)  and\n  flags.mode=="args.x"', ["port.unused"])
    theirs = parse_condition(["args.use_args", "args.mode == 'args.x'"])
    assert ours == theirs
    assert len({ours, theirs}) == 1
    assert ours.text == "flags.use_args and flags.mode == 'args.x'"
    assert ours.flag_names == {"use_args", "mode"}


def test_a_list_keeps_each_part_whole():
    assert parse_condition(["args.a or args.b", "args.c"]).text == "(flags.a or flags.b) and flags.c"


def test_one_name_from_two_modules_makes_two_conditions():
    assert parse_condition("ok(flags)", ["a.ok"]) != parse_condition("ok(flags)", ["b.ok"])


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("flags.a and not flags.b", {"a": True, "b": False}, True),
        ("flags.a and flags.b", {"b": False}, False),
        ("flags.a or flags.b", {"b": 2}, True),
        ("flags.a and flags.b", {"a": True}, "flags.b"),
        ("not (flags.a or flags.b)", {"a": 0}, "not flags.b"),
        ("flags.a * flags.b > 1", {"a": 2}, "2 * flags.b > 1"),
        ("(flags.a or 1) > 2", {}, "(flags.a or 1) > 2"),
        ("flags.a is not None and flags.a > 1", {"a": None}, False),
        ("1 < flags.a < flags.b", {"a": 0}, False),
        ("flags.mode in flags.modes", {"modes": ["x"]}, "flags.mode in ['x']"),
        ("flags.moe.experts > 1", {"moe": {"experts": 8}}, True),
        ("flags.sizes[-1] == 4", {"sizes": [2, 4]}, True),
        ("flags.mode", {"mode": "alltoall"}, True),
        ("flags.mode == 'off'", {"mode": "off"}, True),
        ("flags.a == true", {"a": True}, True),
    ],
)
def test_folding(text, flags, expected):
    folded = parse_condition(text).fold(flags)
    assert (folded.text if isinstance(folded, Condition) else folded) == expected


@pytest.mark.parametrize("text", ["flags.a", "not flags.a", "flags.b and flags.a", "flags.c or flags.a"])
@pytest.mark.parametrize("word", ["off", "False", "no", "0"])
def test_text_that_reads_as_false_is_refused(text, word):
    with pytest.raises(InputError, match=f"flags.a is the text '{word}'"):
        parse_condition(text).fold({"a": word, "b": False})


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("flags.a > 1", {"a": "x"}, "cannot be worked out"),
        ("flags.a * 999999999999", {"a": "x"}, "'x' is not a number"),
        ("1 / flags.a", {"a": 0}, "ZeroDivisionError"),
        ("flags.moe.expert", {"moe": {"experts": 8}}, "Did you mean 'experts'"),
    ],
)
def test_flags_that_do_not_fit(text, flags, message):
    with pytest.raises(InputError, match=message):
        parse_condition(text).fold(flags)


def test_a_function_sees_given_flags_ahead_of_run_time_ones():
    condition = parse_condition("is_on(args) and args.c", ["port.is_on"])
    rest = condition.fold({"a": "é", "c": True})
    assert (rest.text, rest.flag_names, rest.passes_flags) == ("is_on(flags)", set(), True)
    imported = {"port_is_on": lambda flags: (flags.a, flags.b)}
    assert run_source(rest, {"a": "late", "b": 2}, imported) == ("é", 2)
    assert run_source(condition.fold({"a": 1, "b": 3, "c": True}), None, imported) == (1, 3)
    assert rest.source("get()", {"port.is_on": "is_on"}).isascii()
    assert condition.fold({"c": False}) is False


def test_getattr_folds_once_it_is_imported():
    condition = parse_condition("getattr(args, 'a', False)", ["builtins.getattr"])
    assert condition.fold({"a": 1}) is True
    assert run_source(condition.fold({"b": 1}), {}, {"builtins_getattr": getattr}) is False


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("len(flags.a)", "calls 'len', which the manifest does not import"),
        ("flags.mode.startswith('a')", "calls 'flags.mode.startswith'"),
        ("is_on.other(flags)", "calls 'is_on.other'"),
        ("is_onn(flags)", "Did you mean 'is_on'"),
        ("flags.__class__", "may not use 'flags.__class__'"),
        ("is_on(flags).a", "may not use"),
        ("is_on(**flags)", "keyword argument"),
        ("[x for x in flags.a]", "may not use"),
        ("(a := 1)", "may not use"),
        ("f'{flags.a}'", "may not use"),
        ("2 ** flags.a", "may not use"),
        ("flags.a is 1000", "Use == or !="),
        ("fused", "Write flags.fused"),
        ("flag.fused", "Did you mean 'flags'"),
        ("flags.a) or (flags.b", "is not valid"),
        ("flags.a && flags.b", "is not valid"),
        ("  ", "is empty"),
        ("not " * 60 + "flags.a", "nested deeper"),
        ("-" * 1990 + "1", "nested deeper"),
        ("flags.a or " * 500 + "1", "longer than the limit"),
    ],
    ids=lambda text: text[:30],
)
def test_refusals(text, message):
    with pytest.raises(InputError) as caught:
        parse_condition(text, ["port.is_on"])
    assert message in str(caught.value)


def random_expression(chance, depth):
    if depth == 0:
        return chance.choice(["flags.a", "flags.b", "flags.c", "0", "2"])
    left, right, third = (random_expression(chance, chance.randrange(depth)) for _ in range(3))
    shapes = ["{} and {}", "{} or {}", "{} or {} and {}", "not {}", "{} == {}", "{} < {} <= {}", "{} - {}"]
    return "(" + chance.choice([*shapes, "{} in ({}, {})", "-{}"]).format(left, right, third) + ")"


RUN_TIME = {}


def run_time_flags():
    return RUN_TIME


def test_folding_and_the_applier_agree_with_python():
    chance = random.Random(0)
    for _ in range(150):
        text = random_expression(chance, 4)
        condition = parse_condition(text)
        flags = {name: chance.randrange(3) for name in "abc"}
        expected = bool(eval(text, {"flags": SimpleNamespace(**flags)}))
        for known in itertools.chain.from_iterable(itertools.combinations("abc", n) for n in range(4)):
            given = {name: flags[name] for name in known}
            late = {name: flags[name] for name in "abc" if name not in known}
            rest = condition.fold(given)
            assert (rest if isinstance(rest, bool) else bool(run_source(rest, late))) == expected, text
            RUN_TIME.clear()
            RUN_TIME.update(late)
            plan = MonkeyPlan(flags=given, flags_from=f"{__name__}.run_time_flags")
            test = compile_condition(MonkeyCondition(**condition.to_json()), plan)
            assert (test if isinstance(test, bool) else test()) == expected, text


def test_fuzzed_text_is_refused_or_round_trips():
    words = "flags.a args.b is_on flags ( ) [ ] { } , . : not and or is in "
    words += "== < - * ** / 1 1e999 'é' None \\ # \n \0"
    chance, accepted = random.Random(1), 0
    for _ in range(6000):
        text = chance.choice([" ", ""]).join(chance.choices(words.split(" "), k=chance.randint(1, 6)))
        try:
            condition = parse_condition(text, ["port.is_on"])
            rest = condition.fold({"a": chance.choice([1, "x", None, [1], {"k": 1}])})
        except InputError:
            continue
        accepted += 1
        assert parse_condition(condition.text, condition.imports) == condition
        if isinstance(rest, Condition):
            compile(rest.source("get()", {"port.is_on": "is_on"}) + " if 1 else 0", "<condition>", "eval")
    assert accepted > 100


BUILT_INS = (
    "int float str bool len abs min max sum any all round sorted set range isinstance type getattr pow"
)
BUILT_IN_IMPORTS = [f"builtins.{name}" for name in (*BUILT_INS.split(), "hasattr", "input", "eval")]


@pytest.mark.parametrize(
    "text",
    [
        "int(getattr(flags, 'size', 1)) > 1",
        "int(flags.text) == 8 and float(flags.text) > 7.5",
        "str(flags.size) in flags.text",
        "len(flags.items) > max(flags.size, 1)",
        "sum(flags.items) % min(flags.items) or abs(-flags.size) == round(1.6)",
        "any(flags.items) and not all([flags.size, flags.nothing])",
        "sorted(set(flags.items)) == [2, 3] and bool(flags.size)",
        "flags.size in range(1, 4)",
        "isinstance(flags.size, (int, float)) and type(flags.text) == str",
        "max(flags.items, key=abs) == pow(flags.size, 2)",
        "getattr(flags, 'absent', 0) or hasattr(flags, 'absent')",
        "int(1) > 1",
    ],
)
@pytest.mark.parametrize("size", [1, 2, 8])
def test_pure_built_ins_fold_to_what_python_gives(text, size):
    flags = {"size": size, "text": "8", "items": [3, 2, 3], "nothing": None}
    expected = bool(eval(text, {"flags": SimpleNamespace(**flags)}))
    assert parse_condition(text, BUILT_IN_IMPORTS).fold(flags, has_all_flags=True) is expected


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("int(flags.a) * int(flags.late) > 1", "2 * int(flags.late) > 1"),
        ("flags.late in range(flags.a)", "flags.late in range(2)"),
        ("isinstance(flags.late, (int, type(flags.a)))", "isinstance(flags.late, (int, type(2)))"),
        ("flags.late and int(flags.nothing)", "flags.late and int(None)"),
        ("getattr(flags, 'late', flags.a)", "getattr(flags, 'late', 2)"),
        ("eval('1') or input()", "eval('1') or input()"),
        ("sum(range(999999999999))", "sum(range(999999999999))"),
        ("getattr(flags.a, '__class__')", "getattr(2, '__class__')"),
    ],
)
def test_what_built_ins_leave_for_run_time(text, left):
    assert parse_condition(text, BUILT_IN_IMPORTS).fold({"a": 2, "nothing": None}).text == left


def test_a_built_in_that_is_sure_to_raise_is_refused():
    with pytest.raises(InputError, match="ValueError: invalid literal"):
        parse_condition("int(flags.a) > 1", BUILT_IN_IMPORTS).fold({"a": "many"})
    with pytest.raises(InputError, match="is the text 'off'"):
        parse_condition("bool(flags.a) == true", BUILT_IN_IMPORTS).fold({"a": "off"})


PORT = {
    "lib/__init__.py": "",
    "lib/core.py": "def f():\n    return 'orig'\ndef max(*values):\n    return 0\n",
    "port/__init__.py": "from .utils import is_310p\n",
    "port/fixes.py": "def g():\n    return 'new'\n",
    "port/envs.py": "FAST = True\n",
    "port/device.py": "import absent\nLIMIT = 1\ndef is_ready():\n    pass\n",
    "port/utils.py": """
        import enum
        HAS_TRITON, LIMIT, MODES, VERSION = True, 3, ["alltoall"], (2, 1)
        class Chip(enum.Enum):
            A2, A3 = 1, 2
        def is_310p():
            return False
        def chip():
            return Chip.A2
        def version_is(version):
            return version == "0.27"
        def is_on(flags):
            return flags.fast and flags.size == 2
    """,
    "settings.py": SETTINGS,
}
UTILS = ["HAS_TRITON", "LIMIT", "MODES", "VERSION", "Chip", "chip", "version_is", "is_on"]
PORT_IMPORTS = [
    *(f"port.utils.{name}" for name in UTILS),
    *("port.is_310p", "port.envs", "port.device.is_ready", "absent.is_there", "builtins.int", "builtins.max"),
]


def bake_when(root, when, **options):
    record = {"target": "lib.core.f", "replace": "port.fixes.g", "when": when, "imports": PORT_IMPORTS}
    return bake_tree(write(root, PORT), [record], **options)


@pytest.mark.parametrize(
    ("when", "assume", "expected"),
    [
        ("is_310p()", {"port.is_310p": True}, "new"),
        ("not is_310p()", {"port.utils.is_310p": True}, "orig"),
        ("is_310p()", {"port": {"utils": {"is_310p": True}}}, "new"),
        ("HAS_TRITON and is_on(flags)", {"port.utils.HAS_TRITON": False, "port.utils.is_on": True}, "orig"),
        ("envs.FAST", {"port.envs.FAST": False}, "orig"),
        ("is_there()", {"absent.is_there": True}, "new"),
        ("int(LIMIT) > 4", {"port.utils.LIMIT": "8"}, "new"),
        ("VERSION >= (2, 6) and VERSION == (2, 7)", {"port.utils.VERSION": [2, 7]}, "new"),
        ("chip() == Chip.A3", {"port.utils.chip": "A3", "port.utils.Chip.A3": "A3"}, "new"),
        (
            "version_is('1') and not version_is('2')",
            {'port.utils.version_is("1")': True, "port.utils.version_is": False},
            "new",
        ),
    ],
)
def test_assume_leaves_no_routing(when, assume, expected, tmp_path):
    baked = bake_when(tmp_path, when, assume=assume)
    assert (baked.failures, baked.warnings) == ([], [])
    assert not any("_kiln/" in file.path for file in baked.files)
    assert evaluate(install(baked, tmp_path), ["lib.core"], "core.f()") == expected


@pytest.mark.parametrize(
    ("when", "assume", "message"),
    [
        (
            "is_310p()",
            {"port.is_310": True},
            "'port.is_310' decides no condition. Did you mean 'port.is_310p'",
        ),
        ("is_310p()", {"port.is_310p(": True}, "'port.is_310p(' decides no condition"),
        ("version_is(1) or version_is(2)", {"port.utils.version_is": True}, "for the arguments (1), (2)"),
        ("is_310p()", {"port.is_310p": "no"}, "is_310p() is the text 'no'"),
        ("chip() in (Chip.A2,)", {"port.utils.chip": "A2"}, "port.utils.Chip.A2, which is not assumed"),
        ("envs.FAST", {"port.envs": True}, "gives port.envs a value, which has no 'FAST'"),
    ],
)
def test_an_assumption_that_does_not_fit_is_named(when, assume, message, tmp_path):
    baked = bake_when(tmp_path, when, assume=assume)
    problems = [*baked.warnings, *(failure.problem for failure in baked.failures)]
    assert message in "\n".join(map(str, problems))


@pytest.mark.parametrize(
    ("when", "flags", "expected"),
    [
        ('flags.mode=="alltoall"', {}, "new"),
        ("args.fast and int(args.debug) < 1 < 2 + args.debug", {}, "new"),
        ("max(flags.debug, 2) > 1", {}, "new"),
        ("HAS_TRITON and not is_310p() and chip() == Chip.A2 and envs.FAST", {}, "new"),
        ("flags.debug and is_ready()", {}, "orig"),
        ("is_on(args)", {"size": 2}, "new"),
        ("flags.size > 1 and flags.debug", {"size": 2}, "orig"),
        ("flags.mode in MODES and LIMIT > 2", {}, "new"),
        ("flags.fast == true and args.mode != 'é'", {}, "new"),
        ("flags.size > 1", {"size": 2}, "new"),
    ],
)
def test_a_baked_condition_reads_as_it_was_written_once(when, flags, expected, tmp_path):
    baked = bake_when(tmp_path, when, flags=flags, flags_from="settings.get")
    assert new_text(baked, "lib/core.py").count(when) == 1
    assert evaluate(install(baked, tmp_path), ["lib.core"], "core.f()") == expected


@pytest.mark.parametrize(
    ("texts", "written"),
    [
        (
            ["args.a or args.b", "(args.c or args.d)", 'args.e=="x"'],
            '(args.a or args.b) and (args.c or args.d) and args.e=="x"',
        ),
        (["flags.a and\n  flags.b"], "flags.a and flags.b"),
        (["flags.a  # why\n and flags.b"], "flags.a and flags.b"),
    ],
)
def test_the_users_spelling_is_one_line(texts, written):
    assert parse_condition(texts).written == written
