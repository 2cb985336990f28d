"""The package as a stranger gets it: in a new environment, outside the checkout."""

import importlib.util
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[1]


def sh(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def repository(tmp_path):
    """The working tree as a git repository of its own, so that uncommitted work is tested too."""
    folder = tmp_path / "repository"
    for name in ("pipeline", "conf"):
        shutil.copytree(CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(CHECKOUT / name, folder)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "all"]):
        sh(*git, *command, cwd=folder)
    return folder


def wheel(repository):
    sh(sys.executable, "-m", "build", "--wheel", repository)
    (path,) = (repository / "dist").glob("*.whl")
    names = zipfile.ZipFile(path).namelist()
    assert {"torchkiln/py.typed", "torchkiln/conf/variant/default.yaml"} <= set(names)
    assert all(name.startswith("torchkiln") for name in names)
    return path


def install(requirement, repository):
    """Give a new environment that has it, and an empty folder. The repository is removed."""
    environment, empty = repository.with_name("environment"), repository.with_name("empty folder")
    sh(sys.executable, "-m", "venv", environment)
    pip = [environment / "bin/python", "-m", "pip", "install", "--no-compile"]
    sh(*pip, "--constraint", CHECKOUT / "constraints.txt", requirement)
    shutil.rmtree(repository)
    empty.mkdir()
    return environment, empty


def statuses_of_a_build(torchkiln, folder):
    sh(torchkiln, cwd=folder)
    stages = json.loads((folder / "outputs/latest/run.json").read_text())["stages"]
    return [stage["status"] for stage in stages.values()]


def test_an_installation_from_git_builds_a_new_project(repository):
    environment, empty = install(f"git+{repository.as_uri()}", repository)
    torchkiln = environment / "bin/torchkiln"
    sh(torchkiln, "init", "mine", cwd=empty)
    assert statuses_of_a_build(torchkiln, empty / "mine") == ["built"] * 4
    shutil.rmtree(environment)


def test_an_installed_wheel_builds_the_default_variant_and_names_its_extras(repository):
    environment, empty = install(wheel(repository), repository)
    torchkiln = environment / "bin/torchkiln"
    assert statuses_of_a_build(torchkiln, empty) == ["built"] * 4
    for extra, arguments in {"hf": ["variant=llama"], "joblib": ["-m", "hydra/launcher=cores"]}.items():
        refused = subprocess.run([torchkiln, *arguments], cwd=empty, capture_output=True, text=True)
        assert (refused.returncode, f"`{extra}` extra" in refused.stderr) == (2, True), refused.stderr
    # This environment has no transformers; the one that runs the tests has.
    sh(torchkiln, "variant=gpt2", "stages=resolve_ops", f"python={sys.executable}", cwd=empty)
    completes = 'eval "$(torchkiln -sc install=bash)"; COMP_LINE="torchkiln variant=mixtral_" COMP_CWORD=1'
    script = f'PATH="{environment}/bin:$PATH"; {completes}; hydra_bash_completion; echo "${{COMPREPLY[@]}}"'
    assert sh("bash", "-c", script, cwd=empty).split() == ["variant=mixtral_dense"]
    shutil.rmtree(environment)


def test_a_torch_newer_than_any_that_was_tried_gets_one_note(project, monkeypatch, tmp_path):
    (tmp_path / "torch-9.1.0.dist-info").mkdir()
    arguments = ["-m", "variant=none", "stages=merge_patches", "variant.name=a,b"]
    assert "newer than" not in project.run(*arguments).text
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert project.run(*arguments).text.count("torch 9.1.0 is newer than") == 1


@pytest.mark.parametrize(
    "overrides",
    [
        ["stages=merge_patches", "variant.patches=p.yaml"],
        ["stages=emit_registry", "emit_registry.scan=executorch"],
        ["stages=resolve_ops", "variant.model.factory=executorch.models.build"],
        ["stages=resolve_ops", "variant.model.command=[python,run.py]"],
    ],
)
@pytest.mark.skipif(importlib.util.find_spec("executorch") is not None, reason="the extra is installed")
def test_a_missing_extra_is_named_wherever_it_is_first_needed(project, overrides):
    manifest = "patches: [{target: executorch.exir.to_edge, replace: math.sin}]"
    project.write({"p.yaml": manifest, "run.py": "import executorch.exir"})
    assert "`executorch` extra" in project.run("variant=none", *overrides, code=None).stderr
