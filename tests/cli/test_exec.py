"""`exec` runs commands on the baked source. It replaces its process, so each test spawns one."""

import os
import signal
import socket
import subprocess
import sys

import pytest

PORT = {
    "conf/variant/ported.yaml": "sources: [vendor]\npatches: [patches.yaml]\n",
    "patches.yaml": "patches:\n- {target: lib.core.f, replace: fixes.f}\n",
    "vendor/lib/__init__.py": "",
    "vendor/lib/core.py": "def f(x=1):\n    return 'original'\n",
    "fixes.py": "def f(x=1):\n    share = 1 / x  # may divide by zero\n    return 'baked'\n",
}
SHOW = "import lib.core; print(lib.core.f())"


@pytest.fixture
def baked(project):
    project.write(PORT)
    project.run("variant=ported", "stages=merge_patches")

    def execute(*command, **options):
        return project.spawn("exec", "latest", "--", *command, **options)

    return execute


def test_it_reaches_scripts_subprocesses_and_spawned_workers(project, baked):
    script = f"""
        import multiprocessing, os, subprocess, sys
        import lib.core

        if __name__ == "__main__":
            print("script", lib.core.f(), sys.argv[1:], flush=True)
            for env in (None, {{**os.environ, "PYTHONPATH": "vendor"}}, {{}}):
                subprocess.run([sys.executable, "-c", {SHOW!r}], env=env, check=True)
            os.system(f"cd / && {{sys.executable}} -c '{SHOW}'")
            for method in ("spawn", "forkserver"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(method, pool.apply(lib.core.f))
        """
    # Beside the package, where Python would find the original before anything on PYTHONPATH.
    project.write({"vendor/train.py": script})
    done = baked(sys.executable, "vendor/train.py", "--force", "--", "-h")
    lines = ["script baked ['--force', '--', '-h']", *["baked"] * 4, "spawn baked", "forkserver baked"]
    assert (done.stdout.splitlines(), done.stderr) == (lines, "")
    assert (project.root / "vendor/lib/core.py").read_text() == PORT["vendor/lib/core.py"]


def test_a_run_named_by_its_path_works_from_another_folder(project, baked, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = project.spawn(
        "exec", "project/outputs/latest", "--", sys.executable, "-c", f"import fixes; {SHOW}"
    )
    assert (done.stdout, done.stderr) == ("baked\n", "")


def test_an_existing_sitecustomize_still_runs_and_sees_baked_source(project, baked):
    # It runs in the torchkiln command too, which has no `lib` to import.
    theirs = "import os\nif 'TORCHKILN_BAKED' in os.environ:\n    from lib.core import f\n    SEEN = f()\n"
    project.write({"site/sitecustomize.py": theirs})
    code = "import sitecustomize; print(sitecustomize.SEEN)"
    assert (
        baked(sys.executable, "-c", code, env={"PYTHONPATH": str(project.root / "site")}).stdout == "baked\n"
    )


def test_a_traceback_shows_the_baked_line(baked):
    done = baked(sys.executable, "-c", "import lib.core; lib.core.f(0)", code=1)
    assert "merge_patches/overlay/lib/core.py" in done.stderr
    assert "share = 1 / x  # may divide by zero" in done.stderr


def test_the_exit_status_and_signals_pass_through(baked):
    baked("sh", "-c", "exit 42", code=42)
    baked("sh", "-c", "kill -PIPE $$", code=-signal.SIGPIPE)
    code = (
        "import signal, sys; signal.signal(15, lambda *_: sys.exit(7)); print(flush=True); sys.stdin.read()"
    )
    command = [sys.executable, "-m", "torchkiln", "exec", "latest", "--", sys.executable, "-c", code]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait() == 7


def test_what_would_not_run_on_the_baked_source_is_told(project, baked):
    assert "-E, -I or -S" in project.run("exec", "latest", "--", "python", "-uI", "x.py", code=2).stderr
    assert "there is no command 'no-such'" in project.run("exec", "latest", "--", "no-such", code=2).stderr
    assert "there is no command." in project.run("exec", "latest", code=2).stderr
    assert "Run it with `-m lib.core`" in baked(sys.executable, "vendor/lib/core.py").stderr
    assert "replaces PYTHONPATH" in baked("env", "PYTHONPATH=.", "true").stderr
    project.write({"vendor/lib/core.py": "def f():\n    return 'upgraded'\n"})
    assert "vendor/lib/core.py has changed since the run" in baked(sys.executable, "-c", SHOW).stderr


@pytest.mark.slow
def test_two_torchrun_ranks_run_baked_code(project, baked):
    script = """
        import torch, torch.distributed as dist
        import lib.core

        dist.init_process_group("gloo")
        baked = torch.tensor([int(lib.core.f() == "baked")])
        dist.all_reduce(baked)
        with open(f"rank{dist.get_rank()}.txt", "w") as stream:
            stream.write(str(baked.item()))
        dist.destroy_process_group()
        """
    project.write({"train.py": script})
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    loopback = ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={port}"]
    environment = {"GLOO_SOCKET_IFNAME": "lo", "PATH": os.defpath}
    baked("torchrun", "--nnodes=1", "--nproc-per-node=2", *loopback, "train.py", env=environment)
    assert [(project.root / f"rank{rank}.txt").read_text() for rank in (0, 1)] == ["2", "2"]
