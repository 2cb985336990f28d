"""What saved runs say: HTML reports, the differences between two runs, and who needs an operator.

Every run imports this package, so each function loads its own modules when it is called.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..formats.run import RunRecord, SweepRecord
    from .comparison import Comparison
    from .explanation import Explanation

__all__ = ["compare_runs", "explain_operator", "write_run_report", "write_sweep_report"]


def write_run_report(folder: Path, record: RunRecord | dict[str, Any] | None = None) -> None:
    """Write `report.html` into a run's folder. `record` stands in for a `run.json` not yet written."""
    from .folders import read_run
    from .run_page import write_run_page

    write_run_page(read_run(folder, record, for_report=True))


def write_sweep_report(folder: Path, record: SweepRecord | dict[str, Any] | None = None) -> None:
    """Write `report.html` into a sweep's folder. `record` stands in for `sweep.json`."""
    from .folders import read_sweep
    from .sweep_page import write_sweep_page

    write_sweep_page(read_sweep(folder, record))


def compare_runs(a: Path, b: Path) -> Comparison:
    """Find what changed from the run in folder `a` to that in `b`."""
    from .comparison import compare
    from .folders import read_run

    return compare(read_run(a), read_run(b))


def explain_operator(name: str, folder: Path) -> Explanation:
    """Find who needs an operator, given in any spelling, in the run or the sweep in `folder`."""
    from .explanation import explain

    return explain(name, folder)
