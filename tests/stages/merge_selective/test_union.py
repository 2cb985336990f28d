"""One selection for a sweep."""

import json

import pytest

from tests.selective.support import pte, tensor
from tests.stages.merge_selective.support import output, selector
from torchkiln.errors import KilnError
from torchkiln.formats.codec import dump
from torchkiln.selective import read_selection
from torchkiln.selective.sweep import write_union

EXECUTORCH = ["variant.runtime=executorch", "merge_selective.kernel_libraries=[]"]


def test_a_sweep_gets_the_union_and_what_each_variant_adds(project, shared_cache, tmp_path):
    lists = {"a": "aten::mm aten::add", "b": "aten::mm aten::add.Tensor aten::relu.out"}
    for name, text in lists.items():
        project.write({f"{name}.txt": text, f"conf/variant/{name}.yaml": f"selections: {name}.txt"})
    run = project.run("-m", "variant=a,b", "stages=merge_selective", f"cache_dir={shared_cache}")
    assert list(selector(run).operators) == ["aten::add", "aten::add.Tensor", "aten::mm", "aten::relu.out"]
    assert ";aten::add.Scalar;" in output(run, "selected_mobile_ops.h")
    table = write_union({name: run.folder / name / "merge_selective" for name in lists}, tmp_path)
    assert dump(table) == {
        "operators": 4,
        "variants": [
            {"name": "a", "operators": 2, "adds": ["aten::add"]},
            {"name": "b", "operators": 3, "adds": ["aten::relu.out"]},
        ],
    }


def test_the_union_keeps_kernel_keys_and_delegates(select, tmp_path):
    folders = {}
    for name, dtype in (("Float", 6), ("Long", 4)):
        run = select({"m.pte": pte([("aten::add.out", [tensor(dtype)])], [f"{name}Backend"])}, *EXECUTORCH)
        folders[name] = run.folder / "merge_selective"
    write_union(folders, tmp_path)
    assert read_selection(tmp_path / "selected_operators.yaml").et_kernel_metadata == {
        "aten::add.out": {"v1/4;0,1", "v1/6;0,1"}
    }
    record = json.loads((tmp_path / "selection.json").read_bytes())
    assert record["delegates"] == ["FloatBackend", "LongBackend"]
    assert record["operators"][0]["inputs"] == ["Float", "Long"]

    folders["phone"] = select({}).folder / "merge_selective"
    with pytest.raises(KilnError, match=r"executorch: Float, Long; libtorch: phone"):
        write_union(folders, tmp_path)
