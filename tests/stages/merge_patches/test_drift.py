import json
import shutil
from pathlib import Path

import pytest

from tests.stages.merge_patches.support import CORE, bake, document, replace, wrap, write_project

PATCHES = [
    replace("act", "same_act"),
    replace("scale", "same_scale", when="flags.on"),
    wrap("Block.forward", "passing"),
    replace("added", "same_act", create=True),
]
FIXTURE = Path(__file__).parents[2] / "fixtures/format1/patches.yaml.lock"


@pytest.fixture
def locked(project):
    write_project(project, PATCHES, model=None, flags={"on": False})
    assert "patches.yaml.lock: 4 targets locked" in project.run("lock", "variant=v").text
    return project


def drift(done):
    return [(each["target"], each["kind"], each["now"]) for each in document(done)["drift"]]


def test_comments_and_formatting_are_no_drift(locked):
    locked.write({"lib/core.py": CORE.replace("return x * 2", "'''Twice.'''\n        return (x*2)  # new")})
    assert drift(bake(locked, "merge_patches.on_drift=fail")) == []


def test_a_change_is_shown_until_it_is_accepted(locked):
    bake(locked)
    locked.write({"lib/core.py": CORE.replace("x * 2", "x * 3")})
    done = bake(locked)
    assert drift(done) == [("lib.core.scale", "changed", "lib.core.scale")]
    assert "patches.yaml:3: lib.core.scale: its original has changed" in done.text
    assert "+    return x * 3" in done.text
    assert "-    return x * 2\n+    return x * 3\n" in (done.folder / "merge_patches/drift.diff").read_text(
        "utf-8"
    )
    bake(locked, "merge_patches.on_drift=fail", code=1)
    assert drift(bake(locked, "merge_patches.on_drift=ignore")) == []
    assert "accepted: patches.yaml:3" in locked.run("lock", "variant=v").text
    assert drift(bake(locked, "merge_patches.on_drift=fail")) == []


ACT = "def act(x):\n        return torch.relu(x)"


@pytest.mark.parametrize(
    ("new", "moved", "expected", "code"),
    [
        ("from lib.acts import act", True, ("moved", "lib.acts.act"), 0),
        ("", True, ("moved", "lib.acts.act"), 1),
        (ACT.replace("def act", "def relu"), False, ("moved", "lib.core.relu"), 1),
        ("", False, ("vanished", None), 1),
        (ACT + "\n    act = staticmethod(act)", False, ("changed", "lib.core.act"), 0),
    ],
    ids=["re-exported", "moved", "renamed", "deleted", "rebound"],
)
def test_moved_and_vanished_originals(locked, new, moved, expected, code):
    locked.write({"lib/core.py": CORE.replace(ACT, new), "lib/acts.py": f"import torch\n{ACT}\n" * moved})
    assert drift(bake(locked, code=code)) == [("lib.core.act", *expected)]


def test_a_created_name_that_upstream_adds_and_a_new_target(locked):
    patches = [*PATCHES, wrap("shift", "passing")]
    write_project(locked, patches, core=CORE + "\n    def added(): pass\n", model=None, flags={"on": False})
    assert [each[:2] for each in drift(bake(locked))] == [
        ("lib.core.added", "appeared"),
        ("lib.core.shift", "unlocked"),
    ]


def test_a_vanished_original_is_told_by_an_earlier_stage_and_is_not_locked_away(locked):
    lock = (locked.root / "patches.yaml.lock").read_bytes()
    write_project(locked, PATCHES, core=CORE.replace(ACT, ""), flags={"on": False})
    assert "-    return torch.relu(x)" in bake(locked, stages="resolve_ops", code=1).text
    assert "their entries stay as they were" in locked.run("lock", "variant=v", code=1).text
    assert (locked.root / "patches.yaml.lock").read_bytes() == lock


def test_a_file_that_cannot_be_parsed_has_not_vanished(locked):
    locked.write({"lib/core.py": CORE + "\n    def broken(:\n"})
    done = bake(locked, code=1)
    assert "cannot be parsed" in done.text
    assert drift(done) == []


def test_a_glob_passes_over_the_lock(locked):
    assert len(document(bake(locked, "variant.patches=['patches.*']"))["patches"]) == 4


def test_failing_on_drift_needs_a_lock(project):
    write_project(project, PATCHES[:1], model=None)
    assert "patches.yaml: has no lock" in bake(project, "merge_patches.on_drift=fail", code=1).text


def test_shipped_manifests_are_not_locked(project):
    assert "torchkiln init" in project.run("lock", code=2).text


def test_a_lock_of_format_1_still_holds(project):
    write_project(project, PATCHES, model=None, flags={"on": False})
    shutil.copy(FIXTURE, project.root)
    assert drift(bake(project, "merge_patches.on_drift=fail")) == []


def test_a_lock_is_written_as_format_1_has_it(locked):
    assert (locked.root / "patches.yaml.lock").read_bytes() == FIXTURE.read_bytes()


def test_a_lock_may_hold_keys_of_a_later_release(locked):
    locked.write({"patches.yaml.lock": FIXTURE.read_text().replace('"module":', '"later": 1, "module":')})
    assert drift(bake(locked, "merge_patches.on_drift=fail")) == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"format": 2}, "has format 2, and this torchkiln reads format 1"),
        ([], "is not a lock"),
        ({"format": 1, "originals": {"a.b": {"module": "a"}}}, "'fingerprint' is missing"),
    ],
)
def test_a_lock_that_cannot_be_used_is_refused_and_kept(locked, content, message):
    locked.write({"patches.yaml.lock": json.dumps(content)})
    assert message in bake(locked, code=2).text
    assert message in locked.run("lock", "variant=v", code=2).text


def test_an_overlay_copied_over_the_tree_is_not_locked(locked):
    before = (locked.root / "patches.yaml.lock").read_bytes()
    shutil.copytree(bake(locked).folder / "merge_patches/overlay", locked.root, dirs_exist_ok=True)
    assert "lib/core.py: holds baked code" in locked.run("lock", "variant=v", code=1).text
    assert (locked.root / "patches.yaml.lock").read_bytes() == before
