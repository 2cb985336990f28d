import copy
from pathlib import Path

import pytest

from tests.registry.support import TORCH, call, scan, version
from torchkiln.errors import KilnError
from torchkiln.files import Project
from torchkiln.formats.registry_changes import RegistryChanges
from torchkiln.formats.storage import read_document, write_document
from torchkiln.registry import (
    TORCH_REGISTRY,
    current_ids,
    dump_registry,
    find_sources,
    read_registry,
    scan_files,
    sync_registry,
)


def test_without_a_baseline_sorted_types_count_from_zero(tmp_path):
    registry, _ = sync_registry({}, scan(tmp_path, call("b") + call("a") + call("C") + call("a")))
    assert registry == {"GB0000": [version("C")], "GB0001": [version("a")], "GB0002": [version("b")]}


def test_changes_against_a_baseline(tmp_path):
    baseline = {
        "GB0007": [version("edited", "before", Additional_Info=["note"])],
        "GB0002": [version("old name", "same", Additional_Info=["kept"])],
        "GB0004": [version("gone", "unique")],
        "GB0003": [version("steady", hints=["2", "1"], Later_key=1)],
    }
    before = copy.deepcopy(baseline)
    source = (
        call("edited", "after") + call("new name", "same") + call("steady", hints='["1", "2"]') + call("a")
    )
    found = scan(tmp_path, source)
    registry, changes = sync_registry(baseline, found)
    assert list(registry.items()) == [
        ("GB0007", [version("edited", "after", Additional_Info=["note"]), *before["GB0007"]]),
        ("GB0002", [version("new name", "same", Additional_Info=["kept"]), *before["GB0002"]]),
        ("GB0004", before["GB0004"]),
        ("GB0003", before["GB0003"]),
        ("GB0008", [version("a")]),
    ]
    assert baseline == before
    assert [str(problem) for problem in changes.outdated()] == [
        "backend.py:4: 'a' is new, and takes GB0008",
        "backend.py:1: GB0007 'edited' has new explanation",
        "backend.py:2: GB0002 'old name' is now 'new name'",
    ]
    assert ([each.id for each in changes.orphaned], changes.unchanged) == (["GB0004"], 2)
    again, changes = sync_registry(registry, found)
    assert (again, changes.outdated()) == (registry, [])


@pytest.mark.parametrize(
    ("baseline", "source", "expected"),
    [
        pytest.param({"GB0000": [version("a")]}, call("a") + call("b"), {"a": 0, "b": 1}, id="a copy"),
        pytest.param(
            {"GB0000": [version("bad list")], "GB0001": [version("bad dict")]},
            call("A bad dict") + call("Bad list!") + call("third"),
            {"Bad list!": 0, "A bad dict": 1, "third": 2},
            id="the most alike pair up",
        ),
        pytest.param(
            {"GB0000": [version("b"), version("a")]}, call("a", "other"), {"a": 0}, id="renamed back"
        ),
        pytest.param(
            {"GB0001": [version("a", "x")], "GB9999": [version("z", "x")]},
            call("b") + call("c"),
            {"a": 1, "z": 9999, "b": 0, "c": 2},
            id="past the last ID",
        ),
    ],
)
def test_which_type_gets_which_id(tmp_path, baseline, source, expected):
    registry, _ = sync_registry(baseline, scan(tmp_path, source))
    assert current_ids(registry) == {name: f"GB{number:04d}" for name, number in expected.items()}


def test_a_foreign_entry_is_neither_renamed_nor_orphaned(tmp_path):
    registry, changes = sync_registry({"GB0000": [version("a")]}, scan(tmp_path, call("b")), foreign={"a"})
    assert (current_ids(registry), changes.orphaned) == ({"a": "GB0000", "b": "GB0001"}, [])


def test_ids_from_names_do_not_depend_on_the_other_entries(tmp_path):
    alone, _ = sync_registry({}, scan(tmp_path, call("left")), ids="name")
    both, _ = sync_registry({}, scan(tmp_path, call("right") + call("left") + call("a")), ids="name")
    (gb_id,) = alone
    assert current_ids(both)["left"] == gb_id
    assert list(both) == sorted(both)
    clash, _ = sync_registry({gb_id: [version("x", "x")]}, scan(tmp_path, call("left")), ids="name")
    assert current_ids(clash)["left"] == f"GB{int(gb_id[2:]) + 1:04d}"


def test_a_full_registry(tmp_path):
    full = {f"GB{number:04d}": [version(str(number), "x")] for number in range(10_000)}
    with pytest.raises(KilnError, match="no ID is left for 'a'"):
        sync_registry(full, scan(tmp_path, call("a")))


def test_of_two_contents_the_registered_one_stays(tmp_path):
    baseline = {"GB0000": [version("a", "second")]}
    registry, changes = sync_registry(baseline, scan(tmp_path, call("a", "first") + call("a", "second")))
    assert registry == baseline
    assert changes.conflicts[0].places == ["backend.py:2", "backend.py:1"]


def test_an_entry_that_pytorchs_generator_mangled_stays(tmp_path):
    baseline = {"GB0000": [version("a", hints=["one ", "sentence", "caf\u00c3\u00a9"])]}
    hints = '["one "\n    "sentence", \'dropped\', "café"]'
    registry, changes = sync_registry(baseline, scan(tmp_path, call("a", hints=hints)))
    assert registry == baseline
    assert changes.inexact[0].hints == ["one sentence", "dropped", "café"]
    registry, changes = sync_registry(baseline, scan(tmp_path, call("a", "reworded", hints=hints)))
    assert registry["GB0000"][0] == version("a", "reworded", ["one sentence", "dropped", "café"])
    assert changes.changed[0].fields == ["explanation"]


def test_torchs_own_entries_come_through_and_its_unregistered_calls_are_found(tmp_path):
    roots = [TORCH.parent]
    found = scan_files(find_sources(["torch"], Project(tmp_path), roots, "scan"), roots=roots)
    shipped = read_registry(TORCH / TORCH_REGISTRY)
    registry, changes = sync_registry(shipped, found)
    text = (TORCH / TORCH_REGISTRY).read_text(encoding="utf-8")
    assert dump_registry(registry).startswith(text.removesuffix("\n}\n"))
    assert (changes.unchanged, len(changes.orphaned), changes.faults(), changes.gaps()) == (517, 72, [], [])
    assert [(each.id, each.file) for each in changes.new] == [
        ("GB9899", "torch/_dynamo/guards.py"),
        ("GB9900", "torch/_subclasses/meta_utils.py"),
        ("GB9901", "torch/_subclasses/meta_utils.py"),
    ]
    assert sum(each.hints != shipped[each.id][0]["Hints"] for each in changes.inexact) == 62


def test_a_stored_change_report_is_written_back_as_it_was(tmp_path):
    run = Path(__file__).parents[1] / "fixtures/format1/project/sweep/net-1"
    stored = run / "emit_registry/registry_changes.json"
    write_document(tmp_path, read_document(RegistryChanges, stored))
    assert (tmp_path / stored.name).read_bytes() == stored.read_bytes()
