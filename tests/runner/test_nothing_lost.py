"""No command removes what it cannot make again."""

import hashlib
import json
import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.runner.support import WORDS
from torchkiln import __version__

PORT = {
    "lib/__init__.py": "",
    "lib/a.py": "def f():\n    return 'original'\n",
    "fix.py": "def f():\n    return 'patched'\n",
    "p.yaml": "patches: [{target: lib.a.f, replace: fix.f}]",
    "conf/variant/default.yaml": "patches: [p.yaml]",
    "conf/config.yaml": "stages: [merge_patches]\nmerge_patches: {verify: false}",
}
NAMES = [
    "NOTES.md",
    "model.pt",
    ".hidden",
    "extra.py",
    "ckpt/step-1/run.json",
    "run.json.bak",
    "0123.partial",
]


def files_below(folder):
    return {path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()}


def test_foreign_files_all_over_outputs_outlive_every_command(project):
    project.write(PORT)
    runs = [project.run().folder, project.run("-m", "variant.flags.a=1,2").folder, project.run().folder]
    project.run("variant.patches=absent.yaml", code=2)
    project.run("apply", runs[0])
    outputs = project.root / "outputs"
    chance = random.Random(14)
    folders = [outputs, project.root / ".torchkiln/applied"]
    folders += [path for path in sorted(outputs.rglob("*")) if path.is_dir() and not path.is_symlink()]
    foreign = {folder / name: os.urandom(8) for folder in folders for name in chance.sample(NAMES, 2)}
    foreign[runs[2] / "merge_patches/changes.diff"] = b"edited by hand"
    foreign[project.root / "precious/a.py"] = (runs[0] / "merge_patches/overlay/lib/a.py").read_bytes()
    project.write(foreign)
    (runs[0] / "inputs/link").symlink_to(project.root / "precious")
    (runs[1] / "empty").mkdir()
    shutil.rmtree(runs[1] / "default-1/merge_patches/overlay/lib")
    (runs[1] / "default-1/merge_patches/overlay/lib").symlink_to(project.root / "precious")
    foreign = {path: data for path, data in foreign.items() if path.exists()}

    commands = [["revert"], [], ["cache=false"], ["reproduce", runs[2]], ["diff", runs[0], runs[2]], ["runs"]]
    for command in [*commands, ["lock"], ["clean", "--keep", "1"], ["clean", "--all"], ["clean", "--all"]]:
        project.run(*command, code=None)
        assert {path: path.read_bytes() for path in foreign} == foreign, command
    left = files_below(outputs) - {outputs / ".cache/hashes"}
    assert left == {path for path in foreign if outputs in path.parents}
    assert (runs[0] / "inputs/link").is_symlink() and (runs[1] / "empty").is_dir()
    assert "NOTES" not in project.run("runs").text and not os.path.lexists(outputs / "latest")


def test_without_foreign_files_nothing_is_left(project):
    project.write({**PORT, "conf/variant/bare.yaml": "name: bare", "more/run.json": '{"patches": []}'})
    project.run("variant.patches=more/run.json")
    project.run("-m", "variant=default,bare,absent", code=None)
    project.run("-m", "variant=default,bare")
    project.run()
    subprocess.run([sys.executable, "-m", "compileall", "-q", "outputs/latest/"], check=True)
    project.run("clean", "--all")
    assert files_below(project.root / "outputs") <= {project.root / "outputs/.cache/hashes"}
    assert list((project.root / "outputs").glob("????-??-??")) == []


def test_a_second_clean_finishes_what_the_first_could_not(project, monkeypatch):
    project.write(PORT)
    old = project.run().folder
    project.run()
    unlink = os.unlink

    def refuse(path, **options):
        if str(path).endswith("overlay/lib/a.py"):
            raise PermissionError(13, "Permission denied", str(path))
        unlink(path, **options)

    with monkeypatch.context() as patched:
        # Root may write anywhere, so no mode would do.
        patched.setattr(Path, "unlink", refuse)
        failed = project.run("clean", "--keep", "1", code=1)
    assert f"{old.relative_to(project.root)}/merge_patches/overlay/lib/a.py: Permission denied" in failed.text
    assert old.name[-6:] not in project.run("runs").stdout
    project.run("clean")
    assert not old.exists()


def test_clean_spares_a_run_under_exec_and_a_worker_without_its_overlay_stops(project):
    script = """
        import subprocess, sys
        print("started", flush=True)
        for line in sys.stdin:
            worker = subprocess.run([sys.executable, "-c", "import lib.a; print(lib.a.f())"], stderr=1)
            print("status", worker.returncode, flush=True)
    """
    project.write({**PORT, "train.py": script})
    used = project.run().folder
    command = [sys.executable, "-m", "torchkiln", "exec", "latest", "--", sys.executable, "train.py"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    ) as train:
        assert train.stdout.readline() == "started\n"
        assert "which `torchkiln exec` is using" in project.run("clean", "--all").stdout
        print(file=train.stdin)
        assert [train.stdout.readline(), train.stdout.readline()] == ["patched\n", "status 0\n"]
        (used / "merge_patches/overlay/lib/a.py").unlink()
        printed, _ = train.communicate("\n")
    assert "the baked source cannot be read" in printed and printed.endswith("status 1\n")
    project.run("clean", "--all")
    assert not (used / "run.json").exists()


