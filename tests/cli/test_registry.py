import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.registry.support import call, scan, version
from torchkiln.registry import add_entry, dump_registry, read_registry

FILE = ("backend.py", "--registry", "gb.json")


def saved(project):
    return json.loads((project.root / "gb.json").read_text(encoding="utf-8"))


def test_add_then_update_then_rename(project):
    project.write({"backend.py": call("first") + call("second")})
    assert (
        "GB0000 'second' added to the new registry" in project.run("registry", "add", "second", *FILE).stdout
    )
    project.run("registry", "add", "first", *FILE, "--additional-info", "one")
    assert "already up to date" in project.run("registry", "update", "first", *FILE).stdout
    project.write({"backend.py": call("first", "better")})
    project.run("registry", "update", "first", *FILE)
    project.write({"backend.py": call("renamed", "better")})
    project.run("registry", "update", "first", *FILE, "--new-name", "renamed", "--additional-info", "two")
    assert saved(project) == {
        "GB0000": [version("second")],
        "GB0001": [
            version("renamed", "better", Additional_Info=["one", "two"]),
            version("first", "better", Additional_Info=["one"]),
            version("first", Additional_Info=["one"]),
        ],
    }


def test_own_function_and_torchs_hints(project):
    project.write({"backend.py": 'bail(gb_type="T", hints=[*graph_break_hints.DYNAMO_BUG])'})
    project.run("registry", "add", "T", *FILE, "--function", "bail")
    assert "Dynamo bug" in saved(project)["GB0000"][0]["Hints"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["add", "known"], "'known' is already GB0000"),
        (["add", "frehs"], "no call with gb_type='frehs'. Did you mean 'fresh'?"),
        (["add", "double"], "backend.py:4: 'double' has another text on line 3"),
        (["update", "fresh"], "no entry has the type 'fresh'"),
        (["update", "callless"], "no call with gb_type='callless'"),
        (["update", "callless", "--new-name", "known"], "'known' is already GB0000"),
        (["update", "known", "--new-name", "absent"], "'absent'. Rename the call of 'known' first"),
        (["update", "known", "--new-name", ""], "no call with gb_type=''"),
        (["update", "GB0000"], "Name GB0000 by its type, 'known'."),
    ],
)
def test_a_refused_edit_leaves_the_file_alone(project, arguments, message):
    text = dump_registry({"GB0000": [version("known")], "GB0001": [version("callless")]})
    source = call("known") + call("fresh") + call("double") + call("double", "other")
    project.write({"backend.py": source, "gb.json": text})
    assert message in project.run("registry", *arguments[:2], *FILE, *arguments[2:], code=2).stderr
    assert (project.root / "gb.json").read_text(encoding="utf-8") == text


def test_edits_at_the_same_time_all_arrive(tmp_path):
    names = [f"type {number}" for number in range(16)]
    found = scan(tmp_path, "".join(map(call, names)))
    with ThreadPoolExecutor(8) as pool:
        edits = list(pool.map(lambda name: add_entry(tmp_path / "gb.json", name, found), names))
    assert sorted(edit.id for edit in edits) == list(read_registry(tmp_path / "gb.json"))
    assert len({edit.id for edit in edits}) == 16
