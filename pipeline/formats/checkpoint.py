"""What the probe is asked about activation checkpointing, and what it measures."""

from dataclasses import dataclass, field

from .ops import FrontierPoint, MeasuredPlan, SeenOperator


@dataclass(kw_only=True)
class CheckpointSpec:
    """The blocks to checkpoint, and the plans to measure on them."""

    modules: list[str]
    """Patterns for the blocks' paths or classes. If empty, the repeated blocks are taken."""
    policy: str
    """The text of `checkpoint_policy.py`."""
    entries: list[list[str]]
    """The operators that each entry of the save list means."""
    budget_bytes: int | None = None
    budget_share: float | None = None
    """Of the bytes that the blocks keep without checkpointing."""


@dataclass(kw_only=True)
class OperatorRelatives:
    """The operators that the policy sees in place of one that it does not see."""

    becomes: list[str] = field(default_factory=list)
    """Those that torch turns it into."""
    inside: list[str] = field(default_factory=list)
    """Those whose kernels call it."""


@dataclass(kw_only=True)
class CheckpointFigures:
    """What the training passes showed."""

    example: int
    """The index of the example that was measured."""
    step_flops: int
    budget: int | None
    """In bytes, even if it was given as a share."""
    none: MeasuredPlan
    """No checkpointing."""
    full: MeasuredPlan
    """Checkpointing with nothing saved."""
    listed: MeasuredPlan | None
    """The user's save list, if there is one and training runs under it."""
    listed_error: str | None
    """What training raised under that list."""
    proposal: MeasuredPlan | None
    """The best list for the budget, if there is a budget."""
    seen: list[SeenOperator]
    frontier: list[FrontierPoint]
    relatives: dict[str, OperatorRelatives]
    """By operator. They cost another pass, so they are found only if an entry is never seen."""


@dataclass(kw_only=True)
class CheckpointStudy:
    """The blocks that were chosen, with their figures or with the reason why there are none."""

    blocks: list[str]
    figures: CheckpointFigures | None = None
    error: str | None = None
    rank: int | None = None
