"""The laws of the merge, on seeded random selections, and each way in which torchgen's loses."""

import functools
import os
import random
import subprocess
import sys

import pytest
from torchgen.selective_build.selector import combine_selective_builders

from tests.selective.support import PACKETS, answers, both, random_data
from torchkiln.selective import Selection, SelectionCheck, dump_yaml, for_executorch, merge, parse_selection
from torchkiln.selective.runtimes.executorch.headers import op_variants_header


@pytest.fixture(scope="module")
def pool():
    rng = random.Random(5)
    return [both(random_data(rng)) for _ in range(300)]


def draws(pool, size, amount=600):
    rng = random.Random(size)
    return ([ours for ours, _ in rng.sample(pool, size)] for _ in range(amount))


def test_nothing_is_lost(pool):
    for parts in draws(pool, 3):
        merged = answers(merge(parts))
        assert all(answers(part) <= merged for part in parts)


def test_commutative_and_associative(pool):
    for a, b, c in draws(pool, 3):
        assert merge([a, b, c]) == merge([merge([a, b]), c]) == merge([a, merge([b, c])])
        assert dump_yaml(merge([a, b, c])) == dump_yaml(merge([c, a, b]))


def test_idempotent(pool):
    for a, b in draws(pool, 2):
        assert merge([a]) == merge([a, a]) == merge([a, Selection()]) == a
        assert merge([merge([a, b]), b]) == merge([a, b])


def normal(builder):
    data = builder.to_dict()
    for entry in data["operators"].values():
        entry.update({"debug_info": sorted(entry["debug_info"])} if "debug_info" in entry else {})
    return data


def can_lose(parts, theirs):
    """Whether torchgen loses, or would in a later merge with one of these inputs."""
    if any(not answers(part) <= answers(theirs) for part in parts):
        return True
    if any(part.lacks_dtype_data for part in parts) and theirs.kernel_metadata:
        return True
    if any(
        part.include_all_operators and theirs.et_kernel_metadata.keys() - part.et_kernel_metadata
        for part in parts
    ):
        return True
    hidden = [name for name, entry in theirs.operators.items() if not entry.is_root_operator]
    roots = [packet for packet in PACKETS if theirs.is_root_operator(f"{packet}.Scalar")]
    return any(name.partition(".")[0] in roots for name in hidden)


def test_equal_to_torchgen_where_it_loses_nothing(pool):
    rng, compared = random.Random(6), 0
    for _ in range(1000):
        parts, builders = zip(*rng.sample(pool, rng.randint(2, 3)), strict=True)
        theirs = functools.reduce(combine_selective_builders, builders)
        if not can_lose(parts, theirs):
            compared += 1
            assert merge(parts).to_dict() == normal(theirs)
    assert compared > 150


def merged(*texts):
    return merge(parse_selection(text, f"input{index}") for index, text in enumerate(texts))


def test_a_non_root_overload_does_not_undo_a_root_family():
    overload = "operators: {aten::add.Tensor: {is_root_operator: false}}"
    assert merged("operators: {aten::add: {}}", overload).is_root_operator("aten::add.Tensor")
    exception = "operators: {aten::add: {}, aten::add.Tensor: {is_root_operator: false}}"
    assert not merged(exception, overload).is_root_operator("aten::add.Tensor")


def test_kernel_keys_do_not_narrow_an_input_that_selects_everything():
    selection = merged("include_all_operators: true", "et_kernel_metadata: {aten::add.out: ['v1/6;0']}")
    assert selection.et_get_selected_kernels("aten::add.out", ["v1/6;0", "v1/4;0"]) == ["v1/6;0", "v1/4;0"]


def test_an_input_without_dtype_data_keeps_every_dtype():
    traced = "{operators: {aten::mm: {}}, kernel_metadata: {mm: [Float]}}"
    assert not merged(traced).is_kernel_dtype_selected("add", "Long")
    assert merged(traced, "operators: {aten::add.Tensor: {}}").is_kernel_dtype_selected("add", "Long")


@pytest.mark.parametrize(
    "other", ["operators: {aten::add.out: {}}", "et_kernel_metadata: {aten::add.out: [default]}"]
)
def test_typed_keys_do_not_narrow_an_operator_that_takes_any_call(other):
    parts = [for_executorch(parse_selection(text)) for text in ('{"aten::add.out": ["Float"]}', other)]
    for order in (parts, parts[::-1]):
        assert merge(order).et_kernel_metadata == {"aten::add.out": {"default", "v1/6;"}}
        assert '("add.out"))\n    return true;' in op_variants_header(merge(order), SelectionCheck())


def test_each_operator_keeps_its_inputs():
    selection = merged("aten::mm, aten::relu", "- aten::mm")
    assert selection.operators["aten::mm"].inputs == {"input0", "input1"}
    assert selection.operators["aten::relu"].inputs == {"input0"}


def test_the_bytes_do_not_depend_on_the_hash_seed(pool):
    texts = [dump_yaml(ours) for ours, _ in pool[:20]]
    code = "import sys; from torchkiln.selective import *;"
    code += "print(dump_yaml(merge(map(parse_selection, sys.argv[1:]))))"
    expected = dump_yaml(merge(ours for ours, _ in pool[:20])) + "\n"
    for seed in ("1", "2"):
        env = {**os.environ, "PYTHONHASHSEED": seed}
        assert subprocess.check_output([sys.executable, "-c", code, *texts], env=env, text=True) == expected
