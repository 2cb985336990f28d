import json
import logging
import os
import pty
import subprocess
import sys

import pytest

from tests.runner.support import WORDS
from torchkiln import __version__
from torchkiln.cli.main import VERBS


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_has_help(project, verb):
    assert f"usage: torchkiln {verb}" in project.run(verb, "--help").stdout
    assert f"  {verb} " in project.run("--help").stdout


def test_version_and_usage_errors(project):
    assert project.run("--version").stdout == f"torchkiln {__version__}\n"
    assert "Did you mean 'reproduce'?" in project.run("reprodce", "latest", code=2).stderr
    assert "variant=gpt2" in project.run("gpt2", code=2).stderr
    assert "unrecognized" in project.run("--nonsense", code=2).stderr
    assert "no finished run" in project.run("reproduce", "latest", code=2).stderr
    assert "no executable file" in project.run("python=/no/such/python", code=2).stderr


def test_the_configuration_can_be_printed(project):
    assert "seed: 7" in project.run("--cfg", "job", "variant.model.seed=7").stdout
    assert "torchkiln_base" in project.run("--info", "defaults").stdout
    assert logging.getLogger().level != logging.DEBUG


@pytest.mark.parametrize(
    ("line", "expected"),
    [("re", "reproduce"), ("variant=mi", "variant=mine"), ("-m variant.mo", "variant.model.")],
)
def test_completion_knows_verbs_variants_and_keys(project, monkeypatch, line, expected):
    project.write({"conf/variant/mine.yml": "{}"})
    monkeypatch.setenv("COMP_LINE", f"torchkiln {line}")
    assert expected in project.run("-sc", "query=bash").stdout.split()


def test_a_users_text_cannot_drive_the_terminal(project):
    project.write({**WORDS, "words/a.txt": "[red]\x1b[2J"})
    assert "[red]\\x1b[2J" in project.run().stdout


def test_a_terminal_gets_progress_and_colour(project):
    project.write({**WORDS, "words/a.txt": "[/bold]"})
    reader, writer = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {
        "TERM": "xterm"
    }
    subprocess.run([sys.executable, "-m", "torchkiln"], stdout=writer, env=environment, check=True)
    shown = os.read(reader, 2**16).decode()
    assert "starting" in shown
    assert "\x1b[32mbuilt" in shown
    assert "[/bold]" in shown


def test_an_ascii_locale_changes_nothing(project):
    project.write({**WORDS, "words/ä b.txt": "größe"})
    run = project.spawn(env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert (run.folder / "shout/loud.txt").read_text(encoding="utf-8") == "ONE GRÖSSE"
    assert "words/ä b.txt" in run.json("run.json")["inputs"]


def test_init_writes_a_project_and_overwrites_nothing(project):
    project.run("init", "new")
    variant = project.root / "new/conf/variant/default.yaml"
    assert "builtin:" not in variant.read_text()
    assert (project.root / "new/src/tinyport/kernels.py").exists()
    variant.write_text("mine")
    assert "default.yaml: exists already" in project.run("init", "new", code=2).stderr
    assert variant.read_text() == "mine"


def test_runs_lists_the_newest_first(project):
    project.write(WORDS)
    project.run("hydra.run.dir=named")
    project.run("-m", "variant.flags.explode=true,false", code=1)
    listed = json.loads(project.run("runs", "--json").stdout)
    assert [(each["kind"], each["status"]) for each in listed] == [("sweep", "failed"), ("run", "ok")]
    assert listed[1]["id"] in project.run("runs").stdout
    assert "identical" in project.run("reproduce", listed[1]["id"]).stdout


def test_clean_removes_old_runs_and_cache_and_nothing_else(project):
    project.write(WORDS)
    named = project.run("hydra.run.dir=outputs/named").folder
    old, new = project.run().folder, project.run().folder
    bystanders = ["outputs/notes.txt", f"{old.parent}/mine/data.txt", "outputs/.cache/blobs/mine.txt"]
    project.write(dict.fromkeys(bystanders, "mine"))
    assert "would remove 1 run" in project.run("clean", "--keep", "1", "--dry-run").stdout
    assert old.exists()
    project.run("clean", "--keep", "1")
    assert (old.exists(), new.exists()) == (False, True)
    assert set(project.run().statuses.values()) == {"cached"}
    assert project.run("clean", "--all").folder is None
    assert named.exists()
    assert all((project.root / name).exists() for name in bystanders)
    assert os.listdir("outputs/.cache/blobs") == ["mine.txt"]
    assert set(project.run().statuses.values()) == {"built"}


def test_a_build_outlives_the_reader_of_its_output(project):
    project.write(WORDS)
    reader, writer = os.pipe()
    os.close(reader)
    command = ["sh", "-c", 'exec "$0" -m torchkiln 2>&-', sys.executable]
    assert subprocess.run(command, stdout=writer).returncode == 0
    os.close(writer)
    assert (project.root / "outputs/latest/shout/loud.txt").exists()
