"""The messages between a job that starts the user's command and the processes of that command."""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

from .model import ModelSpec
from .probe import JobOrder

T = TypeVar("T")


@dataclass(kw_only=True)
class CommandOrder:
    """What every Python below the command is told."""

    job: JobOrder
    model: ModelSpec
    observer: bytes
    """Pickled apart, since loading it imports torch."""
    bytecode: str | None


@dataclass(kw_only=True)
class ProcessState:
    """How far one process of the command has come since it imported torch."""

    pid: int
    rank: int | None = None
    ranks_here: int = 1
    """How many ranks it expects on this machine."""
    calls: int = 0
    """Of outermost modules."""
    steps: int = 0
    has_optimizer: bool = False
    calls_on_other_threads: bool = False
    """Such calls are not watched."""
    uncalled: list[str] = field(default_factory=list)
    """Once it has answered: the modules that had yet to be called, with a stop in the middle of a pass."""
    is_stopped: bool = False
    """Whether it was stopped, and did not end by itself."""


@dataclass(kw_only=True)
class RankAnswer(Generic[T]):
    """What an observer found in one process that ran the model."""

    rank: int | None
    """`None` if the command has no ranks."""
    answer: T
    warnings: list[str] = field(default_factory=list)
    """What the observer could not see."""
