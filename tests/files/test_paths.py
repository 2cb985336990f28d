import pytest

from torchkiln import files
from torchkiln.errors import InputError


def test_paths_folders_and_globs_expand_to_portable_labels(project, tmp_path):
    names = ["ops/b.yaml", "ops/a.yaml", "ops/.hidden", "ops/deep/c.txt", "odd[1].txt", "../beside/d.txt"]
    project.write(dict.fromkeys(names, "x"))
    specs = ["ops/*.yaml", "ops", "odd[1].txt", "../beside/*"]
    found = files.Project(project.root).expand(specs, key="list")
    expected = ["ops/a.yaml", "ops/b.yaml", "ops/deep/c.txt", "odd[1].txt", "../beside/d.txt"]
    assert [each.label for each in found] == expected
    (absolute,) = files.Project(project.root).expand([f"{tmp_path}/beside/*.txt"], key="list")
    assert absolute.label == "beside/d.txt"


def test_every_entry_that_gives_no_file_is_named(project):
    project.write({"ops.yaml": "x"})
    with pytest.raises(InputError) as caught:
        files.Project(project.root).expand(["opps.yaml", "*.pte"], key="list")
    first, second = map(str, caught.value.problems)
    assert first == "list: opps.yaml: no such file or folder. Did you mean 'ops.yaml'?"
    assert "'*.pte' matches no file" in second


@pytest.mark.parametrize("name", ["../x", "/x", "link/x", "a/../../x", "."])
def test_no_name_leads_out_of_a_folder(tmp_path, name):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/link").symlink_to(tmp_path)
    with pytest.raises(InputError, match="leads outside"):
        files.inside(tmp_path / "in", name)


def test_a_write_keeps_the_mode_and_spares_other_links(tmp_path):
    path = tmp_path / "script"
    path.write_text("old")
    path.chmod(0o750)
    (tmp_path / "twin").hardlink_to(path)
    files.write_text(path, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o750)
    assert (tmp_path / "twin").read_text() == "old"


def test_a_module_outside_the_project_is_labelled_by_its_package(project, tmp_path):
    project.write(
        dict.fromkeys(["../src/lib/__init__.py", "../src/lib/sub/__init__.py", "../src/alone.py"], "")
    )
    label = files.Project(project.root).label
    assert label(tmp_path / "src/lib/sub/__init__.py") == "lib/sub/__init__.py"
    assert label(tmp_path / "src/alone.py") == "alone.py"
