import subprocess
import sys

import pytest
import yaml

from tests.runner.support import MODEL, WORDS


def test_a_run_records_its_config_inputs_and_outputs(project):
    project.write(WORDS)
    run = project.run("extra_stages.gather.suffix=!")
    record = run.json("run.json")
    assert (record["format"], record["status"], run.statuses) == (
        1,
        "ok",
        {"gather": "built", "shout": "built"},
    )
    assert (run.folder / "shout/loud.txt").read_text() == "ONE!"
    assert set(record["inputs"]) == {"words/a.txt", "own_stages.py"}
    assert (run.folder / record["inputs"]["words/a.txt"]["copy"]).read_text() == "one"
    assert "torch==2." in (run.folder / "inputs/requirements.txt").read_text()
    assert yaml.safe_load((run.folder / "run.yaml").read_text())["variant"]["selections"] == ["words/*.txt"]
    names = {path.name for path in run.folder.iterdir()}
    assert names == {".hydra", "run.yaml", "run.json", "report.html", "inputs", "gather", "shout"}
    assert "\x1b" not in run.text
    assert run.folder.name in run.stdout.splitlines()[-1]


def test_every_stage_succeeds_with_nothing_to_do(project):
    project.write({"backend.py": "x = 1\n"})
    run = project.run("variant=none", "emit_registry.scan=backend.py", "emit_registry.baseline=null")
    assert list(run.statuses.items()) == [
        (name, "built") for name in ("resolve_ops", "merge_selective", "merge_patches", "emit_registry")
    ]


def test_a_failed_stage_leaves_no_files_and_skips_the_rest(project):
    project.write(WORDS)
    run = project.run("variant.flags.explode=true", code=1)
    assert run.statuses == {"gather": "failed", "shout": "skipped"}
    assert run.json("run.json")["status"] == "failed"
    assert not (run.folder / "gather").exists()
    assert 'own_stages.py", line' in run.stderr
    assert "steps.py" not in run.stderr


def test_bad_input_inside_a_stage_exits_2_with_no_traceback(project):
    project.write(WORDS)
    run = project.run("variant.selections=nothing/*.txt", code=2)
    assert "variant.selections: 'nothing/*.txt' matches no file" in run.stderr
    assert "Traceback" not in run.text


def test_an_exception_in_the_model_shows_the_users_traceback(project):
    project.write({**MODEL, "helper.py": "def act(x):\n    raise ValueError('bad shape')\n"})
    run = project.run(code=1)
    assert 'helper.py", line 2, in act' in run.stderr
    assert "probe/" not in run.stderr
    assert "ValueError: bad shape" in run.json("run.json")["stages"]["resolve_ops"]["reason"]
    assert "_call_impl" not in run.stderr


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('"variant.selections", "variant.flags"', '"variant.selections",', "Add it to Gather.reads"),
        ('uses = ("gather",)', "uses = ()", "Add it to Shout.uses"),
        ('writes = ("loud.txt",)', "writes = ()", "Add it to Shout.writes"),
    ],
)
def test_a_stage_is_held_to_what_it_declares(project, old, new, expected):
    project.write({**WORDS, "own_stages.py": WORDS["own_stages.py"].replace(old, new)})
    assert expected in project.run(code=1).stderr


def test_an_own_stages_settings_are_typed(project):
    project.write(WORDS)
    assert "Did you mean 'suffix'?" in project.run("extra_stages.gather.sufix=x", code=2).stderr
    assert (
        "Did you mean 'Gather'?" in project.run("extra_stages.gather.stage=own_stages.Gahter", code=2).stderr
    )


def test_an_existing_run_is_never_overwritten(project):
    project.write(WORDS)
    first = project.run("hydra.run.dir=my runs/ä")
    before = {path: path.read_bytes() for path in first.folder.rglob("*") if path.is_file()}
    assert first.folder == project.root / "my runs/ä"
    assert "never overwritten" in project.run("hydra.run.dir=my runs/ä", "cache=false", code=2).stderr
    assert {path: path.read_bytes() for path in first.folder.rglob("*") if path.is_file()} == before


def test_the_commands_own_process_never_imports_torch(project):
    project.write(MODEL)
    script = (
        "import sys; from torchkiln.cli import main\n"
        "assert main(['stages=[resolve_ops,merge_selective,merge_patches]']) == 0\n"
        "assert not {'torch', 'torchgen', 'net', 'helper'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_stage_listed_before_one_that_it_uses_says_so(project):
    run = project.run("variant=none", "stages=merge_selective,resolve_ops,merge_patches")
    assert (
        run.stderr.strip()
        == "warning: it runs without the result of resolve_ops, which `stages` lists after it"
    )


def test_odd_places_for_a_project_and_its_runs(project, monkeypatch):
    project.write({"${x} [1]/outputs": "a file"})
    monkeypatch.chdir("${x} [1]")
    assert "hydra.run.dir: outputs is not a folder" in project.run("variant=none", code=2).stderr
    run = project.run("variant=none", "stages=merge_patches", "cache=false", "hydra.run.dir=mine")
    assert "outputs/latest cannot be made" in run.stderr
