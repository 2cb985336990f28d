"""Model files: real ones from torch, damaged ones, and ones past the limits."""

import os
import pickle
import random
import warnings
import zipfile

import pytest

from tests.selective import support
from tests.selective.support import DOUBLE, INT, archive, flatbuffer, plan, pt2, pte, ptl, tensor
from torchkiln.errors import InputError
from torchkiln.files import InputFile, limits
from torchkiln.selective import read_inputs, read_selection, write_outputs

FLOAT, LONG, BOOL = tensor(6), tensor(4, 1), tensor(11, 1)
CALLS = [
    ("aten::add.out", [FLOAT, tensor(6, 0), INT, FLOAT]),
    ("aten::cat.out", [[FLOAT, LONG], INT, FLOAT]),
    ("aten::gt.Scalar_out", [LONG, DOUBLE, BOOL]),
    ("executorch_prim::add.Scalar", [INT, INT]),
]


@pytest.fixture
def read(tmp_path):
    def read(data, runtime="executorch"):
        (tmp_path / "model").write_bytes(data)
        return read_selection(tmp_path / "model", runtime)

    return read


def test_pte_keys_cover_scalars_and_mixed_lists(read):
    assert read(pte(CALLS)).et_kernel_metadata == {
        "aten::add.out": {"v1/6;0,1|6;|6;0,1"},
        "aten::cat.out": {"v1/6;0,1|6;0,1", "v1/4;"},
        "aten::gt.Scalar_out": {"v1/4;0|11;0", "v1/6;", "v1/7;"},
        "executorch_prim::add.Scalar": {"default"},
    }


def test_every_method_of_a_pte_counts(read):
    selection = read(flatbuffer((0, [plan(CALLS[:1], ["A"]), plan(CALLS[1:2], ["B"])])))
    assert (set(selection.operators), selection.delegates) == ({"aten::add.out", "aten::cat.out"}, {"A", "B"})


def test_a_fully_delegated_pte_names_its_backend(tmp_path):
    (tmp_path / "m.pte").write_bytes(pte([], ["XnnpackBackend"]))
    (found,) = read_inputs([InputFile(tmp_path / "m.pte", "m.pte")], "executorch")
    assert found.selection.delegates == {"XnnpackBackend"}
    assert "fully delegated" in found.notes[0]


@pytest.mark.slow
@pytest.mark.parametrize("as_flatbuffer", [False, True])
def test_a_real_ptl_gives_what_torch_lists(tmp_path, as_flatbuffer):
    import torch

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        script = torch.jit.script(torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Softmax(-1)))
        script._save_for_lite_interpreter(str(tmp_path / "m.ptl"), _use_flatbuffer=as_flatbuffer)
        script.save(str(tmp_path / "m.pt"))
    assert sorted(read_selection(tmp_path / "m.ptl").operators) == sorted(torch.jit.export_opnames(script))
    with pytest.raises(InputError, match="export_opnames"):
        read_selection(tmp_path / "m.pt")


@pytest.mark.slow
def test_a_real_pt2_gives_the_operators_of_every_branch(tmp_path):
    import torch

    class Branching(torch.nn.Module):
        def forward(self, x):
            return torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (x,)) + x.shape[0] * 2

    program = torch.export.export(Branching(), (torch.ones(3),), dynamic_shapes=({0: torch.export.Dim("n")},))
    torch.export.save(program, tmp_path / "m.pt2")
    names = ["add.Tensor", "cos", "gt.Scalar", "sin", "sum", "sym_size.int"]
    assert sorted(read_selection(tmp_path / "m.pt2").operators) == [f"aten::{name}" for name in names]


def test_pt2_targets(read):
    targets = [
        "torch.ops.aten.mm.default",
        "torch.ops.aten.add.Tensor",
        "torch.ops.higher_order.cond",
        "_operator.mul",
    ]
    assert sorted(read(pt2(targets), "libtorch").operators) == ["aten::add.Tensor", "aten::mm"]


def test_nothing_is_unpickled(read, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "unpickled"),)

    decoy = ("operators", (("aten::decoy", ""),))
    assert list(read(ptl(["aten::mm"], (MakesFolder(), decoy, {1: [2]}))).operators) == ["aten::mm"]
    with pytest.raises(InputError, match="not unpickled"):
        read(pickle.dumps(MakesFolder()))
    assert not (tmp_path / "unpickled").exists()


def damaged(rng, data):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data))
        data[at : at + rng.choice([1, 1, 1, 4])] = rng.choice(
            [b"\xff", b"\0", b"\xff\xff\xff\x7f", rng.randbytes(1)]
        )
    return bytes(data[: rng.randrange(len(data))] if rng.random() < 0.1 else data)


NAMES, TARGETS = ["aten::mm", "aten::add.int"], ["torch.ops.aten.mm.default"]
FUNCTION = (16, ("forward", None, [("aten::add", "int"), ("aten::mm", "")]))
SAMPLES = {
    "pte": (pte(CALLS, ["Backend"]), bytes),
    "flatbuffer ptl": (flatbuffer((9, None, None, None, [FUNCTION]), b"PTMF"), bytes),
    "ptl archive": (ptl(NAMES), bytes),
    "pt2 archive": (pt2(TARGETS), bytes),
    "bytecode": (
        support.bytecode(NAMES, ([1.5], {"a": None})),
        lambda data: archive({"m/bytecode.pkl": data}),
    ),
    "graph": (support.graph(TARGETS).encode(), lambda data: archive({"m/models/model.json": data})),
}


@pytest.mark.parametrize("form", SAMPLES)
def test_damaged_files_are_read_or_refused(read, tmp_path, form):
    rng, (data, wrap), refused = random.Random(form), SAMPLES[form], 0
    assert read(wrap(data)).operators
    for _ in range(250):
        try:
            selection = read(wrap(damaged(rng, data)))
        except InputError as error:
            refused += 1
            assert all(problem.file for problem in error.problems)
        else:
            write_outputs(selection, tmp_path / "out", "executorch")
    assert 0 < refused < 250


def repeated_tuples():
    operators = (("aten::mm", ""),) * 2000
    return archive({"m/bytecode.pkl": pickle.dumps((("f", (("operators", operators),) * 2000),), protocol=2)})


def many_members():
    return archive(dict.fromkeys(map(str, range(limits.ARCHIVE_MEMBERS + 1)), b""), zipfile.ZIP_STORED)


def repeated_tables():
    return flatbuffer((0, [(None, None, None, None, None, [(None, None, [(2,)] * 200)] * 200)] * 200))


@pytest.mark.parametrize(
    "make",
    [
        lambda: archive({"m/bytecode.pkl": bytes(limits.TEXT_BYTES + 1)}),
        lambda: archive({"m/models/model.json": "[" * 100_000}),
        pytest.param(repeated_tuples, marks=pytest.mark.slow),
        pytest.param(lambda: archive({"m/bytecode.pkl": b"N" * 3_000_000}), marks=pytest.mark.slow),
        pytest.param(many_members, marks=pytest.mark.slow),
        pytest.param(repeated_tables, marks=pytest.mark.slow),
    ],
)
def test_files_past_a_limit_are_refused(read, make):
    with pytest.raises(InputError, match="limit"):
        read(make())


def test_a_pte_of_a_newer_format_is_refused(read):
    with pytest.raises(InputError, match="ET13"):
        read(flatbuffer((0, [plan(CALLS)]), b"ET13"))
