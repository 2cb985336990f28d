import subprocess
import sys

import pytest
import torch

from tests.ops.support import names, resolution
from torchkiln import ops
from torchkiln.errors import InputError

aten = torch.ops.aten


def dispatcher_operators():
    for name in torch._C._dispatch_get_all_op_names():
        namespace, _, rest = name.partition("::")
        base, _, overload = rest.partition(".")
        yield name, getattr(getattr(getattr(torch.ops, namespace), base), overload or "default")


def test_every_dispatcher_operator_resolves_from_each_spelling(tmp_path):
    catalog, operators = ops.current_catalog(), list(dispatcher_operators())
    assert len(operators) > 3000
    written, expected = [], []
    for name, op in operators:
        spellings = [str(op), f"torch.ops.{op}", name, repr(op), str(op._schema)]
        if op.namespace == "aten":
            spellings += [op.__name__, str(op._schema).removeprefix("aten::")]
        written += spellings
        expected += [[name]] * len(spellings)
        for packet in (str(op.overloadpacket), repr(op.overloadpacket)):
            assert name in names(catalog, packet)
    # Through a file, so that splitting a line is tested on every schema too.
    (tmp_path / "all.txt").write_text("\n".join(written), encoding="utf-8")
    result = ops.resolve_listing(ops.Listing(ops.read_list(tmp_path / "all.txt")), catalog)
    assert (result.problems, result.warnings) == ([], [])
    assert [[each.name for each in match.operators] for match in result.matches] == expected
    assert ops.resolve([name for name, _ in operators]) == [op for _, op in operators]


def test_a_packet_is_its_tensor_overloads(catalog):
    expected = ["aten::add.Scalar", "aten::add.Scalar_out", "aten::add.Tensor", "aten::add.out"]
    for packet in ("aten.add", "add", "aten::add", "torch.ops.aten.add"):
        assert names(catalog, packet) == expected
    assert names(catalog, "aten::mm") == ["aten::mm"]
    assert "aten::mm.out" in names(catalog, "aten.mm")


def test_patterns_match_part_by_part(catalog):
    attention = names(catalog, "aten._scaled_dot_product_*")
    assert "aten::_scaled_dot_product_flash_attention_for_cpu" in attention
    assert all(name.startswith("aten::_scaled_dot_product_") for name in attention)
    assert (
        names(catalog, "aten::_scaled_dot_product_*") == names(catalog, "_scaled_dot_product_*") == attention
    )
    assert names(catalog, "aten.?mm.default") == ["aten::bmm", "aten::smm"]
    assert names(catalog, "[bs]mm.default") == ["aten::bmm", "aten::smm"]
    assert names(catalog, "add.S*") == ["aten::add.Scalar", "aten::add.Scalar_out"]
    assert "aten::mm" not in names(catalog, "aten.m*t")


def test_every_default_that_no_tensor_reaches_is_refused(catalog):
    decoys = [
        each.packet
        for each in catalog
        if each.kind == "torchscript" and "." not in each.name and catalog.tensor_overloads(each.packet)
    ]
    assert {"aten::add", "aten::eq", "aten::split"} <= set(decoys)
    for packet in decoys:
        name = packet.replace("::", ".")
        (problem,) = resolution(catalog, f"{name}.default", optional=["*"]).problems
        meant = "Tensor" if f"{packet}.Tensor" in catalog else "int"
        assert problem.fix == f"Did you mean '{name}.{meant}'?"


@pytest.mark.parametrize(
    ("text", "cause", "nearest"),
    [
        ("aten.rleu.default", "spelling", "aten.relu.default"),
        ("aten.addd.Tensor", "spelling", "aten.add.Tensor"),
        ("addd.Tensor", "spelling", "aten.add.Tensor"),
        ("aten.add.tensor", "spelling", "aten.add.Tensor"),
        ("ATEN.MM", "spelling", "aten.mm"),
        ("aten", "syntax", "aten.*"),
        ("atne.mm.default", "spelling", "aten.mm.default"),
        ("aten.flex_attention", "spelling", "higher_order.flex_attention"),
        ("aten.add.overloads", "version", "aten.add.Tensor"),
        ("aten._scaled_mm_v9", "version", "aten._scaled_mm_v2"),
        ("flash_attn._flash_attn_forward.default", "extension", None),
        ("flash_attn.*", "extension", None),
        ("aten.mm.", "syntax", "aten.mm"),
        ("aten:mm", "syntax", "aten.mm"),
        ("torch.nn.functional.linear", "syntax", "aten.linear"),
        ("aten.mm.default.name", "syntax", "aten.mm.default"),
        ("", "syntax", None),
    ],
)
def test_a_bad_name_gets_a_cause_and_the_nearest_name(catalog, text, cause, nearest):
    assert len(resolution(catalog, text).problems) == 1
    diagnosis = ops.diagnose(text, catalog)
    assert (diagnosis.cause, diagnosis.nearest) == (cause, nearest)


def test_optional_names_may_be_absent_but_others_may_not(catalog):
    texts = [
        "flash_attn.fwd.default",
        "flash_attn_3::fwd",
        "torch.ops.flash_attn.*",
        "later",
        "aten::mm",
        "xf.fwd",
    ]
    result = resolution(
        catalog, *texts, optional=["flash_attn.*", "flash_attn_3::fwd", "aten.later", "aten.mm"]
    )
    assert [each.text for each in result.absent] == texts[:4]
    assert [each.name for each in result.operators] == ["aten::mm"]
    assert ["xf.fwd" in each.message for each in result.problems] == [True]


def test_doubtful_names_resolve_with_a_warning(catalog):
    result = resolution(catalog, "aten::add.int", "aten::mm(Tensor self, Tensor other, bool x) -> Tensor")
    assert [each.name for each in result.operators] == ["aten::add.int", "aten::mm"]
    assert "only in TorchScript" in result.warnings[0]
    assert "Tensor mat2" in result.warnings[1]


def test_the_api_returns_torchs_objects(tmp_path):
    (tmp_path / "list").write_text("aten.relu.default\n", encoding="utf-8")
    given = ["aten::mm", aten.mm.default, tmp_path / "list", "higher_order.flex_attention", "gone.op"]
    expected = [aten.mm.default, aten.relu.default, torch.ops.higher_order.flex_attention]
    assert ops.resolve(given, optional="gone.*") == expected
    assert ops.resolve(aten.relu) == [aten.relu.default, aten.relu.out]


def test_the_api_reports_all_bad_names_at_once():
    with pytest.raises(InputError) as caught:
        ops.resolve(["aten.mmm", "aten.mm", "aten.add.default", "nowhere.txt"])
    assert len(caught.value.problems) == 3
    with pytest.raises(InputError, match="no module named 'no_such_kernels'"):
        ops.resolve([], imports="no_such_kernels")


def test_a_catalog_is_read_from_rows_of_json():
    catalog = ops.Catalog.from_json({"torch": "2.9", "operators": [["my::op.out", "dispatcher", "()"]]})
    assert (catalog.torch_version, list(catalog)) == ("2.9", [ops.Operator("my::op.out", "dispatcher", "()")])


def test_importing_the_library_does_not_import_torch():
    code = "import sys, torchkiln.ops; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
