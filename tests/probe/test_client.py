import os
import pickle
import time

import pytest

from torchkiln.errors import InputError, ProbeError, Problem
from torchkiln.files import observations
from torchkiln.runner.session import warm_probe

JOBS = """
    import inspect, os, sys

    def tamper(request):
        import torch
        seen = hasattr(torch, "tampered")
        torch.tampered = True
        print("noise")
        return [seen, float((torch.ones(300, 300) @ torch.ones(300, 300)).sum())]

    def own_modules(request):
        return [name for name in sys.modules if name.partition(".")[0] in ("torchkiln", "hydra", "libcst")]

    def leave(request):
        os._exit(3)

    def extra(request):
        sys.modules["transformers"] = None
        import transformers

    def read(request):
        import importlib
        module = importlib.import_module(request["module"])
        return [module.Value.X, inspect.getsource(module.Value), os.path.relpath(module.__file__)]

    def detach(request):
        import subprocess
        return subprocess.Popen(["sleep", "600"], start_new_session=True).pid

    def imported_here(request):
        return __import__(request["module"]).IN == os.getpid()

    def linger(request):
        with open("draft", "w") as stream:
            stream.write(str(os.getpid()))
        os.rename("draft", "pid")
        __import__("time").sleep(600)

    def early(request):
        return "tabnanny" in sys.modules
"""


@pytest.fixture
def call(project):
    project.write({"jobs.py": JOBS})
    return lambda job, request=None, **options: warm_probe(None).call(
        f"jobs:{job}", request or {}, roots=[project.root], **options
    )


def test_jobs_share_nothing_and_run_operators_after_a_fork(call):
    printed = []
    assert call("tamper") == call("tamper", log=printed.append) == [False, 27e6]
    assert "noise" in printed[0]


def test_nothing_of_torchkiln_is_imported_beside_the_model(call):
    assert call("own_modules") == []


def test_an_exit_and_a_missing_extra_are_explained(call):
    with pytest.raises(ProbeError, match="exited with status 3"):
        call("leave")
    with pytest.raises(InputError, match="`hf` extra"):
        call("extra")


def test_a_preload_reaches_only_the_jobs_that_ask(call):
    assert (call("early", preload=["tabnanny"]), call("early")) == (True, False)


def test_an_overlay_changes_and_adds_modules(call, project):
    original, baked = "class Value:\n    X = 1\n", "# baked\nclass Value:\n    X = 2\n"
    project.write({"lib/core.py": original, "over/lib/core.py": baked, "over/lib/new/added.py": baked})
    overlay = project.root / "over"
    assert call("read", {"module": "lib.core"}, overlay=overlay) == [2, baked[8:], "lib/core.py"]
    assert call("read", {"module": "lib.new.added"}, overlay=overlay)[0] == 2
    assert call("read", {"module": "lib.core"})[0] == 1


def test_a_module_that_the_warm_process_holds_can_still_be_replaced(call, project):
    project.write({"over/torchgen/__init__.py": "class Value:\n    X = 2\n"})
    assert call("read", {"module": "torchgen"}, overlay=project.root / "over")[0] == 2
    project.write({"torchgen/__init__.py": "class Value:\n    X = 3\n"})
    assert call("read", {"module": "torchgen"})[0] == 3


def test_errors_survive_pickling():
    error = pickle.loads(pickle.dumps(InputError(Problem("bad", "file", 3, "Mend it."), "worse")))
    assert (str(error), error.exit_code) == ("file:3: bad. Mend it.\nworse", 2)


def test_a_process_that_left_the_jobs_session_ends_with_the_job(call):
    assert not os.path.exists(f"/proc/{call('detach')}")


def test_the_variables_of_baked_modules_are_seen(call, project):
    project.write({"overlay/baked.py": "import os\nclass Value:\n    X = os.getenv('BAKED_SWITCH')\n"})
    with observations.observing() as seen:
        call("read", {"module": "baked"}, overlay=project.root / "overlay")
    assert "BAKED_SWITCH" in seen.variables


def test_a_preload_that_initialises_an_accelerator_is_not_forked(call, project, monkeypatch, tmp_path):
    starter = """
import os, torch
torch.cuda.is_initialized = lambda: True
IN = os.getpid()
"""
    (tmp_path / "starts_cuda.py").write_text(starter)
    (tmp_path / "harmless.py").write_text("import os\nIN = os.getpid()")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert call("imported_here", {"module": "starts_cuda"}, preload=["starts_cuda"])
    assert not call("imported_here", {"module": "harmless"}, preload=["harmless"])


def test_a_job_that_is_no_longer_wanted_is_ended(project):
    project.write({"jobs.py": JOBS})
    probe = warm_probe(None)
    probe.start("jobs:linger", {}, roots=[project.root], cwd=project.root)
    while not (project.root / "pid").exists():
        time.sleep(0.01)
    probe.end_jobs()
    assert not os.path.exists(f"/proc/{(project.root / 'pid').read_text()}")
