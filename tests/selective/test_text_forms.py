"""Each text form gives the right selection, and each mistake a message with its line and fix."""

import json

import pytest

from torchkiln.errors import InputError
from torchkiln.files import InputFile
from torchkiln.selective import (
    Entry,
    Selection,
    parse_selection,
    read_inputs,
    read_kernel_library,
    read_selection,
)

TWO = ["aten::add.int", "aten::mm"]
LIBRARY = """\
- op: add.out
  kernels:
    - arg_meta: null
      kernel_name: add_out
- func: my::scale.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)
  type_alias: {T0: [Float, Long]}
  dim_order_alias: {D0: [0, 1]}
  kernels:
    - arg_meta: {x: [T0, D0], out: [T0, D0]}
      kernel_name: scale_out
"""


@pytest.mark.parametrize(
    "text",
    [
        "- aten::add.int\n- aten::mm\n",
        "# roots\n\n  - aten::add.int  \n  - 'aten::mm'",
        '[\n\t"aten::add.int",\n\t"aten::mm"\n]',
        "[aten::add.int, ' aten::mm ']",
        "aten::add.int,aten::mm",
        " aten::add.int , aten::mm,\n",
        "# note: roots\naten::add.int  # why: ints\n\naten::mm\n",
        "aten::add.int aten::mm aten::mm",
        '"aten::add.int";"aten::mm"',
    ],
)
def test_lists_are_legacy_allow_lists(text):
    assert parse_selection(text) == Selection.from_allow_list(TWO)
    assert parse_selection(text, runtime="executorch").et_kernel_metadata == {
        name: {"default"} for name in TWO
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("text", ["operators:\n  aten::mm:\n    debug_info: [é]\n", "aten::mm\naten::relu\n"])
def test_files_as_people_save_them(tmp_path, encoding, text):
    path = tmp_path / "my öps.pte"
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_selection(path) == parse_selection(text)


@pytest.mark.parametrize("name", ["ops.json", "ops.yaml", "ops"])
def test_json_and_flow_style_yaml_are_read_under_any_name(name):
    expected = Selection(operators={"aten::mm": Entry()}, debug_info=frozenset(["😀"]))
    only_json = "\t" + json.dumps({"operators": {"aten::mm": {}}, "debug_info": ["😀"]})
    only_yaml = "{'operators': {'aten::mm': {}}, 'debug_info': ['😀'],}"
    assert parse_selection(only_json, name) == parse_selection(only_yaml, name) == expected


@pytest.mark.parametrize(("name", "language"), [("ops.json", "JSON"), ("ops.yaml", "YAML")])
def test_text_that_is_neither_is_judged_by_its_name(name, language):
    with pytest.raises(InputError, match=f"{name}:2: is not valid {language}"):
        parse_selection('["aten::mm",\n"aten::t" "aten::relu"]', name)


def test_traced_metadata():
    selection = parse_selection(
        "model: {name: kws}\ntrain: true\nroot_operators: {aten::linear: 12}\n"
        "traced_operators: [aten::linear, aten::addmm]\nkernel_metadata: {addmm: [Float]}\n"
    )
    assert selection.operators == {
        "aten::linear": Entry(True, True, False),
        "aten::addmm": Entry(False, True, False),
    }
    assert selection.is_kernel_dtype_selected("addmm", "Float")
    assert not selection.is_kernel_dtype_selected("addmm", "Long")


def test_metadata_without_a_trace_is_an_allow_list():
    assert parse_selection("root_operators: [aten::add.int, aten::mm]") == Selection.from_allow_list(TWO)


def test_operator_dtypes():
    text = '{"aten::add.out":[" Float ","v1/4;0|4;0"],"aten::mm.out":[],"aten::relu.out":"Half"}'
    assert parse_selection(text, runtime="executorch").et_kernel_metadata == {
        "aten::add.out": {"v1/6;", "v1/4;0|4;0"},
        "aten::mm.out": {"default"},
        "aten::relu.out": {"v1/5;"},
    }


def test_kernel_library(tmp_path):
    path = tmp_path / "functions.yaml"
    path.write_text(LIBRARY, encoding="utf-8")
    kernels = {"aten::add.out": ["default"], "my::scale.out": ["v1/4;0,1|4;0,1", "v1/6;0,1|6;0,1"]}
    assert read_kernel_library(path) == kernels
    assert read_selection(path, "executorch").to_dict()["et_kernel_metadata"] == kernels
    (found,) = read_inputs([InputFile(path, "functions.yaml")])
    assert found.form == "kernel library"
    assert "runtime: executorch" in found.notes[0]


def test_yes_anchors_and_merge_keys():
    text = "operators:\n  aten::mm: &m\n    is_root_operator: No\n"
    text += "  aten::relu:\n    <<: *m\n    include_all_overloads: off\n"
    assert parse_selection(text).operators == {
        "aten::mm": Entry(False),
        "aten::relu": Entry(False, True, False),
    }


@pytest.mark.parametrize("form", ["debug_info: [1.10, no, 010]\n", "debug_info:\n- 1.10\n- no\n- 010\n"])
def test_debug_info_stays_as_spelt(form):
    assert parse_selection(form).debug_info == {"1.10", "no", "010"}


def test_one_value_is_a_list_of_one():
    selection = parse_selection("custom_classes: Foo\ndebug_info: 1.10\nkernel_metadata:\n  add: Float\n")
    assert (selection.custom_classes, selection.debug_info) == ({"Foo"}, {"1.10"})
    assert selection.kernel_metadata == {"add": {"Float"}}


def test_nulls_mean_the_defaults():
    text = "operators:\n  aten::mm:\n  aten::relu:\n    debug_info:\n    - null\net_kernel_metadata: null\n"
    assert parse_selection(text) == Selection(operators={"aten::mm": Entry(), "aten::relu": Entry()})


def test_executorch_gets_a_root_and_a_key_for_each_operator():
    text = "operators:\n  aten::mm.out: {is_root_operator: false}\net_kernel_metadata:\n  aten::add.out: []\n"
    selection = parse_selection(text, runtime="executorch")
    for name in ("aten::mm.out", "aten::add.out"):
        assert selection.is_root_operator(name)
        assert selection.et_get_selected_kernels(name, ["default"]) == ["default"]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("operators:\n  aten::mm: {}\n  add: {}\n", 3, "Did you mean 'aten::add'?"),
        ("- aten::mm\n- aten.add.Tensor\n", 2, "Did you mean 'aten::add.Tensor'?"),
        ("aten::mm,\naten::relu.default\n", 2, "Did you mean 'aten::relu'?"),
        ("- add.Tensor\n", 1, "Did you mean 'aten::add.Tensor'?"),
        ("- torch.ops.aten.mm.default\n", 1, "Did you mean 'aten::mm'?"),
        ('- "aten::mm;\\n#error"\n', 1, "is not an operator's name"),
        ("kernel_metadata:\n  add:\n  - Long\n  - float32\n", 4, "Did you mean 'Float'?"),
        ('{\n"aten::add.out": ["torch.int64"]}', 2, "Did you mean 'Long'?"),
        ("et_kernel_metadata:\n  aten::add.out: ['v1/99;0']\n", 2, "is not a kernel key"),
        ("operators:\n  aten::mm: {}\noperators:\n  aten::relu: {}\n", 3, "duplicate key 'operators'"),
        ('{"aten::mm.out": [],\n"aten::mm.out": []}', 2, "duplicate key"),
        ("operators:\n  aten::mm:\n    is_root: true\n", 3, "Did you mean 'is_root_operator'?"),
        ("debug_info: []\noperator:\n  aten::mm: {}\n", 2, "Did you mean 'operators'?"),
        ("operators:\n  aten::mm:\n    is_root_operator: 'false'\n", 3, "expected true or false"),
        ("operators:\n  aten::mm:\n    name: aten::bmm\n", 3, "differs from its key"),
        ("operators:\n  aten::mm: true\n", 2, "expected keys and values"),
        ("aten::mm:\n  is_root_operator: true\n", 1, "below the key `operators`"),
        ("operators:\n  aten::mm:\n  is_root_operator: no\n", 3, "Indent it below its operator"),
        ("operators:\n- aten::mm:\n    is_root_operator: no\n", 2, "without dashes"),
        ("- aten::mm, aten::relu\n", 1, "an item of its own"),
        ("operators:\n  aten::mm:\n    name: aten::mm\n  aten::t:\n    name: aten::mm\n", 5, "differs from"),
        ("operators:\n  aten::mm:\n    name: aten::mm\n    name: aten::mm\n", 4, "duplicate key"),
        ("operators:\n  aten::mm:\n    is_root_operator: 1\n", 3, "expected true or false"),
        ("custom_classes:\n- a b\n", 2, "cannot stand in a C++ allow list"),
        ("- op: add.out\n- kernels: []\n", 2, "no `op` or `func`"),
        ("- op: add.out\n  kernels: [{arg_meta: {x: [T0, D0]}}]\n", 1, "does not define 'T0'"),
        ("operators:\n  aten::mm: {is_root", 2, "cut short"),
        ('\n// dtypes\n{"aten::mm.out": []}', 2, "A comment starts with '#'"),
        ("version https://git-lfs.github.com/spec/v1\nsize 1\n", None, "git lfs pull"),
        ("", None, "is empty"),
        ("# nothing\n", None, "is empty"),
    ],
)
def test_mistakes(text, line, words):
    with pytest.raises(InputError) as caught:
        parse_selection(text, "ops.yaml")
    (problem,) = caught.value.problems
    assert (problem.file, problem.line) == ("ops.yaml", line)
    assert words in str(problem)


