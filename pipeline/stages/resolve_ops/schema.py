"""The settings and the result of `resolve_ops`."""

from dataclasses import dataclass, field


@dataclass(kw_only=True)
class ResolveOpsSettings:
    pass


@dataclass(kw_only=True)
class Origin:
    """Who asked for an operator."""

    kind: str
    """`config`, `file`, `module` or `patch`."""
    name: str
    """The config key, `file:line`, the calling module's path, or the patch's dotted name."""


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


@dataclass(kw_only=True)
class ResolveOpsResult:
    operators: list[OperatorUse] = field(default_factory=list)
    traced: bool = False
    """Whether a model ran."""
