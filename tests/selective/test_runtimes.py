"""A runtime is one module and one name in a list."""

import sys

import pytest

from torchkiln.errors import InputError
from torchkiln.formats.runtime import RUNTIME_NAMES
from torchkiln.selective import Entry, parse_selection, runtimes, write_outputs

TINY = """
from ..runtime import Runtime
from ..validation import SelectionCheck

class Tiny(Runtime):
    name = "tiny"

    def check(self, selection, target, **inputs):
        return SelectionCheck()

    def build_files(self, selection, check):
        return {"include/tiny.h": f"#define OPERATORS {len(selection.operators)}"}

RUNTIME = Tiny()
"""


@pytest.mark.parametrize("name", RUNTIME_NAMES)
def test_each_registered_name_has_its_runtime(name):
    assert runtimes.get_runtime(name).name == name


def test_a_misspelt_runtime():
    with pytest.raises(InputError, match="Did you mean 'executorch'"):
        parse_selection("aten::mm", runtime="executorh")


@pytest.fixture
def tiny_runtime(tmp_path, monkeypatch):
    (tmp_path / "tiny.py").write_text(TINY)
    monkeypatch.setattr(runtimes, "__path__", [*runtimes.__path__, str(tmp_path)])
    monkeypatch.setattr(runtimes, "RUNTIME_NAMES", (*RUNTIME_NAMES, "tiny"))
    yield "tiny"
    sys.modules.pop(f"{runtimes.__name__}.tiny", None)


def test_a_new_runtime_is_read_for_and_written_for(tiny_runtime, tmp_path):
    selection = parse_selection("aten::mm, aten::relu", runtime=tiny_runtime)
    assert selection.operators == dict.fromkeys(["aten::mm", "aten::relu"], Entry(True, False, False))
    write_outputs(selection, tmp_path / "out", tiny_runtime)
    assert (tmp_path / "out/include/tiny.h").read_text() == "#define OPERATORS 2"
    assert (tmp_path / "out/operators.txt").read_text() == "aten::mm,aten::relu\n"
