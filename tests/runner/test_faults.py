"""Kills, interrupts, full disks and crowds. After each, what says `ok` is whole, and the next run works."""

import errno
import json
import os
import random
import signal
import subprocess
import sys
import time
import uuid

import pytest

from tests.runner.support import MODEL, WORDS, operators, processes_marked, wait_for
from torchkiln.runner.cache.hashes import hash_tree

COMMAND = [sys.executable, "-m", "torchkiln"]

# Runs the command with a fault at its Nth change to the file system. With N = 0 it counts the changes.
SABOTEUR = """
import errno, os, signal, sys
from torchkiln.cli import main

fault, target, seen = sys.argv[1], int(sys.argv[2]), 0

def hook(event, arguments):
    global seen
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if (writes or event in ("os.rename", "os.mkdir", "os.symlink")) and "outputs" in str(arguments[:2]):
        seen += 1
        if fault == "kill" and seen == target:
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "full" and seen >= target:
            raise OSError(errno.ENOSPC, "No space left on device", str(arguments[0]))

sys.addaudithook(hook)
status = main(sys.argv[3:])
print(seen)
sys.exit(status)
"""

HANGS = """
    import os, pathlib, subprocess, time

    def act(x):
        subprocess.Popen(["sleep", "600"])
        pathlib.Path("started").touch()
        time.sleep(600)
"""


def sabotaged(fault, point):
    return subprocess.run([sys.executable, "-c", SABOTEUR, fault, str(point)], capture_output=True, text=True)


def assert_nothing_partial(root):
    for path in (root / "outputs").glob("????-??-??/*/run.json"):
        record = json.loads(path.read_text())
        for name, stage in record["stages"].items():
            if stage["status"] in ("built", "cached"):
                assert hash_tree(path.parent / name) == stage["outputs"]
            else:
                assert record["status"] != "ok"
        assert record["status"] != "ok" or (path.parent / "report.html").exists()
    latest = root / "outputs/latest/run.json"
    assert not latest.exists() or json.loads(latest.read_text())["status"] != "running"


@pytest.mark.parametrize(
    ("fault", "points"),
    [
        ("kill", 2),
        pytest.param("kill", 50, marks=pytest.mark.slow),
        pytest.param("full", 25, marks=pytest.mark.slow),
    ],
)
def test_a_fault_at_any_write_leaves_nothing_stale_or_partial(project, fault, points):
    project.write(WORDS)
    project.run()
    project.write({"words/a.txt": "counted"})
    changes = int(sabotaged("kill", 0).stdout.split()[-1])
    for number, point in enumerate(random.Random(points).sample(range(1, changes - 2), points)):
        project.write({"words/a.txt": f"word{number}"})
        done = sabotaged(fault, point)
        assert done.returncode == (-signal.SIGKILL if fault == "kill" else 1), done.stderr
        assert fault == "kill" or ("No space left" in done.stderr and "Traceback" not in done.stderr)
        assert_nothing_partial(project.root)
        assert (project.run().folder / "shout/loud.txt").read_text() == f"WORD{number}"


@pytest.mark.slow
def test_a_build_of_a_model_killed_at_seeded_moments_leaves_no_child(project):
    project.write(MODEL)
    stages = "stages=[resolve_ops,merge_selective]"
    started = time.monotonic()
    project.spawn(stages)
    duration, moments, mark = time.monotonic() - started, random.Random(7), uuid.uuid4().hex
    for function in ("cos", "tan", "exp", "abs", "neg", "erf"):
        project.write({"helper.py": f"from torch import {function} as act"})
        process = subprocess.Popen([*COMMAND, stages], env={**os.environ, "TEST_MARK": mark})
        time.sleep(moments.uniform(0.2, 1) * duration)
        process.kill()
        process.wait()
        wait_for(lambda: not processes_marked(mark), 30)
        assert_nothing_partial(project.root)
        assert f"aten::{function}" in operators(project.run(stages))


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_the_model_and_what_it_started(project, number):
    project.write({**MODEL, "helper.py": HANGS})
    mark = uuid.uuid4().hex
    process = subprocess.Popen(
        COMMAND,
        env={**os.environ, "TEST_MARK": mark},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for((project.root / "started").exists)
    process.send_signal(number)
    assert "Traceback" not in process.communicate()[1]
    wait_for(lambda: not processes_marked(mark), 30)
    (listed,) = json.loads(project.run("runs", "--json").stdout)
    assert (process.returncode, listed["status"]) == (
        (-9, "killed") if number == signal.SIGKILL else (130, "failed")
    )


def test_a_probe_past_its_time_limit_fails_the_stage(project, monkeypatch):
    project.write({**MODEL, "helper.py": HANGS})
    monkeypatch.setenv("TEST_MARK", mark := uuid.uuid4().hex)
    assert "time limit of 2 s" in project.run("probe.timeout=2", code=1).stderr
    monkeypatch.delenv("TEST_MARK")
    wait_for(lambda: not [pid for pid in processes_marked(mark) if b"sleep" in command_line(pid)], 30)


def command_line(pid):
    with open(f"/proc/{pid}/cmdline", "rb") as stream:
        return stream.read()


@pytest.mark.slow
def test_eight_builds_at_once_share_a_cache_and_no_folder(project):
    project.write(WORDS)
    suffixes = "aabbccdd"
    processes = [subprocess.Popen([*COMMAND, f"extra_stages.gather.suffix={each}"]) for each in suffixes]
    assert [process.wait() for process in processes] == [0] * 8
    results = [path.read_text() for path in (project.root / "outputs").glob("????-??-??/*/shout/loud.txt")]
    assert sorted(results) == [f"ONE{each.upper()}" for each in suffixes]
    assert_nothing_partial(project.root)
    assert set(project.run("extra_stages.gather.suffix=c").statuses.values()) == {"cached"}
    rivals = [subprocess.Popen([*COMMAND, "hydra.run.dir=contested"]) for _ in range(8)]
    assert sorted(process.wait() for process in rivals) == [0] + [2] * 7


@pytest.mark.parametrize(("arguments", "name"), [((), "run.json"), (("-m",), "sweep.json")])
def test_a_disk_that_stays_full_still_gets_the_failure_recorded(project, monkeypatch, arguments, name):
    project.write(WORDS)
    replace = os.replace

    def once_each(source, target):
        if os.path.exists(target) or str(target).endswith(".html"):
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    monkeypatch.setattr(os, "replace", once_each)
    run = project.run(*arguments, "stages=gather", code=1)
    assert run.json(name)["status"] == "failed"
    assert "No space left on device" in (run.stdout if arguments else run.stderr)
