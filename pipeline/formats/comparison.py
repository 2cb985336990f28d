"""The probe's jobs that record what a model computes, and compare two recordings."""

from dataclasses import dataclass, field
from typing import ClassVar

from .capture import Patcher
from .compile_jobs import CompileException, CompilerOptions
from .request import ModelRequest, Request

VALUE_GROUPS = ("outputs", "gradients", "inputs", "buffers", "parameters")
"""Of the last three, only what a step changes is saved."""


@dataclass(frozen=True, kw_only=True)
class MissedReference:
    """Something that still holds a target's original after late monkey patching."""

    kind: str
    """Such as `alias`, `table entry` or `subclass`."""
    place: str
    target: str
    rebound: bool
    """Whether it was pointed at the patch before the model ran."""


@dataclass(kw_only=True)
class Recording:
    """What a run of the model showed, besides the values that it saved."""

    operators: list[str] = field(default_factory=list)
    only_at_first: list[str] = field(default_factory=list)
    """The operators that a second round no longer calls. Baked source may import a patch at its first use."""
    counts: dict[str, int] = field(default_factory=dict)
    """How many values of each of `VALUE_GROUPS` were saved."""
    updates: int = 0
    """How many steps an optimizer took."""
    has_values: bool = True
    """False on fake and meta tensors."""
    not_numbers: list[str] = field(default_factory=list)
    """The names of the values that hold a NaN."""
    blank: list[str] = field(default_factory=list)
    """The results that are empty or zero, and so would hide a wrong scale."""
    opaque: list[str] = field(default_factory=list)
    """What could not be read, and so is not compared."""
    warnings: list[str] = field(default_factory=list)
    """What else of a command was not seen."""
    precision: str = "float64"
    """The coarsest floating-point dtype that an operator was given."""
    compile_errors: list[CompileException] = field(default_factory=list)
    """Of a compiled run: the first of each mode."""
    reached: list[tuple[int, bool | None]] = field(default_factory=list)
    """Each applied patch's place in the plan, and whether it ran; `None` if it has no code to watch."""
    between_calls: list[int] = field(default_factory=list)
    """The places of those that ran, in a command, only between the calls and updates of its model."""
    references: list[MissedReference] = field(default_factory=list)
    used_at_import: list[str] = field(default_factory=list)
    """The targets whose original ran, or may have been read, before the monkey patches were in place."""


@dataclass(kw_only=True)
class RecordRequest(ModelRequest[Recording]):
    """Run the model's steps, and save all that they yield or change."""

    job: ClassVar[str] = "compare.recording.record"

    path: str
    """The folder for the values."""
    follow: str | None = None
    """The folder of another recording, whose gradients the optimizer is given in place of the model's own."""
    patcher: Patcher | None = None
    """A port's own patching code, to run before the model is built."""
    undo: list[str] = field(default_factory=list)
    """The places at which the patcher's changes are taken back."""
    rebind: bool = False
    """Find the references that the monkey patches have missed, and point them at the patches."""
    rebind_only: list[str] | None = None
    """The places of those to point there. `None`: all."""
    repeat: bool = False
    """Run all once more, to tell which operators only a first call needs."""


@dataclass(kw_only=True)
class CompiledRecordRequest(RecordRequest):
    """Do the same with the model compiled by Inductor."""

    job: ClassVar[str] = "compiler.compilation.compile_model"

    options: CompilerOptions
    strict: bool
    """Whether a missing operator is an error, and not an implicit fallback."""
    eager_random: bool = False
    """Draw the random numbers that eager mode draws, and not Inductor's own."""


@dataclass(frozen=True)
class Tolerance:
    """The limits for `torch.testing.assert_close`. `None` is its default for the dtype."""

    rtol: float | None = None
    atol: float | None = None
    reordered_in: str | None = None
    """The dtype in which one side was free to reorder and fuse. The defaults then ask for half its digits."""


@dataclass(frozen=True, kw_only=True)
class ModelDifference:
    """One way in which two runs of a model disagree."""

    group: str
    """One of `VALUE_GROUPS`, `operators`, or `error` if either model did not run."""
    name: str
    how: str
    gap: float | None = None
    """The largest absolute difference. It may vary between machines, so it stays out of stage files."""
    after_update: bool = False
    """Whether an optimizer had taken a step before."""


@dataclass(kw_only=True)
class ValueComparison:
    """How the values of two recordings relate."""

    differences: list[ModelDifference] = field(default_factory=list)
    within_noise: list[ModelDifference] = field(default_factory=list)
    """Those that equal runs show as well."""
    unstable: list[ModelDifference] = field(default_factory=list)
    """Those where equal runs differ so much that nothing can be told."""
    not_compared: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class CompareRequest(Request[ValueComparison]):
    """Find the values that differ between two recordings."""

    job: ClassVar[str] = "compare.values.compare"

    actual: str
    expected: str
    tolerance: Tolerance
    groups: list[str]
    """Which of `VALUE_GROUPS` count."""
    equal_runs: list[str] = field(default_factory=list)
    """Recordings of one model, whose differences are noise."""


@dataclass(kw_only=True)
class TimingRequest(ModelRequest[dict[str, float]]):
    """Find the seconds that the fastest step takes: of each mode of a factory's model, or of the command."""

    job: ClassVar[str] = "compare.timing.time_steps"
