"""The records of a run and of a sweep: `run.json` and `sweep.json`."""

from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any, Literal

from .codec import optional
from .document import Document
from .selection import SelectionUnion

RunStatus = Literal["ok", "failed", "running"]


def _now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds")


@dataclass(kw_only=True)
class ReportSection:
    """A stage's own part of `report.html`. All of it is shown as plain text."""

    title: str
    text: str = ""
    """Paragraphs, parted by empty lines. Words between backticks are shown as code."""
    columns: list[str] = field(default_factory=list)
    rows: list[list[Any]] = field(default_factory=list)
    """A table below the text, with one value in a row for each column."""


@dataclass(kw_only=True)
class StageRecord:
    """What became of one stage in one run."""

    status: Literal["built", "cached", "failed", "skipped"]
    reason: str
    """Why it ran, or did not; for a failed stage, the first line of its error."""
    summary: str = ""
    seconds: float = 0.0
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    measurements: dict[str, Any] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file in its folder."""
    installed_files: str | None = None
    """One digest over the files of installed packages that it read."""
    section: ReportSection | None = optional()
    facts: dict[str, Any] | None = optional()
    """The values that `diff` compares, by name."""

    @property
    def succeeded(self) -> bool:
        return self.status in ("built", "cached")


@dataclass(kw_only=True)
class InputRecord:
    """A file that a run read."""

    sha256: str | None
    copy: str | None = None
    """Where in the run's folder it is kept."""
    commit: str | None = None


@dataclass(kw_only=True)
class SearchRecord:
    """A glob that a run expanded."""

    folder: str
    pattern: str
    matches: list[str]


@dataclass(kw_only=True)
class RunRecord(Document):
    """What one run did, and what it read."""

    file_name = "run.json"

    status: RunStatus = "running"
    id: str
    variant: str
    started: str = field(default_factory=_now)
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
    """A digest of each environment variable that was read, unless it looks like a secret."""
    secrets: dict[str, str] = field(default_factory=dict)
    """Each config key whose value was left out, with the environment variable that supplies it on replay."""
    code_digest: str | None = optional()
    """Of torchkiln's own code, which may differ between two copies of one version."""
    scheduler_job: str | None = optional()
    """The Slurm job that made the run, and that may go on with it if it is requeued."""

    @property
    def cause(self) -> str | None:
        """Say in one line why the run failed."""
        for name, stage in self.stages.items():
            if stage.status == "failed":
                return f"{name}: {stage.reason}"
        if self.error:
            return self.error.splitlines()[0]
        return None

    def fail(self, error: str, exit_code: int) -> None:
        """Mark the run as failed outside any stage."""
        self.status = "failed"
        self.error = error
        self.exit_code = exit_code


@dataclass(kw_only=True)
class JobRecord:
    """One job of a sweep."""

    name: str
    """Its folder, below the sweep's."""
    variant: str
    overrides: list[str] = field(default_factory=list)
    status: Literal["ok", "failed", "skipped", "pending"] = "pending"
    cause: str | None = None
    seconds: float = 0.0
    stages: dict[str, str] = field(default_factory=dict)
    """The status of each."""

    def take(self, run: RunRecord) -> None:
        """Note how its run ended."""
        self.seconds = run.seconds
        self.stages = {name: stage.status for name, stage in run.stages.items()}
        if run.status == "ok":
            self.status = "ok"
        elif run.status == "running":
            self.status = "failed"
            self.cause = run.cause or "its process was killed"
        else:
            self.status = "failed"
            self.cause = run.cause or "its record could not be written"


@dataclass(kw_only=True)
class SweepSummary:
    """What one stage makes of all the jobs."""

    lines: list[str]
    outputs: dict[str, str]
    """The SHA-256 of each file, in the sweep's folder of the stage's name."""


@dataclass(kw_only=True)
class SweepRecord(Document):
    """What the jobs of one sweep did."""

    file_name = "sweep.json"

    status: RunStatus = "running"
    id: str
    started: str = field(default_factory=_now)
    seconds: float = 0.0
    jobs: list[JobRecord] = field(default_factory=list)
    union: SelectionUnion | None = None
    """What each job adds to the one selection for all."""
    outputs: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file of that selection."""
    notes: list[str] = field(default_factory=list)
    union_folder: str = "merge_selective"
    """Where those files are: the name of the stage that wrote them."""
    summaries: dict[str, SweepSummary] | None = optional()
    """By stage."""
