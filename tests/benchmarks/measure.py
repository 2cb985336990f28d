"""How benchmarks measure and report. Each `bench_*.py` yields `Figure`s from `figures(scratch)`."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

TORCHKILN = [sys.executable, "-m", "torchkiln"]


@dataclass
class Figure:
    name: str
    value: float
    unit: str = "x"
    at_most: float | None = None
    at_least: float | None = None
    detail: str = ""


@dataclass
class Cost:
    cpu: float
    """User and system seconds, of the process and the children that it waited for."""
    megabytes: float
    """Peak resident size of the largest of them."""
    wall: float


def process_cost(command, *, cwd=None, env=None, repeat=1, code=0):
    """The cheapest of `repeat` runs of a whole process."""
    costs = []
    for _ in range(repeat):
        with tempfile.TemporaryFile() as log:
            start = time.perf_counter()
            process = subprocess.Popen(
                command, cwd=cwd, env={**os.environ, **(env or {})}, stdout=log, stderr=log
            )
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode != code:
                log.seek(0)
                raise RuntimeError(f"{command} exited with {process.returncode}:\n{log.read().decode()}")
        costs.append(
            Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, time.perf_counter() - start)
        )
    return min(costs, key=lambda cost: cost.cpu)
