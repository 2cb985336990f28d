"""The settings and the result of `resolve_ops`."""

from dataclasses import dataclass, field


@dataclass(kw_only=True)
class CheckpointSettings:
    modules: list[str] = field(default_factory=list)
    """The modules to checkpoint, by path or class name, with wildcards. Default: the repeated blocks."""
    budget: str | None = None
    """Propose the save list that recomputes least within this memory: `512MB`, `2GiB` or `40%`."""
    measure: bool = True
    """Run the model to measure the save list. The policy is written either way."""
    fail_on_dead: bool = False
    """Fail, and not only warn, if the policy never sees an entry of the save list."""


@dataclass(kw_only=True)
class ResolveOpsSettings:
    checkpoint: CheckpointSettings = field(default_factory=CheckpointSettings)
    """How `variant.save_ops` is measured."""


@dataclass(kw_only=True)
class Origin:
    """Who asked for an operator."""

    kind: str
    """`config`, `file`, `module` or `patch`."""
    name: str
    """The config key, `file:line`, the calling module's path, or the patch's dotted name."""


@dataclass(kw_only=True)
class ModeCalls:
    count: int
    as_root: int
    """How many of the calls the model made itself."""


@dataclass(kw_only=True)
class OperatorUse:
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


@dataclass(kw_only=True)
class ResolveOpsResult:
    operators: list[OperatorUse] = field(default_factory=list)
    traced: bool = False
    """Whether a model ran."""
    fake: bool = False
    """Whether it ran on fake tensors, where a real run may call other operators."""
