import itertools
import random
from types import SimpleNamespace

import pytest

from torchkiln.errors import InputError
from torchkiln.formats.monkey import MonkeyCondition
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
            test = compile_condition(
                MonkeyCondition(**condition.to_json()), given, f"{__name__}.run_time_flags"
            )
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
