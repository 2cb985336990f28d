import subprocess
import sys

import pytest

SCRIPT = """
import importlib, os, sys, torch
from torchkiln.probe.compiler import compilation, inductor, survey

assert "torch._dynamo" not in sys.modules
threads = len(os.listdir("/proc/self/task"))
with torch.autograd.profiler_legacy.profile() as profile:
    for name in (*survey.PRELOAD, *inductor.PRELOAD, *compilation.PRELOAD):
        importlib.import_module(name)
    torch.empty(0)
assert [event.name for event in profile.function_events] == ["aten::empty"], profile.function_events
assert len(os.listdir("/proc/self/task")) == threads
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_preloads_run_no_operator_and_start_no_thread_before_a_fork():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
