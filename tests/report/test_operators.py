"""The operators of a run, as the table and `why` give them."""

from types import SimpleNamespace

from tests.report.support import Page, edit
from torchkiln.formats.selection import CheckedOperator
from torchkiln.report import write_run_report
from torchkiln.report.operator_index import join_operators


def selected(name, *, root=True, family=False, inputs=()):
    flags = {"is_root_operator": root, "is_used_for_training": False, "include_all_overloads": family}
    return {"name": name, **flags, "inputs": list(inputs)}


def test_an_exception_to_a_root_family_is_no_root():
    entries = [selected("aten::add", family=True), selected("aten::add.Tensor", root=False)]
    joined = join_operators(
        None, SimpleNamespace(operators=[CheckedOperator(**entry) for entry in entries]), None
    )
    assert joined["aten::add"].root
    assert not joined["aten::add.Tensor"].root and "root" not in joined["aten::add.Tensor"].flags


def test_many_selections_are_counted_and_not_all_named(sweep):
    labels = [f"ops/{number}.yaml" for number in range(1000)]
    entries = [selected(f"many::op{number}", inputs=labels) for number in range(60)]
    edit(sweep / "ported/merge_selective/selection.json", lambda data: data.update(operators=entries))
    write_run_report(sweep / "ported")
    needed_by = Page(sweep / "ported").row("operators", "many::op7")[1]
    assert "ops/4.yaml" in needed_by and "and 995 more" in needed_by
