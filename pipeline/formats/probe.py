"""The messages around every job, between the command, a warm process and the job's own process."""

from dataclasses import dataclass, field
from typing import Any, Literal

from .request import Request


@dataclass(kw_only=True)
class JobOrder:
    """Asks a warm process to run one job in a fork."""

    job: str
    request: Any
    """The JSON of the job's request."""
    roots: list[str]
    """Import roots, searched before the environment."""
    stubs: list[str]
    """Packages to stand in for, if they are absent."""
    cwd: str
    overlay: str | None
    substitutes: dict[str, str]
    """For a module's file, the file whose text is run in its place."""
    timeout: float | None
    environment: dict[str, str | None]
    """The variables that have changed since the warm process started; `None` for one that is gone."""


@dataclass(kw_only=True)
class ServerOrder:
    """What the command sends to a warm process: a job, or else modules for a warmer fork to import."""

    bytecode: str | None
    """The folder for compiled modules."""
    job: JobOrder | None = None
    preload: tuple[str, ...] = ()


@dataclass(kw_only=True)
class ServerReply:
    """How a warm process dealt with an order."""

    outcome: Literal["started", "done", "timed_out", "outdated", "conflict"]
    """`outdated`: a module that it holds has changed. `conflict`: the job needs other text for one, or it
    cannot be forked. After `started`, how the job ends is told on the job's own channel."""
    exit_status: int = 0


@dataclass(kw_only=True)
class WatchedReads:
    """What Python code imported and read, by absolute path."""

    files: dict[str, str | None] = field(default_factory=dict)
    """Each file read, with its SHA-256 where that is known."""
    kinds: dict[str, str] = field(default_factory=dict)
    """`file`, `dir` or `absent`."""
    links: dict[str, str] = field(default_factory=dict)
    """Where each symbolic link led."""
    listings: dict[str, list[str]] = field(default_factory=dict)
    searched: dict[str, list[str]] = field(default_factory=dict)
    """The module names that imports looked for in each folder."""
    variables: list[str] = field(default_factory=list)
    """Those that the user's own code read."""
    library_variables: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class JobResult:
    """What a job's process leaves: its answer or its error, and what it read either way."""

    reads: WatchedReads = field(default_factory=WatchedReads)
    answer: Any = None
    bad_input: str | None = None
    failure: str | None = None


@dataclass(kw_only=True)
class AcceleratorRequest(Request[bool]):
    """Find out whether torch can use an accelerator."""

    job = "devices.has_accelerator"
