"""Self-contained HTML reports for runs and sweeps."""

from pathlib import Path
from typing import Any


def write_run_report(folder: Path, record: dict[str, Any]) -> None:
    pass


def write_sweep_report(folder: Path, record: dict[str, Any]) -> None:
    pass
