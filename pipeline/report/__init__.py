"""What saved runs say: HTML reports, the differences between two runs, and who needs an operator.

Every run imports this package, so each function loads its own modules when it is called.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .comparison import Comparison
    from .explanation import Explanation

__all__ = ["compare_runs", "explain_operator", "write_run_report", "write_sweep_report"]


def write_run_report(folder: Path, record: Any = None) -> None:
    """Write `report.html` into a run's folder. `record` stands in for a `run.json` not yet written."""
    from ..formats.codec import dump
    from .folders import read_run
    from .pages.run import write_page

    write_page(read_run(folder, dump(record), for_report=True))


def write_sweep_report(folder: Path, record: Any = None) -> None:
    """Write `report.html` into a sweep's folder. `record` stands in for `sweep.json`."""
    from ..formats.codec import dump
    from .folders import read_sweep
    from .pages.sweep import write_page

    write_page(read_sweep(folder, dump(record)))


def compare_runs(a: Path, b: Path) -> Comparison:
    """What changed from the run in folder `a` to that in `b`."""
    from .comparison import compare
    from .folders import read_run

    return compare(read_run(a), read_run(b))


def explain_operator(name: str, folder: Path) -> Explanation:
    """Who needs an operator, given in any spelling, in the run or the sweep in `folder`."""
    from .explanation import explain

    return explain(name, folder)
