"""What the probe is asked about activation checkpointing, and what it measures."""

from dataclasses import dataclass, field

from .ops import FrontierPoint, MeasuredPlan, PeakPoint, SeenOperator
from .request import ModelRequest


@dataclass(frozen=True)
class Budget:
    """An amount of memory: either a number of bytes or a share."""

    bytes: int | None = None
    share: float | None = None
    """Of what is needed without checkpointing."""

    def in_bytes(self, whole: int) -> int:
        """Give the amount, if `whole` is needed without checkpointing."""
        if self.share is None:
            return self.bytes or 0
        return int(self.share * whole)


@dataclass(kw_only=True)
class CheckpointSpec:
    """The blocks to checkpoint, and the plans to measure on them."""

    modules: list[str]
    """Patterns for the blocks' paths or classes. If empty, the repeated blocks are taken."""
    policy: str
    """The text of `checkpoint_policy.py`."""
    entries: list[list[str]]
    """The operators that each entry of the save list means."""
    budget: Budget | None = None
    """For what the blocks keep."""
    peak: Budget | None = None
    """For the peak of a step."""


@dataclass(kw_only=True)
class OperatorRelatives:
    """The operators that the policy sees in place of one that it does not see."""

    becomes: list[str] = field(default_factory=list)
    """Those that torch turns it into."""
    inside: list[str] = field(default_factory=list)
    """Those whose kernels call it."""


@dataclass(kw_only=True)
class PlanFault:
    """What goes wrong under a plan: either an error or other gradients."""

    error: str | None = None
    gradients: list[str] = field(default_factory=list)
    on_first_step: bool = False
    """It shows on the first step of a new model only."""


@dataclass(kw_only=True)
class PlanTrial:
    """A plan's figures if training runs under it, and its fault if it has one."""

    plan: MeasuredPlan | None = None
    fault: PlanFault | None = None


@dataclass(kw_only=True)
class CheckpointFigures:
    """What the training passes showed."""

    example: int
    """The index of the example that was measured."""
    step_flops: int
    budget: int | None = None
    """In bytes, even if it was given as a share. So is `peak`."""
    peak: int | None = None
    none: MeasuredPlan
    """No checkpointing."""
    full: MeasuredPlan
    """Checkpointing with nothing saved."""
    own: MeasuredPlan | None = None
    """The model as it is, if it checkpoints by itself."""
    own_places: list[str] = field(default_factory=list)
    listed: PlanTrial | None = None
    """The user's save list."""
    proposal: PlanTrial | None = None
    proposed_policy: str | None = None
    """The text of `proposed_policy.py`."""
    seen: list[SeenOperator]
    frontier: list[FrontierPoint]
    peak_frontier: list[PeakPoint] | None = None
    relatives: dict[str, OperatorRelatives] = field(default_factory=dict)
    """By operator. They cost another pass, so they are found only if an entry is never seen."""
    unsteady: dict[str, str]
    """The blocks that do not always call the same operators, each with how they differ."""
    caches: list[str] = field(default_factory=list)
    """The arguments in which blocks get a key-value cache."""
    changed_arguments: list[str] = field(default_factory=list)
    """Those that the model changes after a block got them."""
    uncounted: list[str] = field(default_factory=list)
    """The recomputed operators that have no FLOP formula, and may be costly."""
    is_noisy: bool = False
    """Two equal runs were seen to give other gradients."""


@dataclass(kw_only=True)
class CheckpointStudy:
    """The blocks that were chosen, with their figures or with the reason why there are none."""

    blocks: list[str]
    figures: CheckpointFigures | None = None
    error: str | None = None
    list_fails: bool = False
    """Whether training raises that error under the save list, and runs without."""
    changed_arguments: list[str] = field(default_factory=list)
    """With an error: those that the model changes after a block got them."""
    rank: int | None = None


@dataclass(kw_only=True)
class CheckpointRequest(ModelRequest[CheckpointStudy]):
    """Measure training steps of a new model under each plan."""

    job = "checkpoint.jobs.measure_checkpointing"

    spec: CheckpointSpec
