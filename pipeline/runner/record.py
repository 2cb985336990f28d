"""The contents of `run.json` and `sweep.json`."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Literal

from ..files import write_json

FORMAT = 1


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds")


@dataclass(kw_only=True)
class StageRecord:
    status: Literal["built", "cached", "failed", "skipped"]
    reason: str
    """Why it ran, or did not; for a failed stage, the first line of its error."""
    summary: str = ""
    seconds: float = 0.0
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    measurements: dict[str, Any] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)
    installed_files: str | None = None
    """One digest over the files of installed packages that it read."""


@dataclass(kw_only=True)
class InputRecord:
    sha256: str | None
    copy: str | None = None
    commit: str | None = None


@dataclass(kw_only=True)
class SearchRecord:
    folder: str
    pattern: str
    matches: list[str]


@dataclass(kw_only=True)
class RunRecord:
    format: int = FORMAT
    status: Literal["ok", "failed", "running"] = "running"
    id: str
    variant: str
    started: str = field(default_factory=now)
    seconds: float = 0.0
    exit_code: int = 0
    error: str | None = None
    """Why the run failed outside any stage."""
    root: str = ""
    commit: str | None = None
    versions: dict[str, str] = field(default_factory=dict)
    stages: dict[str, StageRecord] = field(default_factory=dict)
    inputs: dict[str, InputRecord] = field(default_factory=dict)
    searches: list[SearchRecord] = field(default_factory=list)
    python_path: list[str] = field(default_factory=list)
    """The entries of `PYTHONPATH`, as they were spelt."""
    variables: dict[str, str] = field(default_factory=dict)
    """A digest of each environment variable that the project's code names, unless it looks like a secret."""
    secrets: dict[str, str] = field(default_factory=dict)
    """Each config key whose value was left out, with the environment variable that supplies it on replay."""

    @property
    def cause(self) -> str | None:
        """Why it failed, in one line."""
        failed = [
            f"{name}: {stage.reason}" for name, stage in self.stages.items() if stage.status == "failed"
        ]
        return failed[0] if failed else self.error and self.error.splitlines()[0]

    def fail(self, error: str, exit_code: int) -> None:
        self.status, self.error, self.exit_code = "failed", error, exit_code


@dataclass(kw_only=True)
class JobRecord:
    name: str
    """Its folder, below the sweep's."""
    variant: str
    overrides: list[str] = field(default_factory=list)
    status: Literal["ok", "failed", "skipped", "pending"] = "pending"
    cause: str | None = None
    seconds: float = 0.0
    stages: dict[str, str] = field(default_factory=dict)

    def take(self, run: RunRecord) -> None:
        """Note how its run ended."""
        self.status, self.seconds = "ok" if run.status == "ok" else "failed", run.seconds
        unexplained = {"running": "its process was killed", "failed": "its record could not be written"}
        self.cause = run.cause or unexplained.get(run.status)
        self.stages = {name: stage.status for name, stage in run.stages.items()}


@dataclass(kw_only=True)
class SweepRecord:
    format: int = FORMAT
    status: Literal["ok", "failed", "running"] = "running"
    id: str
    started: str = field(default_factory=now)
    seconds: float = 0.0
    jobs: list[JobRecord] = field(default_factory=list)
    union: dict[str, Any] | None = None
    """What each job adds to the one selection for all."""
    outputs: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def save_failure(path: Path, record: RunRecord | SweepRecord) -> None:
    """On a disk with no room for the new record, the old one is made to say `failed`, in the same bytes."""
    try:
        write_json(path, record)
    except OSError:
        with contextlib.suppress(OSError, ValueError), open(path, "r+b") as stream:
            stream.seek(stream.read().index(b'"status": "running"'))
            stream.write(b'"status":  "failed"')
