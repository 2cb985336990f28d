"""`torchkiln init` with a command."""

import json

import pytest
import yaml


def test_the_variant_gives_the_command_back_word_for_word(project):
    script = """
        import json, sys, torch
        print("argv", json.dumps(sys.argv[1:]))
        while True:
            torch.nn.ReLU()(torch.ones(1))
    """
    project.write({"tools/my run.py": script})
    words = ["--lr", "1e-3", "true", "${HOME}", "010", "a,b", "--", "", "x: y", "1.10", " padded "]
    project.run("init", "--", "python", "tools/my run.py", *words)
    assert yaml.safe_load((project.root / "conf/variant/default.yaml").read_text())["sources"] == ["tools"]
    log = (project.run("stages=resolve_ops").folder / "probe.log").read_text()
    assert f"argv {json.dumps(words)}" in log


def test_nothing_is_overwritten(project):
    project.write({"conf/variant/default.yaml": "ops: []", ".gitignore": "mine"})
    assert "--name" in project.run("init", "--", "python", "train.py", code=2).text
    assert (
        "torchkiln variant=train" in project.run("init", "--name", "train", "--", "python", "train.py").text
    )
    assert (project.root / "conf/variant/default.yaml").read_text() == "ops: []"
    assert (project.root / ".gitignore").read_text() == "mine"


@pytest.mark.parametrize("words", [["python train.py"], ["train.py"], ["python", "train.py"]])
def test_ways_to_spell_a_command(project, words):
    project.write({"train.py": ""})
    project.run("init", "--", *words)
    assert (
        project.root / "conf/variant/default.yaml"
    ).read_text() == "model:\n  command: [python, train.py]\n"


def test_dashes_before_a_folder_still_mean_the_sample(project):
    project.run("init", "--", "sample")
    assert (project.root / "sample/patches/port.yaml").exists()
    assert "one word too many" in project.run("init", "python", "train.py", code=2).text
