"""The settings and the result of `resolve_ops`."""

from dataclasses import dataclass, field

from ...formats.ops import ModeCalls as ModeCalls
from ...formats.ops import OperatorUse as OperatorUse
from ...formats.ops import Origin as Origin
from ...formats.pte import ExportSettings


@dataclass(kw_only=True)
class CheckpointSettings:
    """The keys under `resolve_ops.checkpoint`."""

    modules: list[str] = field(default_factory=list)
    """The modules to checkpoint, by path or class name, with wildcards. Default: the repeated blocks."""
    budget: str | None = None
    """Propose the save list that recomputes least within this memory: `512MB`, `2GiB` or `40%`."""
    peak: str | None = None
    """Propose the plan that recomputes least within this peak of a training step: `24GB` or `60%`."""
    measure: bool = True
    """Run the model to measure the save list. The policy is written either way."""
    fail_on_dead: bool = False
    """Fail, and not only warn, if the policy never sees an entry of the save list."""


@dataclass(kw_only=True)
class ResolveOpsSettings:
    """The keys under `resolve_ops`."""

    checkpoint: CheckpointSettings = field(default_factory=CheckpointSettings)
    """How `variant.save_ops` is measured."""
    export: ExportSettings = field(default_factory=ExportSettings)
    """How an exported program is checked."""


@dataclass(kw_only=True)
class ResolveOpsResult:
    """What `resolve_ops` hands to later stages."""

    operators: list[OperatorUse] = field(default_factory=list)
    traced: bool = False
    """Whether a model ran."""
    fake: bool = False
    """Whether it ran on fake tensors, where a real run may call other operators."""
