import pytest
import torch

from torchkiln import ops
from torchkiln.files import Project

EXPECTED = ["aten::mm", "aten::add.Tensor"]
FORMS = {
    "missing_ops.txt": "aten.mm.default\naten.add.Tensor\n",
    "comments.txt": "# mine\n\n  aten::mm  # why\n\t- add.Tensor\n",
    "operators.txt": "aten::mm,aten::add.Tensor",
    "python.txt": "[\n    torch.ops.aten.mm.default,\n    'aten.add.Tensor',\n]\n",
    "printed.txt": str([torch.ops.aten.mm.default, torch.ops.aten.add.Tensor]),
    "list.yml": "- aten::mm\n- aten::add.Tensor\n",
    "sections.yaml": "ops: [aten.mm.default, add.Tensor]\nsave_ops: [aten.bmm]\n",
    "f.yaml": "- op: mm.default\n- func: add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> T\n",
    "list.json": '["aten::mm", "aten::add.Tensor"]',
    "dtypes.JSON": '{"aten::mm": ["Float"], "aten::add.Tensor": []}',
    "ops.json": '{"format": 1, "operators": [{"name": "aten::mm"}, {"name": "aten::add.Tensor"}]}',
    "no suffix é": "aten::mm aten::add.Tensor",
}


def resolve(root, catalog, *items):
    return ops.resolve_listing(ops.read_listing(items, Project(root), key="variant.ops"), catalog)


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_form_of_list_gives_the_same_operators(tmp_path, catalog, name, encoding):
    (tmp_path / name).write_text(FORMS[name], encoding=encoding, newline="\r\n")
    result = resolve(tmp_path, catalog, name)
    assert (result.problems, result.warnings) == ([], [])
    assert [each.name for each in result.operators] == EXPECTED


def test_entries_know_their_place(tmp_path, catalog):
    (tmp_path / "lists").mkdir()
    (tmp_path / "lists/a.txt").write_text("\naten.mm\n", encoding="utf-8")
    (tmp_path / "lists/b.yaml").write_text("ops:\n  - aten.bmm\n", encoding="utf-8")
    for spec in ("lists/*", "lists/"):
        places = [match.entry.place for match in resolve(tmp_path, catalog, spec, "aten.relu").matches]
        assert places == ["lists/a.txt:2", "lists/b.yaml:2", "variant.ops"]


def test_bad_files_and_bad_names_are_reported_together(tmp_path, catalog):
    files = {
        "names.txt": "aten.mm\naten.rleu\n",
        "cut.json": '["aten.mm",',
        "selection.yaml": "operators:\n  aten::add:\n    include_all_overloads: true\n",
        "empty.yaml": "# nothing\n",
        "nested.yaml": "- [aten.mm]\n",
        "saves.yaml": "save_ops: [aten.mm]\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    report = "\n".join(map(str, resolve(tmp_path, catalog, *files, "none/*.txt", "name.txt").problems))
    for part in (
        "names.txt:2: no operator 'aten.rleu'",
        "cut.json:1: is not valid JSON",
        "list it under `selections`",
        "empty.yaml: is empty",
        "nested.yaml:1: an item",
        "holds save_ops, but is listed under ops",
        "'none/*.txt' matches no file",
        "name.txt: no such file",
    ):
        assert part in report


def test_an_empty_list_is_a_warning(tmp_path, catalog):
    (tmp_path / "missing_ops.txt").touch()
    result = resolve(tmp_path, catalog, "missing_ops.txt")
    assert (result.problems, result.warnings) == ([], ["missing_ops.txt: is empty: it lists no operators"])