def test_the_original_of_a_file_that_is_not_found_is_kept_until_it_is_back(project):
    project.write({**PORT, "conf/variant/other.yaml": "name: other"})
    project.run()
    project.run("apply", "latest")
    os.rename("lib", "unmounted")
    assert "is not found" in project.run("revert", code=1).text
    assert "may still be baked" in project.run("revert", "--keep-changed").text
    project.run("variant=other")
    project.run("apply", "latest")
    assert not os.path.exists("lib")
    os.rename("unmounted", "lib")
    project.run("revert")
    assert Path("lib/a.py").read_text() == PORT["lib/a.py"] and not os.path.exists(".torchkiln")


def test_deleting_that_original_forgets_the_file(project):
    project.write(PORT)
    project.run()
    project.run("apply", "latest")
    shutil.rmtree("lib")
    project.run("revert", "--keep-changed")
    (original,) = Path(".torchkiln/applied").glob("*.orig")
    original.unlink()
    project.run("revert")
    assert not os.path.exists(".torchkiln")


def test_a_lock_and_a_captured_manifest_are_written_through_links(project):
    project.write({**PORT, "adaptor.py": "import fix, lib.a\nlib.a.f = fix.f", "shared/captured.yaml": ""})
    os.symlink("shared/p.lock", "p.yaml.lock")
    os.symlink("shared/captured.yaml", "captured.yaml")
    project.run("lock")
    project.run("capture", "--from-source", "adaptor.py", "-o", "captured.yaml", "--force")
    assert os.path.islink("p.yaml.lock") and "original" in Path("shared/p.lock").read_text()
    assert os.path.islink("captured.yaml") and "lib.a.f" in Path("shared/captured.yaml").read_text()


def test_reproduce_names_each_file_that_is_missing_extra_or_edited(project):
    project.write(WORDS)
    run = project.run().folder
    shutil.rmtree(run / "gather")
    project.write({run / "shout/loud.txt": "quiet", run / "shout/more.txt": ""})
    text = project.run("reproduce", run, code=1).text
    assert "gather/0.txt is missing from the saved run" in text
    assert "shout/more.txt is in the saved run, which did not write it" in text
    assert "shout/loud.txt differs: the saved file was edited" in text
    assert "release" not in text


COUNTING = """
    import os, pathlib, signal, time
    from torchkiln import files
    from torchkiln.stages import Outcome, Stage

    class First(Stage):
        writes = ("first.txt",)

        def run(self, settings, context):
            with open("attempts", "a") as stream:
                stream.write("first ")
            files.write_text(context.out / "first.txt", "done")
            return Outcome(summary="done")

    class Second(Stage):
        def run(self, settings, context):
            with open("attempts", "a") as stream:
                stream.write("second ")
            if not os.path.exists("stopped"):
                pathlib.Path("stopped").touch()
                os.kill(os.getpid(), int(os.environ["STOP_WITH"]))
                time.sleep(60)
            return Outcome(summary="done")
"""
TWO_STAGES = {
    "own.py": COUNTING,
    "conf/config.yaml": """
        variant: none
        cache: false
        stages: [first, second]
        extra_stages: {first: {stage: own.First}, second: {stage: own.Second}}
    """,
}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_requeued_batch_job_goes_on_with_its_finished_stages(project, number):
    project.write(TWO_STAGES)
    job = {"SLURM_JOB_ID": "77", "STOP_WITH": str(int(number))}
    assert project.spawn("hydra.run.dir=run", env=job, code=None).code != 0
    again = {**job, "SLURM_RESTART_COUNT": "1"}
    for other in (job, {**again, "SLURM_JOB_ID": "78"}):
        assert "is not empty" in project.spawn("hydra.run.dir=run", env=other, code=2).text
    project.write({"run/first/NOTES.md": "mine"})
    done = project.spawn("hydra.run.dir=run", env=again)
    assert [path.read_text() for path in Path("run").glob("first*/NOTES.md")] == ["mine"]
    assert done.statuses == {"first": "cached", "second": "built"}
    assert Path("attempts").read_text() == "first second second "
    assert Path("run/first/first.txt").read_text() == "done" and not os.path.exists("run/.finished")


@pytest.mark.slow
def test_a_job_that_submitit_requeues_goes_on(project):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    project.write(TWO_STAGES)
    launcher = ["hydra/launcher=submitit_local", "hydra.launcher.timeout_min=60"]
    sweep = project.spawn("-m", "variant=none", *launcher, env={"STOP_WITH": str(int(signal.SIGUSR2))})
    assert sweep.json("sweep.json")["jobs"][0]["stages"] == {"first": "cached", "second": "built"}
    assert Path("attempts").read_text() == "first second second "
    project.run("clean", "--all")
    assert not sweep.folder.exists()


def test_a_run_of_an_earlier_release_is_rebuilt_and_differences_are_put_down_to_that(project):
    project.write(WORDS)
    run = project.run().folder
    record = json.loads((run / "run.json").read_text())
    del record["code_digest"]
    record["versions"]["torchkiln"] = "0.1.0"
    record["inputs"]["builtin:starter/patches/port.yaml"] = {"sha256": "0" * 64}
    project.write({run / "run.json": json.dumps(record)})
    assert "identical byte for byte" in project.run("reproduce", run).stdout

    record["stages"]["shout"]["outputs"]["loud.txt"] = hashlib.sha256(b"then").hexdigest()
    project.write({run / "run.json": json.dumps(record), run / "shout/loud.txt": "then"})
    assert (
        f"0.1.0, and this is {__version__}, and that is the cause"
        in project.run("reproduce", run, code=1).text
    )
    project.write({"words/a.txt": "two"})
    assert "which may be the cause" in project.run("reproduce", run, "--force", code=1).text
