"""`op_registry.json`: each operator, with its selection and with what Inductor does with it."""

from dataclasses import dataclass, field
from enum import Enum
from typing import ClassVar

from .document import Document
from .ops import Origin
from .stack import StackFrame


class InductorStatus(str, Enum):
    """What Inductor does with an operator, from best to worst."""

    DECOMPOSED = "decomposed"
    LOWERED = "lowered"
    FALLBACK = "fallback"
    MISSING_WITH_DECOMPOSITION = "missing_with_decomposition"
    MISSING_WITHOUT_DECOMPOSITION = "missing_without_decomposition"
    UNKNOWN = "unknown"

    @property
    def is_missing(self) -> bool:
        """Whether Inductor has neither a lowering nor a deliberate fallback."""
        return self in (
            InductorStatus.MISSING_WITH_DECOMPOSITION,
            InductorStatus.MISSING_WITHOUT_DECOMPOSITION,
        )


@dataclass(frozen=True, kw_only=True)
class NodeCount:
    """How many nodes one mode's forward or backward graphs hold."""

    mode: str
    graph: str
    """`forward` or `backward`."""
    count: int

    def __getitem__(self, key: str) -> str | int:
        """Give a field by its name, for programs that read this as a mapping."""
        value: str | int = vars(self)[key]
        return value


@dataclass(frozen=True, kw_only=True)
class NodeGroup:
    """The nodes of one operator that share a status and a reason."""

    status: InductorStatus
    reason: str
    graphs: list[NodeCount]
    """Empty for an operator that is decomposed away."""
    places: list[StackFrame]
    """The user's lines, unless it is lowered."""


@dataclass(frozen=True, kw_only=True)
class InductorVerdict:
    """What Inductor does with one operator, and what to do about it."""

    stores_every_key: ClassVar[bool] = True

    status: InductorStatus
    """The worst among its nodes."""
    reason: str
    basis: str
    """`graph` if the model's trace showed it, else `name`."""
    advice: str
    uses: list[NodeGroup] = field(default_factory=list)


@dataclass(kw_only=True)
class RegisteredFlags:
    """An operator's flags in the selective build."""

    is_root_operator: bool
    is_used_for_training: bool
    include_all_overloads: bool


@dataclass(kw_only=True)
class RegisteredOperator:
    """One operator of the registry."""

    name: str
    schema: str | None
    origins: list[Origin]
    selection: RegisteredFlags | None
    """`None` if it is not selected."""
    inductor: InductorVerdict | None
    """`None` if operators were not classified."""


@dataclass(kw_only=True)
class OpRegistryDocument(Document):
    """The contents of `op_registry.json`."""

    file_name = "op_registry.json"

    include_all_operators: bool
    missing: list[str]
    """As in `missing_ops.txt`."""
    operators: list[RegisteredOperator]
