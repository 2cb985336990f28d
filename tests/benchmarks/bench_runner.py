"""What the runner costs, against an empty Hydra app."""

import json
import sys

from .measure import TORCHKILN, Figure, process_cost

EMPTY_APP = """
import hydra

@hydra.main(version_base="1.3")
def main(config):
    pass

main()
"""
JOBS = 100
ANOTHER_SHELL = {"TERM": "other", "SHLVL": "9", "SLURM_JOB_ID": "1", "ANYTHING_ELSE": "1"}


def figures(scratch):
    (scratch / "empty.py").write_text(EMPTY_APP)
    empty = [sys.executable, "empty.py"]
    cold = process_cost(TORCHKILN, cwd=scratch)
    stages = json.loads((scratch / "outputs/latest/run.json").read_text())["stages"]
    yield Figure("cold default build, CPU", cold.cpu, "s")
    for name, stage in stages.items():
        yield Figure(f"  {name}, wall clock", stage["seconds"], "s")

    process_cost(TORCHKILN, cwd=scratch, env=ANOTHER_SHELL)
    stages = json.loads((scratch / "outputs/latest/run.json").read_text())["stages"]
    assert {stage["status"] for stage in stages.values()} == {"cached"}
    ours = process_cost(TORCHKILN, cwd=scratch, env=ANOTHER_SHELL, repeat=7).cpu
    theirs = process_cost(empty, cwd=scratch, repeat=7).cpu
    detail = f"{ours:.2f} s / {theirs:.2f} s"
    yield Figure("build with nothing to do / empty Hydra app", ours / theirs, at_most=2, detail=detail)

    for number in range(JOBS):
        path = scratch / f"conf/variant/copy{number}.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("extends: [default]\n")
    ours = each_further_job([*TORCHKILN, "-m"], "variant", scratch)
    theirs = each_further_job([*empty, "-m"], "+variant", scratch)
    detail = f"{ours * 1000:.0f} ms / {theirs * 1000:.0f} ms"
    yield Figure("each further cached variant / empty Hydra job", ours / theirs, at_most=1.5, detail=detail)


def each_further_job(command, key, scratch):
    names = [f"copy{number}" for number in range(JOBS)]
    one = process_cost([*command, f"{key}={names[0]}"], cwd=scratch, repeat=3).cpu
    many = process_cost([*command, f"{key}={','.join(names)}"], cwd=scratch).cpu
    return (many - one) / (JOBS - 1)
