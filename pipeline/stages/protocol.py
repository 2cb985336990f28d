"""What a stage is, and what the runner gives it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from ..files import Project
from ..formats.request import Answer, Request
from ..formats.run import ReportSection
from ..formats.selection import SelectionUnion
from ..probe.interpreter import Interpreter
from ..probe.pending import Pending
from .variant import Variant

Settings = TypeVar("Settings")
Result = TypeVar("Result")


@dataclass(kw_only=True)
class NoSettings:
    """The settings of a stage that takes none."""


@dataclass(kw_only=True)
class Outcome(Generic[Result]):
    """What a stage returns."""

    summary: str
    """One line of findings."""
    result: Result | None = None
    """Handed to later stages: a dataclass of JSON types, with no absolute paths."""
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """Checks that failed. The stage's files are kept, and the run fails. A raised error keeps no file."""
    measurements: dict[str, Any] = field(default_factory=dict)
    """Figures that may vary between runs, such as float differences. They go to `run.json` alone."""
    section: ReportSection | None = None
    """A section of its own in `report.html`."""
    facts: dict[str, Any] | None = None
    """JSON values by name, which `torchkiln diff` compares between two runs."""


class StageContext(Protocol):
    """A stage's view of the run. Reading a key or a result that the stage did not declare is an error."""

    @property
    def variant(self) -> Variant:
        """The variant's keys, as far as the stage's `reads` names them."""

    @property
    def project(self) -> Project:
        """The project's root and import roots, which give configured paths their meaning."""

    @property
    def python(self) -> Interpreter:
        """The interpreter that holds the model."""

    @property
    def stages(self) -> tuple[str, ...]:
        """This stage and those in its `reads_order_of`, as far as they run, in the run's order."""

    @property
    def out(self) -> Path:
        """The stage's empty folder. It enters the run only when the stage returns."""

    @property
    def scratch(self) -> Path:
        """A folder that is deleted after the stage."""

    def setting(self, key: str) -> Any:
        """Look up another part of the configuration, by dotted key."""

    def result(self, kind: type[Result]) -> Result | None:
        """Return the result of this type from an earlier stage, or `None` if no such stage ran."""

    def folder(self, stage: str) -> Path | None:
        """Return the folder of an earlier stage, or `None` if it did not run."""

    def import_roots(self) -> list[Path]:
        """List where the model's imports are searched, in order, the environment included."""

    def ask(self, request: Request[Answer], *, overlay: Path | None = None) -> Answer:
        """Run one of the probe's own jobs in a new process, and return its answer."""

    def begin(self, request: Request[Answer], *, overlay: Path | None = None) -> Pending[Answer]:
        """Start such a job, and go on. Up to `probe.jobs` that were begun so run at once."""

    def probe(self, job: str, request: Mapping[str, Any], *, overlay: Path | None = None) -> Any:
        """Call a project's `module:function` in a new process, and return its JSON answer."""

    def memo(self, name: str, key: Any, compute: Callable[[], Any], *, always: bool = False) -> Any:
        """Share a JSON value between variants and runs, until `key` or anything `compute` read changes.

        With `always` it is kept even under `cache=false`: for facts about the installation.
        """

    def progress(self, text: str) -> None:
        """Say what the stage is doing now."""


class Stage(ABC, Generic[Settings, Result]):
    """One step of a build. Files read through `torchkiln.files` or by the probe are tracked for the cache."""

    settings_type: ClassVar[type] = NoSettings
    """The dataclass that the other keys beside `_target_` fill."""
    result_type: ClassVar[type | None] = None
    reads: ClassVar[tuple[str, ...]] = ()
    """Dotted config keys beyond its own settings, such as `variant.model`."""
    uses: ClassVar[tuple[str, ...]] = ()
    """Stages whose results and files it reads, if they ran before it."""
    may_precede: ClassVar[tuple[str, ...]] = ()
    """Those of `uses` that may as well run after it. For any other, that order gets a warning."""
    reads_order_of: ClassVar[tuple[str, ...]] = ()
    """Stages of which it needs to know only whether they run before or after it."""
    writes: ClassVar[tuple[str, ...]] = ()
    """Patterns for the files that it may leave in its folder. `*` also matches `/`."""

    @abstractmethod
    def run(self, settings: Settings, context: StageContext) -> Outcome[Result]:
        """Do the stage's work, writing its files into `context.out`."""


class UnitingStage(Stage[Settings, Result]):
    """A stage that also makes one selection for all the jobs of a sweep."""

    @abstractmethod
    def unite(self, folders: Mapping[str, Path], out: Path) -> SelectionUnion:
        """Write the union of this stage's folders, given by job, into `out`."""


class SummarisingStage(Stage[Settings, Result]):
    """A stage that also sums up the jobs of a sweep, whether or not they all succeeded."""

    @abstractmethod
    def summarise(self, folders: Mapping[str, Path], out: Path) -> list[str]:
        """Write files into `out`, and give lines for the console. A job's folder may be absent."""