def read_one(folder, name, data):
    (folder / name).write_bytes(data)
    return read_inputs([InputFile(folder / name, name)])[0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"debug_info: [kws]\noperators:\n", "selects nothing"),
        (b"[]", "selects nothing"),
        (b"et_kernel_metadata: {aten::addd.out: [default]}", "not checked"),
    ],
)
def test_an_input_that_does_less_than_it_seems_to_says_so(tmp_path, text, words):
    (note,) = read_one(tmp_path, "ops.yaml", text).notes
    assert words in note


@pytest.mark.parametrize("data", [b"", b"abc", b"\x00\x01\x02\xff" * 9, b"\x1c\0\0\0ET"])
def test_a_broken_model_is_not_judged_as_text(tmp_path, data):
    (problem,) = read_one(tmp_path, "kws.pte", data).problems
    assert "cannot be read as a model" in str(problem)


def test_the_line_of_a_name_among_others_that_hold_it(tmp_path):
    text = b"# aten::t\noperators:\n  aten::mm.out:\n  aten::mm:\n    name: aten::mm\n  aten::t:\n"
    found = read_one(tmp_path, "ops.yaml", text)
    assert list(map(found.line_of, ["aten::mm.out", "aten::mm", "aten::t"])) == [3, 4, 6]


def test_all_problems_come_at_once_up_to_a_limit():
    with pytest.raises(InputError) as caught:
        parse_selection("- add\n- mul\n")
    assert [problem.line for problem in caught.value.problems] == [1, 2]
    with pytest.raises(InputError, match="too many problems"):
        parse_selection("word " * 10_000)
