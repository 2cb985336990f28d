import hashlib
import subprocess

import pytest

from tests.stages.merge_patches.support import bake, document, replace, wrap, write_project

BROKEN = [replace("act", "same_act"), replace("scael", "same_scale", why="x"), replace("shift", "absent")]


def test_outputs_without_a_model(project):
    patches = [replace("act", "same_act", why="exact"), wrap("scale", "passing", when="flags.timed")]
    write_project(project, patches, model=None, flags={"timed": False})
    before = (project.root / "lib/core.py").read_bytes()
    done = bake(project)
    first, second = document(done)["patches"]
    assert (first["target"], first["why"], first["manifest_line"]) == ("lib.core.act", "exact", 2)
    assert (first["status"], second["status"]) == ("inlined", "inactive")
    after = (done.folder / "merge_patches/overlay/lib/core.py").read_bytes()
    digests = [hashlib.sha256(each).hexdigest() for each in (before, after)]
    assert document(done)["files"] == [
        {"path": "lib/core.py", "root": ".", "before": digests[0], "after": digests[1]}
    ]
    assert (project.root / "lib/core.py").read_bytes() == before
    subprocess.run(["git", "apply", done.folder / "merge_patches/changes.diff"], check=True)
    assert (project.root / "lib/core.py").read_bytes() == after


def test_the_summary_says_how_each_patch_got_into_the_source(project):
    patches = [
        replace("act", "same_act"),
        wrap("scale", "passing"),
        wrap("shift", "passing", when="flags.late"),
        wrap("unused", "passing", when="flags.off"),
    ]
    write_project(project, patches, model=None, flags={"off": False}, flags_from="argparse.Namespace")
    summary = bake(project).json("run.json")["stages"]["merge_patches"]["summary"]
    assert (
        summary
        == "4 patches in 1 file (1 copied in, 1 imported, 1 switched by a flag at run time, 1 inactive); "
        "1 of 1 changed module imported, with nothing to compare"
    )


def test_nothing_to_bake(project):
    done = project.run("variant=none", "stages=merge_patches")
    assert "no patches to bake" in done.text
    assert document(done)["patches"] == []


def test_all_failures_are_named_and_nothing_is_baked(project):
    write_project(project, BROKEN, model=None)
    done = bake(project, code=1)
    assert "patches.yaml:3: lib.core.scael" in done.text
    assert "Did you mean 'scale'?" in done.text
    assert "patches.yaml:4: lib.core.shift" in done.text
    assert [each["status"] == "failed" for each in document(done)["patches"]] == [False, True, True]
    assert [each.name for each in (done.folder / "merge_patches").iterdir()] == ["patches.json"]


def test_skipped_records_can_be_mended_and_fed_back(project):
    write_project(project, BROKEN, model=None)
    done = bake(project, "merge_patches.on_error=skip", code=1)
    assert "clamp_min" in (done.folder / "merge_patches/overlay/lib/core.py").read_text("utf-8")
    failed = (done.folder / "merge_patches/failed.yaml").read_text("utf-8")
    assert "# patches.yaml:3: lib.core.scael" in failed
    project.write({"again.yaml": failed.replace("scael", "scale").replace("absent", "other_act")})
    records = document(bake(project, "variant.patches=again.yaml"))["patches"]
    assert [(each["target"], each["why"]) for each in records] == [
        ("lib.core.scale", "x"),
        ("lib.core.shift", ""),
    ]


def test_an_earlier_stage_reports_the_same_failures(project):
    write_project(project, BROKEN)
    done = bake(project, stages="resolve_ops", code=1)
    assert "patches.yaml:3" in done.text
    assert "patches.yaml:4" in done.text


@pytest.mark.slow
def test_an_earlier_stage_skips_them_too(project):
    write_project(project, BROKEN)
    done = bake(project, "merge_patches.on_error=skip", stages="[resolve_ops,merge_patches]", code=1)
    assert done.statuses == {"resolve_ops": "built", "merge_patches": "failed"}
    assert document(done)["verification"][0]["status"] == "equal"


def test_a_malformed_manifest_is_bad_input(project):
    write_project(project, [replace("act", "same_act", when="fused")], model=None)
    assert "patches.yaml:2: the condition 'fused'" in bake(project, code=2).text


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("merge_patches.atol=-1", "must be zero or more"),
        ("merge_patches.match_unpatched=true", "needs a model"),
        ("variant.patches=lib", "'lib' holds no manifest"),
    ],
)
def test_bad_settings(project, override, message):
    write_project(project, [replace("act", "same_act")], model=None)
    assert message in bake(project, override, code=2).text


def test_an_absolute_source_stays_out_of_the_outputs(project, tmp_path):
    write_project(project, [replace("act", "same_act")], model=None, sources=[str(tmp_path / "vendor")])
    (tmp_path / "vendor").mkdir()
    (project.root / "lib").rename(tmp_path / "vendor/lib")
    done = bake(project)
    assert [each["root"] for each in document(done)["files"]] == ["sources[0]"]
    assert str(tmp_path) not in str(document(done))
    project.run("apply", "latest")
    assert "clamp_min" in (tmp_path / "vendor/lib/core.py").read_text("utf-8")
