"""Whether a file is baked has one answer, for `merge_patches`, `lock` and `revert` alike."""

import codecs

import pytest

from tests.patches.baking_support import bake_tree, install, write
from tests.patches.test_cases import CASES, bake_case
from torchkiln.patches.marks import is_baked

# As release 0.1 wrote them. Trees that it baked must be known for ever.
RELEASED_MARKS = [
    b"# torchkiln: K.f is replaced by port.g (patches.yaml:2)",
    b"# torchkiln: f is wrapped by port.g",
    b"# torchkiln: f is created by port.g",
    b"# torchkiln: keep the original, for saved names, base classes and `super`.",
    b"# torchkiln: a patch's module keeps the original.",
    b"# torchkiln: bind the patches that have waited for this module.",
    b"# torchkiln: import the patched module before its patches, which import it too.",
    b"# torchkiln: inlined patches keep their own module, for its globals and what importing it does.",
    b"# torchkiln: for the signature of an inlined patch below.",
    b"# torchkiln: the original value is replaced below, and computing it would call a patch.",
    b"# torchkiln: run-time support for the patches below.",
    b"# torchkiln: retired, since the build has decided it: port.g on lib.f",
]
PATCHES = [{"target": "core.f", "replace": "port.g"}]
PORT = "def g():\n    return 2\n"


@pytest.mark.parametrize("mark", RELEASED_MARKS)
def test_each_mark_is_enough_wherever_its_line_is(mark):
    for before in (b"", codecs.BOM_UTF8, b"x = 1\n", b"x = 1\r", b"class K:\r\n\t"):
        assert is_baked(before + mark), before


@pytest.mark.parametrize(
    "source",
    [
        b"",
        b"# torchkiln: bake this file before a release\n",
        b"x = 1  # torchkiln: f is replaced by port.g\n",
        b"MARK = '# torchkiln: f is replaced by port.g'\n",
    ],
)
def test_other_text_is_no_mark(source):
    assert not is_baked(source)


def test_a_file_with_a_users_own_comment_is_baked(tmp_path):
    write(tmp_path, {"core.py": "# torchkiln: patched in the port\ndef f(): pass\n", "port.py": PORT})
    assert [record.status for record in bake_tree(tmp_path, PATCHES).records] == ["inlined"]


def test_a_mark_behind_a_byte_order_mark_stops_a_second_bake(tmp_path):
    write(tmp_path, {"core.py": codecs.BOM_UTF8 + b"def f(): pass\n", "port.py": PORT})
    install(bake_tree(tmp_path, PATCHES), tmp_path)
    (failure,) = bake_tree(tmp_path, PATCHES).failures
    assert "core.py:1 has been baked already" in failure.problem.message


def test_every_file_that_a_case_changes_is_known_as_baked(tmp_path):
    for case in CASES:
        for file in bake_case(tmp_path / case["name"], case, "routed").files:
            if file.old is not None:
                assert (is_baked(file.old), is_baked(file.new)) == (False, True), (case["name"], file.path)
