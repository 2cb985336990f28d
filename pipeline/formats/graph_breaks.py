"""`graph_breaks.json`: the graph breaks, recompiles and errors that Dynamo meets in the model."""

import re
from dataclasses import dataclass, field
from typing import ClassVar

from .codec import optional
from .document import Document
from .stack import StackFrame

_VALUES = re.compile(r"""\d+(?:\.\d+)?|'[^']*'$|"[^"]*"$""")


def without_values(guard: str) -> str:
    """Give what stays the same in a guard that fails again and again."""
    return _VALUES.sub("N", guard)


@dataclass(frozen=True, kw_only=True)
class BreakReason:
    """A type of graph break, with Dynamo's text for it."""

    id: str | None
    """In the emitted registry, else in torch's own; `None` if neither has the type."""
    type: str
    explanation: str
    hints: list[str]
    link: str | None
    """Torch's page, which exists only for the types in its own registry."""


@dataclass(frozen=True, kw_only=True)
class GraphBreak(BreakReason):
    """A graph break at one line of the user's code."""

    stores_every_key: ClassVar[bool] = True

    file: str | None
    line: int | None
    function: str | None
    source: str | None
    modes: list[str] = field(default_factory=list)
    leads_to: list[BreakReason] = field(default_factory=list)
    """The breaks that handling this one caused, such as `graph break in loop`."""
    skipped: list[StackFrame] = field(default_factory=list)
    """The functions in which Dynamo could not resume. Their rest runs uncompiled, and unseen."""
    stack: list[StackFrame] = field(default_factory=list)
    """The user's frames on the first way here, outermost first."""
    ranks: list[int] | None = optional()
    """The ranks that meet it, if the command has ranks."""


@dataclass(kw_only=True)
class Recompile:
    """A guard whose failure has a function compiled again."""

    guard: str
    file: str
    line: int
    """The user's line that the guard was made for."""
    function: str
    source: str
    compiled: StackFrame
    """Where the function that is compiled again begins."""
    count: int
    """How often, in the mode and on the rank in which that is most."""
    hits_limit: bool
    """Whether Dynamo then gave the function up, and ran it uncompiled."""
    modes: list[str]
    ranks: list[int] | None = optional()


@dataclass(frozen=True, kw_only=True)
class TraceError:
    """An error that `torch.compile` raises on the model."""

    type: str
    message: str
    file: str | None
    line: int | None
    modes: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class GraphBreaksDocument(Document):
    """The contents of `graph_breaks.json`."""

    file_name = "graph_breaks.json"

    modes: list[str]
    """The modes that were traced; none if the variant has no model."""
    complete: bool
    """False if an error or a stop may hide more breaks."""
    breaks: list[GraphBreak]
    errors: list[TraceError]
    stopped: list[str]
    """Why a trace ended before the model did."""
    recompiles: list[Recompile] | None = optional()
    """`None` if they were not looked for."""
