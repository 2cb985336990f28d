"""`ops.json`: the operators that a variant declares or calls, and its checkpointing figures."""

from dataclasses import dataclass, field
from typing import ClassVar

from .codec import optional, stored_as
from .document import Document
from .pte import ExportedProgram


@dataclass(kw_only=True)
class Origin:
    """Who asked for an operator."""

    kind: str
    """`config`, `file`, `module` or `patch`; in `op_registry.json` also `selection` or `graph`."""
    name: str
    """The config key, `file:line`, the calling module's path, or the patch's dotted name."""


@dataclass(kw_only=True)
class ModeCalls:
    """How often the model calls an operator in one mode."""

    count: int
    as_root: int
    """How many of the calls the model made itself."""


@dataclass(kw_only=True)
class OperatorUse:
    """An operator that the variant declares or its model calls."""

    stores_every_key: ClassVar[bool] = True

    name: str
    """As a selection spells it: `aten::add.Tensor`, and `aten::mm` for a default overload."""
    root: bool
    """Declared, or called by the model itself and not only from inside another operator."""
    modes: list[str] = field(default_factory=list)
    """The modes in which the model calls it; none if it is only declared."""
    origins: list[Origin] = field(default_factory=list)
    dtypes: list[str] = field(default_factory=list)
    count: int = 0
    schema: str = ""
    kind: str = "dispatcher"
    """Or `higher_order` or `torchscript`, which have no kernels."""
    calls: dict[str, ModeCalls] = field(default_factory=dict)
    """By mode."""
    inside: list[str] = field(default_factory=list)
    """The root operators whose kernels call it."""
    ranks: list[int] | None = optional()
    """The ranks that call it, if the command has ranks."""


@dataclass(kw_only=True)
class ModeTotals:
    """How many operators the model calls in one mode."""

    operators: int
    root: int


@dataclass(kw_only=True)
class TracedModel:
    """The model that was run."""

    factory: str | None
    class_name: str = stored_as("class")
    parameters: int
    devices: list[str]
    examples: int
    fake: bool
    caveat: str | None
    """Why a real run may call other operators."""
    modes: dict[str, ModeTotals]
    steps: int | None = optional()
    """How many steps were traced. A command's `examples` are its calls of outermost modules."""
    ranks: list[int] | None = optional()


@dataclass(kw_only=True)
class AbsentOperator:
    """An optional name that means no operator here."""

    name: str
    origin: str


@dataclass(kw_only=True)
class SavedOperator:
    """An operator of `variant.save_ops`."""

    name: str
    origins: list[Origin]


BlockChoices = dict[str, dict[str, list[int] | None]]
"""The blocks to checkpoint, with the calls to save: for each operator their numbers, or `None` for all."""


@dataclass(kw_only=True)
class PeakSplit:
    """What fills memory at the peak of a step, in bytes."""

    parameters: int
    gradients: int
    optimizer: int
    activations: int
    """The inputs, and what the forward pass leaves to the backward pass."""
    temporaries: int


@dataclass(kw_only=True)
class PeakPoint:
    """The predicted cost of the best plan for some peak."""

    peak_bytes: int
    flops_recomputed: int


@dataclass(kw_only=True)
class CheckpointPlan:
    """One way to checkpoint the blocks, with either its figures or its error."""

    operators: list[str] = field(default_factory=list)
    """Those that it saves."""
    bytes_kept: int | None = optional()
    flops_recomputed: int | None = optional()
    gradients_equal: bool | None = optional()
    """Whether the gradients are those without checkpointing; `None` if the tensors have no values."""
    peak_bytes: int | None = optional()
    peak_split: PeakSplit | None = optional()
    peak_at: str | None = optional()
    memory: list[int] | None = optional()
    """The most that is held in each hundredth of the step."""
    without_formula: list[str] | None = optional()
    """The operators that it recomputes, and that `flops_recomputed` does not count."""
    updated_twice: list[str] | None = optional()
    """The buffers and attributes that a recomputation changes again."""
    blocks: BlockChoices | None = optional()
    """Of a proposal."""
    fits: bool | None = optional()
    """Of a proposal: whether it stays within the budget."""
    error: str | None = optional()


@dataclass(kw_only=True)
class MeasuredPlan(CheckpointPlan):
    """A plan under which training ran. It stores `gradients_equal` even as null."""

    bytes_kept: int
    flops_recomputed: int
    gradients_equal: bool | None
    peak_bytes: int


@dataclass(kw_only=True)
class FrontierPoint:
    """The predicted cost of a list of operators that no other list beats in both bytes and FLOPs."""

    operators: list[str]
    bytes_kept: int
    flops_recomputed: int


@dataclass(kw_only=True)
class SeenOperator:
    """An operator that the policy sees, with what saving it alone would keep and spare."""

    name: str
    calls: int
    bytes: int
    flops: int
    overwritten: bool
    """Its output is later changed in place, so it cannot be saved."""


@dataclass(kw_only=True)
class UnseenEntry:
    """An entry of `variant.save_ops` that the policy never sees."""

    entry: str
    origin: str
    reason: str
    instead: list[str]
    """What the policy sees in its place, the costliest first."""


@dataclass(kw_only=True)
class CheckpointSection:
    """The operators to save, and then either a `reason` or all the figures, as `measured` says."""

    save_ops: list[SavedOperator]
    measured: bool
    reason: str | None = optional()
    blocks: list[str] | None = optional()
    example: int | None = optional()
    """The index of the example that was measured."""
    rank: int | None = optional()
    """Of a command's ranks, the one that keeps the most, whose figures these are."""
    step_flops: int | None = optional()
    budget: int | None = optional()
    peak: int | None = optional()
    """The budget for the peak."""
    plans: dict[str, CheckpointPlan] | None = optional()
    """`none` and `full`; `own`, `list` and `proposal` if the model, `save_ops` or a budget gives one."""
    peak_frontier: list[PeakPoint] | None = optional()
    frontier: list[FrontierPoint] | None = optional()
    seen: list[SeenOperator] | None = optional()
    dead: list[UnseenEntry] | None = optional()


@dataclass(kw_only=True)
class MeasuredSection(CheckpointSection):
    """A section with its figures. It stores `budget` even as null."""

    budget: int | None


@dataclass(kw_only=True)
class OpsDocument(Document):
    """The contents of `ops.json`."""

    file_name = "ops.json"

    model: TracedModel | None = None
    operators: list[OperatorUse]
    absent: list[AbsentOperator]
    checkpoint: CheckpointSection
    export: ExportedProgram | None = optional()
