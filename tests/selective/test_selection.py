"""The selector's queries and its YAML, against torchgen."""

import random
import re
from pathlib import Path

import pytest
import torchgen
import yaml
from torchgen.model import Location, NativeFunction
from torchgen.selective_build.selector import SelectiveBuilder

from tests.selective.support import ASKED, LIBRARIES, NAMES, answers, both, random_data, some
from torchkiln.errors import KilnError
from torchkiln.selective import Entry, Selection, dtypes, dump_yaml, parse_selection


def native_function(name):
    out = ", *, Tensor(a!) out) -> Tensor(a!)" if name.endswith(".out") else ") -> Tensor"
    entry = {"func": f"{name}(Tensor self{out}"}
    return NativeFunction.from_yaml(entry, Location("test", 1), {"out"})[0]


def test_every_query_gives_torchgens_answer():
    rng = random.Random(1)
    functions = [native_function(name) for name in ASKED]
    for _ in range(400):
        ours, theirs = both(random_data(rng))
        assert answers(ours) == answers(theirs)
        for name, function in zip(ASKED, functions, strict=True):
            assert ours.is_native_function_root(function) == theirs.is_root_operator(name)
            for query in ("is_native_function_selected", "is_native_function_selected_for_training"):
                assert getattr(ours, query)(function) == getattr(theirs, query)(function)


def test_a_call_without_a_kernel_is_an_error_where_it_is_one_for_torchgen():
    rng, failures = random.Random(2), 0
    for _ in range(200):
        ours, theirs = both(random_data(rng))
        try:
            found = ours.et_get_selected_kernels(NAMES[0], LIBRARIES[2])
        except KilnError:
            failures += 1
            with pytest.raises(Exception, match="Missing kernel"):
                theirs.et_get_selected_kernels(NAMES[0], LIBRARIES[2])
        else:
            assert sorted(found) == sorted(theirs.et_get_selected_kernels(NAMES[0], LIBRARIES[2]))
    assert failures


def test_the_default_key_needs_every_kernel():
    selection = parse_selection("et_kernel_metadata: {aten::add.out: [default]}")
    assert selection.et_get_selected_kernels("aten::add.out", LIBRARIES[1]) == LIBRARIES[1]


def test_select_all_and_allow_lists_equal_torchgens():
    assert answers(Selection.select_all()) == answers(SelectiveBuilder.get_nop_selector())
    rng = random.Random(3)
    for _ in range(40):
        names, root, training = some(rng, NAMES), rng.random() < 0.5, rng.random() < 0.5
        ours = Selection.from_allow_list(names, is_root_operator=root, is_used_for_training=training)
        theirs = SelectiveBuilder.from_legacy_op_registration_allow_list(set(names), root, training)
        assert ours.to_dict() == theirs.to_dict()


def test_written_yaml_reads_back_the_same_here_and_in_torchgen():
    rng = random.Random(4)
    for _ in range(100):
        selection, _ = both(random_data(rng))
        text = dump_yaml(selection)
        assert parse_selection(text) == selection
        assert answers(SelectiveBuilder.from_yaml_str(text)) == answers(selection)


ODD_TEXTS = [
    "1.10",
    "no",
    "No",
    "010",
    "~",
    "",
    " a",
    "a: b",
    "a #b",
    "a:",
    "- x",
    "*a",
    "é😀\x85",
    "a\nb",
    '"\\',
    "=",
    "<<",
]


@pytest.mark.parametrize("text", [*ODD_TEXTS, "2001-01-01", "null", pytest.param("x" * 2000, id="long")])
def test_text_stays_text(text):
    selection = Selection(
        operators={"aten::mm": Entry(debug_info=frozenset([text]))},
        kernel_metadata={text: frozenset(["Float"])},
    )
    written = dump_yaml(selection)
    assert written.isascii()
    assert yaml.safe_load(written) == selection.to_dict()
    assert parse_selection(written) == selection


def test_the_layout_of_the_written_yaml():
    entry = Entry(False, debug_info=frozenset(["kws@v1", "my ops/é.txt"]))
    assert dump_yaml(Selection(operators={"aten::mm": entry})).splitlines() == [
        "include_all_operators: false",
        "include_all_non_op_selectives: false",
        "operators:",
        "  aten::mm:",
        "    is_root_operator: false",
        "    is_used_for_training: true",
        "    include_all_overloads: true",
        "    debug_info:",
        "    - kws@v1",
        '    - "my ops/\\xE9.txt"',
        "kernel_metadata: {}",
        "et_kernel_metadata: {}",
        "custom_classes: []",
        "build_features: []",
    ]


def test_dtypes_are_those_of_the_installed_torch():
    header = Path(torchgen.__file__).parents[1] / "torch/include/torch/headeronly/core/ScalarType.h"
    text = " ".join(header.read_text(encoding="utf-8").split())
    theirs = re.findall(r" (\w+)\) /\* (\d+) \*/", text)
    assert len(theirs) > 40
    assert all(dtypes.LIBTORCH[int(number)] == name for name, number in theirs)
