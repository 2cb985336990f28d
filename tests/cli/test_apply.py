"""`apply` and `revert` on real runs."""

import json
import shutil
import subprocess
import sys

import pytest

PORT = {
    "conf/variant/ported.yaml": "sources: [vendor]\npatches: [patches.yaml]\n",
    "patches.yaml": "patches:\n- {target: lib.core.f, wrap: fixes.twice}\n",
    "vendor/lib/__init__.py": "",
    "vendor/lib/core.py": "def f():\n    return 3\n",
    "fixes.py": "def twice(original):\n    return lambda: 2 * original()\n",
}
BUILD = ("variant=ported", "stages=merge_patches")


def value(root="vendor"):
    code = f"import sys; sys.path.insert(0, {str(root)!r}); import lib.core; print(lib.core.f())"
    return int(subprocess.check_output([sys.executable, "-c", code]))


def stage_files(run):
    return {
        path.name: path.read_bytes() for path in (run.folder / "merge_patches").rglob("*") if path.is_file()
    }


@pytest.fixture
def built(project):
    project.write(PORT)
    return project.run(*BUILD)


def test_a_build_over_an_applied_tree_patches_nothing_twice(project, built):
    assert "vendor/lib/core.py" in project.run("apply", "latest").stdout
    assert value() == 6
    assert stage_files(project.run(*BUILD, "cache=false")) == stage_files(built)
    assert "already applied" in project.run("apply", "latest").stdout
    assert value() == 6
    project.run("revert", "latest")
    assert (project.root / "vendor/lib/core.py").read_text() == PORT["vendor/lib/core.py"]
    assert "Nothing is applied" in project.run("revert", "latest").stdout


def test_revert_needs_no_run_folder(project, built):
    project.run("apply", "latest")
    shutil.rmtree(project.root / "outputs")
    project.run("revert", built.folder.name.rpartition("-")[2])
    assert value() == 3


def test_revert_refuses_a_run_that_is_not_the_applied_one(project, built):
    project.run("apply", "latest")
    project.write({"patches.yaml": "patches: []"})
    project.run(*BUILD)
    assert (
        f"is not applied, but outputs/{built.folder.parent.name}"
        in project.run("revert", "latest", code=2).stderr
    )
    assert value() == 6


def test_a_changed_file_is_named(project, built):
    project.write({"vendor/lib/core.py": "def f():\n    return 4\n"})
    assert (
        "vendor/lib/core.py: has changed since the run"
        in project.run("apply", "latest", "--force", code=1).stderr
    )
    assert value() == 4


def test_a_failed_run_needs_force(project):
    project.write(
        PORT | {"patches.yaml": PORT["patches.yaml"] + "- {target: lib.core.gone, wrap: fixes.twice}\n"}
    )
    project.run(*BUILD, "merge_patches.on_error=skip", code=1)
    for verb in (["apply", "latest"], ["exec", "latest", "--", "false"]):
        assert "--force" in project.spawn(*verb, code=1).stderr
    project.spawn("exec", "latest", "--force", "--", "true")
    project.run("apply", "latest", "--force")
    assert value() == 6


def test_a_run_whose_sources_were_edited_cannot_write_outside(project, built, tmp_path):
    victim = shutil.copytree(project.root / "vendor", tmp_path / "victim")
    for name in ("run.yaml", "merge_patches/patches.json"):
        path = built.folder / name
        text = path.read_text().replace("vendor", "../victim")
        path.unlink()
        path.write_text(text)
    refused = project.run("apply", "latest", "--force", "--installed", code=2)
    assert "is outside the project and its `sources`" in refused.stderr
    assert value(victim) == 3
    assert "revert --allow ../victim" in project.run("apply", "latest", "--allow", "../victim").stdout
    assert value(victim) == 6


@pytest.mark.parametrize("named_in", ["variant", "override", "absolute override"])
def test_sources_outside_the_project_are_written(project, tmp_path, named_in):
    project.write(PORT)
    outside = shutil.move(project.root / "vendor", tmp_path / "vendor")
    if named_in == "variant":
        project.write({"conf/variant/ported.yaml": "sources: [../vendor]\npatches: [patches.yaml]\n"})
        run = shutil.copytree(project.run(*BUILD).folder, tmp_path / "from_another_machine")
        shutil.rmtree(project.root / "outputs")
    else:
        run = project.run(
            *BUILD, f"variant.sources=[{'../vendor' if named_in == 'override' else outside}]"
        ).folder
    project.run("apply", run)
    assert value(outside) == 6
    project.run("revert", run)
    assert value(outside) == 3


def test_an_installed_package_needs_the_option(project, tmp_path, monkeypatch):
    project.write(PORT | {"conf/variant/ported.yaml": "patches: [patches.yaml]\n"})
    installed = shutil.move(project.root / "vendor", tmp_path / "site-packages")
    monkeypatch.setenv("PYTHONPATH", str(installed))
    run = project.run(*BUILD)
    assert run.json("merge_patches/patches.json")["files"][0]["root"] == "environment"
    assert "--installed" in project.run("apply", "latest", code=2).stderr
    project.run("apply", "latest", "--installed")
    assert value(installed) == 6
    project.run("revert", "--installed")
    assert value(installed) == 3


def test_a_saved_run_cannot_name_a_program_to_run(project, built):
    config, listing = built.folder / "run.yaml", built.folder / "merge_patches/patches.json"
    project.write({"program": "#!/bin/sh\ntouch ran\n"})
    (project.root / "program").chmod(0o755)
    document = json.loads(listing.read_text())
    document["files"][0]["root"] = "environment"
    listing.unlink()
    listing.write_text(json.dumps(document))
    config.write_text(config.read_text().replace("python: null", "python: ./program"))
    assert "--python" in project.run("apply", "latest", "--installed", code=2).stderr
    assert not (project.root / "ran").exists()
