"""Hydra's real launchers, and a real one-node Slurm inside a network namespace that has only loopback."""

import os
import shutil
import subprocess
import sys
import uuid

import pytest

from tests.runner.support import MODEL, WORDS, processes_marked, wait_for

pytestmark = pytest.mark.slow

VARIANTS = {
    **MODEL,
    "conf/config.yaml": "variant: net\nstages: [resolve_ops, merge_selective]",
    "conf/variant/more.yaml": "extends: net\nops: [aten.mm.default]",
    "conf/variant/broken.yaml": "model: {factory: net.absent}",
    "conf/variant/misspelt.yaml": "modle: {}",
}

SLURM_CONF = """
    ClusterName=test
    SlurmctldHost=localhost(127.0.0.1)
    SlurmUser=root
    AuthType=auth/munge
    AuthInfo=socket={folder}/munge.socket
    StateSaveLocation={folder}
    SlurmdSpoolDir={folder}
    SlurmctldPidFile={folder}/slurmctld.pid
    SlurmdPidFile={folder}/slurmd.pid
    ProctrackType=proctrack/linuxproc
    TaskPlugin=task/none
    SelectType=select/cons_tres
    SelectTypeParameters=CR_CPU
    SlurmdParameters=config_overrides
    MailProg=/bin/true
    NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
    PartitionName=all Nodes=localhost Default=YES State=UP
"""

# The shell is process 1 of its namespace, so the daemons end with it.
WITH_SLURM = """
    set -e
    hostname localhost
    ip link set lo up
    ip address add 127.0.0.2/8 dev lo  # with 127.0.0.1 alone, getaddrinfo thinks that there is no IPv4
    head -c 128 /dev/urandom > "$FOLDER/key"
    chmod 600 "$FOLDER/key"
    munged --force --key-file "$FOLDER/key" --socket "$FOLDER/munge.socket" \
        --pid-file "$FOLDER/munge.pid" --log-file "$FOLDER/munge.log" --seed-file "$FOLDER/seed"
    slurmctld -D > "$FOLDER/slurmctld.log" 2>&1 &
    slurmd -D > "$FOLDER/slurmd.log" 2>&1 &
    for _ in $(seq 30); do timeout 2 sinfo -h 2> /dev/null | grep -q idle && break; sleep 1; done
    sinfo -h | grep -q idle || { cat "$FOLDER"/*.log; exit 99; }
    "$@"
"""


def statuses(run):
    return {job["name"]: job["status"] for job in run.json("sweep.json")["jobs"]}


@pytest.mark.parametrize("launcher", ["cores", "submitit_local"])
def test_a_launcher_runs_every_job_into_one_cache(project, launcher):
    project.write(VARIANTS)
    run = project.spawn("-m", "variant=net,broken,misspelt,more", f"hydra/launcher={launcher}", code=1)
    assert statuses(run) == {"net": "ok", "broken": "failed", "misspelt": "failed", "more": "ok"}
    assert "'net' has no 'absent'" in run.stdout
    again = project.spawn("-m", "variant=more,net", f"hydra/launcher={launcher}").json("sweep.json")
    assert {status for job in again["jobs"] for status in job["stages"].values()} == {"cached"}


@pytest.mark.parametrize("launcher", [["cores", "hydra.launcher.n_jobs=2"], ["submitit_local"]])
def test_a_killed_worker_does_not_end_the_sweep(project, launcher):
    fatal = WORDS["own_stages.py"].replace('raise RuntimeError("exploded")', "__import__('os').abort()")
    project.write({**WORDS, "own_stages.py": fatal})
    flags = "variant.flags.explode=1,0,false,null"
    run = project.spawn("-m", flags, f"hydra/launcher={launcher[0]}", *launcher[1:], code=1)
    assert (statuses(run)["words-1"], statuses(run)["words-4"]) == ("failed", "ok")
    assert "its process was killed" in run.stdout


def test_joblib_workers_end_with_a_killed_sweep(project):
    hangs = "import pathlib, time\ndef act(x):\n    pathlib.Path('started').touch()\n    time.sleep(600)\n"
    project.write({**VARIANTS, "helper.py": hangs})
    mark = uuid.uuid4().hex
    command = [sys.executable, "-m", "torchkiln", "-m", "variant=net,more", "hydra/launcher=cores"]
    process = subprocess.Popen([*command, "hydra.launcher.n_jobs=2"], env={**os.environ, "TEST_MARK": mark})
    wait_for((project.root / "started").exists)
    process.kill()
    process.wait()
    wait_for(lambda: not processes_marked(mark), 30)


def test_a_real_slurm_runs_a_sweep(project, tmp_path_factory):
    isolated = ["unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"]
    if not all(map(shutil.which, ["slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare"])):
        pytest.skip("needs Slurm, munge and iproute2")
    if subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make namespaces")
    folder = tmp_path_factory.mktemp("slurm")
    project.write({**VARIANTS, folder / "slurm.conf": SLURM_CONF.format(folder=folder)})
    command = [sys.executable, "-m", "torchkiln", "-m", "variant=net,more", "hydra/launcher=slurm"]
    subprocess.run(
        [*isolated, "bash", "-c", WITH_SLURM, "bash", *command],
        env={**os.environ, "FOLDER": str(folder), "SLURM_CONF": str(folder / "slurm.conf")},
        check=True,
        timeout=600,
    )
    sweep = project.root / "outputs/latest"
    assert "aten::mm" in (sweep / "merge_selective/selected_operators.yaml").read_text()
    assert "#SBATCH --array=0-1" in next(sweep.glob(".submitit/**/*_submission.sh")).read_text()
    assert set(project.spawn("variant=more").statuses.values()) == {"cached"}
