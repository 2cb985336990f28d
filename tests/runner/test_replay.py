"""A saved config, given back to `--config-dir` and `--config-name`, builds what it built."""

import shutil
from pathlib import Path

import pytest
import yaml

from tests.runner.test_stage_config import OWN_STAGE

AWKWARD = {
    **OWN_STAGE,
    "conf/config.yaml": "stages: budget",
    "conf/variant/mine.yaml": r"""
        ops: [aten.mm]
        model:
          factory: null
          args: {text: '1e3', rate: 1e-3, literal: '\${x}', slash: 'a\\\${x}', word: 'no'}
        flags:
          width: 4
          double: ${variant.flags.width}
          when: ${now:%f}
          chosen: ${hydra:runtime.choices.variant}
          place: ${oc.env:TEST_PLACE}
    """,
}


@pytest.fixture(params=[("first/.hydra", "config"), ("first", "run")], ids=["hydra", "run.yaml"])
def replay(request):
    return ["--config-dir", request.param[0], "--config-name", request.param[1]]


@pytest.fixture
def first(project, monkeypatch):
    project.write(AWKWARD)
    monkeypatch.setenv("TEST_PLACE", "here")
    run = project.run("variant=mine", "budget.most=7", "hydra.run.dir=first")
    monkeypatch.delenv("TEST_PLACE")
    return run


def config_of(folder):
    return yaml.safe_load((folder / "run.yaml").read_text())


def test_nothing_of_the_sample_or_of_todays_project_is_laid_under_it(project, first, replay):
    project.write(
        {
            "conf/config.yaml": "variant: default\nprobe: {preload: [json]}",
            "conf/emit_registry/default.yaml": "dynamo: {verbose: true}",
            "conf/budget/default.yaml": "_target_: my_stages.Budget\nlabels: [new]",
        }
    )
    again = project.run(*replay)
    assert (again.folder / "run.yaml").read_text() == (first.folder / "run.yaml").read_text()
    assert (again.stdout.splitlines()[0], again.statuses) == ("mine", {"budget": "cached"})


@pytest.mark.slow
def test_it_needs_no_conf_folder_and_takes_overrides_and_sweeps(project, first, replay):
    shutil.rmtree(project.root / "conf")
    sweep = project.run(*replay, "-m", "budget.most=1,2", "variant.flags.width=8")
    second = config_of(sweep.folder / "mine-2")
    assert (second["budget"]["most"], second["variant"]["flags"]["width"]) == (2, 8)
    # Only Hydra's own record keeps the reference.
    assert second["variant"]["flags"]["double"] == (8 if "config" in replay else 4)


@pytest.mark.slow
@pytest.mark.parametrize("choice", ["variant=none", "merge_patches=strict"])
def test_a_choice_that_would_have_no_effect_is_refused(project, first, replay, choice):
    assert "a saved config has its own" in project.run(*replay, choice, code=2).stderr


def test_a_secret_comes_from_its_variable_and_never_as_its_placeholder(project, replay, monkeypatch):
    project.write(OWN_STAGE)
    project.run("variant=none", "stages=budget", "variant.flags.api_key=hunter22", "hydra.run.dir=first")
    assert "TORCHKILN_VARIANT_FLAGS_API_KEY" in project.run(*replay, code=2).stderr
    monkeypatch.setenv("TORCHKILN_VARIANT_FLAGS_API_KEY", "hunter22")
    assert "api_key: hunter22" in project.run(*replay, "--cfg", "job", "--resolve").stdout


def test_a_copy_of_a_saved_config_is_whole_too(project, first):
    shutil.copy(first.folder / ".hydra/config.yaml", project.root / "conf/kept.yaml")
    printed = yaml.safe_load(project.run("-cn", "kept", "--cfg", "job").stdout)["variant"]
    assert (
        printed["model"]["args"]
        == yaml.safe_load((first.folder / ".hydra/config.yaml").read_text())["variant"]["model"]["args"]
    )
    assert printed["patches"] == []


def test_a_copy_reads_its_secret_from_the_variable_too(project):
    run = project.run("variant=none", "stages=merge_patches", "variant.flags.api_key=hunter22")
    shutil.copy(run.folder / "run.yaml", project.root)
    assert "TORCHKILN_VARIANT_FLAGS_API_KEY" in project.run("-cd", ".", "-cn", "run", code=2).stderr


def test_a_projects_own_config_is_never_taken_for_a_saved_one(project):
    project.write({"conf/config.yaml": project.run("variant=none", "--cfg", "job").stdout})
    assert "width: 32" in project.run("variant=default", "--cfg", "job").stdout


def test_a_few_keys_under_variant_are_still_laid_over_the_chosen_one(project):
    project.write({"conf/config.yaml": "variant: {name: renamed, flags: {extra: 1}}"})
    variant = yaml.safe_load(project.run("--cfg", "job").stdout)["variant"]
    assert (variant["flags"]["extra"], variant["model"]["args"]["width"]) == (1, 32)


def test_a_config_of_format_1_is_replayed(project):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/format1/project", project.root, dirs_exist_ok=True)
    printed = yaml.safe_load(project.run("-cd", "sweep/net-1", "-cn", "run", "--cfg", "job").stdout)
    for stage in printed["stages"]:
        del printed[stage]["_target_"]
    saved = config_of(project.root / "sweep/net-1")
    # Keys that are newer than the run get their defaults.
    saved["variant"] |= {"assume": {}, "patcher": None, "patcher_argv": [], "stubs": []}
    saved["merge_patches"] |= {"accept_differences": [], "accept_late_misses": False, "time": False}
    saved["variant"]["model"] |= {"command": [], "steps": None, "optimizer": None, "autocast": None}
    saved["emit_registry"] |= {"max_recompiles": None, "rtol": None, "atol": None}
    saved["emit_registry"] |= {"trace": True, "backend": None, "max_backend_missing": None}
    saved["resolve_ops"]["checkpoint"]["peak"] = None
    saved["resolve_ops"]["export"] = {"run": True, "tolerance": None, "quantized_tolerance": 0.2}
    saved["merge_selective"]["executorch_release"] = None
    saved["merge_patches"]["suggest_edits"] = True
    saved["probe"]["jobs"] = None
    assert printed == saved
