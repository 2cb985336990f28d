"""What users stored opens in every later release. The fixture is never regenerated.

The lock and the journal beside it are opened by the tests of drift and of `apply`.
"""

import json
import shutil
from pathlib import Path

import pytest

from torchkiln.report import write_run_report, write_sweep_report


@pytest.fixture
def saved(project):
    shutil.copytree(Path(__file__).parent / "fixtures/format1/project", project.root, dirs_exist_ok=True)
    return project


def test_a_format_1_sweep_is_explained_compared_and_reported(saved):
    assert "fixes.branching" in saved.run("why", "aten::cos", "sweep").stdout
    changes = json.loads(saved.run("diff", "sweep/net-1", "sweep/net-2", "--json").stdout)
    assert list(changes["operators"]["added"]) == ["aten::sin"]
    assert changes["config"]["changed"] == {"variant.flags.fast": {"a": True, "b": False}}
    assert len(changes["graph_breaks"]["removed"]) == 1
    write_run_report(saved.root / "sweep/net-1")
    write_sweep_report(saved.root / "sweep")
    assert "GB0170" in (saved.root / "sweep/net-1/report.html").read_text(encoding="utf-8")
    assert "net-2" in (saved.root / "sweep/report.html").read_text(encoding="utf-8")


def test_a_format_1_run_is_applied(saved):
    saved.run("apply", "sweep/net-1")
    assert "torch.cos" in (saved.root / "net.py").read_text()


@pytest.mark.slow
def test_a_format_1_sweep_is_built_again(saved):
    # Another torch, or a corrected result, may change the bytes. The saved configuration must still build.
    again = saved.run("reproduce", "sweep", code=None)
    assert [job["status"] for job in again.json("sweep.json")["jobs"]] == ["ok", "ok"]


@pytest.mark.parametrize(
    "command", [["reproduce"], ["apply"], ["why", "cos"], ["diff", "sweep/net-2"]], ids=lambda each: each[0]
)
def test_a_newer_format_is_refused(saved, command):
    record = saved.root / "sweep/net-1/run.json"
    record.write_text(json.dumps({"format": 2, "all": "new"}))
    assert "Upgrade torchkiln" in saved.run(*command, "sweep/net-1", code=2).stderr
