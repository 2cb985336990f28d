"""How benchmarks measure and report. Each `bench_*.py` yields `Figure`s from `figures(scratch)`."""

import os
import subprocess
import sys
from dataclasses import dataclass

TORCHKILN = [sys.executable, "-m", "torchkiln"]

# A process's peak size starts at its parent's size, so the command gets a small parent.
_METER = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, time.perf_counter() - started)
sys.exit(status)
"""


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
        done = subprocess.run(
            [sys.executable, "-S", "-c", _METER, *map(str, command)],
            cwd=cwd,
            env={**os.environ, **(env or {})},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode != code:
            raise RuntimeError(f"{command} exited with {done.returncode}:\n{done.stderr}")
        costs.append(Cost(*map(float, done.stdout.split())))
    return min(costs, key=lambda cost: cost.cpu)
