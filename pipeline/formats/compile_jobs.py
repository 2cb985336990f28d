"""The jobs that find out what `torch.compile` does with a model and with operators.

Texts and paths in the answers are as torch gave them. `registry` makes them the same on every machine.
"""

from dataclasses import dataclass, field
from typing import Any

from .op_registry import InductorStatus, NodeCount
from .request import ModelRequest, Request
from .stack import StackFrame


@dataclass(kw_only=True)
class CompilerOptions:
    """How `torch.compile` is configured for a job."""

    scratch: str
    """The folder for torch's caches and temporary files."""
    dynamo: dict[str, Any] = field(default_factory=dict)
    """Options of `torch._dynamo.config`."""
    inductor: dict[str, Any] = field(default_factory=dict)
    """Options of `torch._inductor.config`."""


@dataclass(kw_only=True)
class BreakMessage:
    """Dynamo's text for a graph break."""

    type: str
    explanation: str
    hints: list[str]


@dataclass(kw_only=True)
class BreakEvent(BreakMessage):
    """One meeting of Dynamo with a graph break. It meets the same break in each function around it."""

    mode: str
    stack: list[StackFrame]
    """The user's frames, outermost first."""
    skipped: list[StackFrame]
    """The function that Dynamo gave up on, if it could not resume."""
    leads_to: list[BreakMessage]
    """The breaks that handling this one caused."""
    rank: int | None = None


@dataclass(kw_only=True)
class RecompileEvent:
    """The times that one guard had a function compiled again, in one run of the model."""

    guard: str
    """As Dynamo put it the first time."""
    function: StackFrame
    """Where the compiled code begins."""
    place: StackFrame
    """The line that the guard was made for."""
    mode: str
    count: int = 0
    hits_limit: bool = False
    rank: int | None = None


@dataclass(kw_only=True)
class ErrorEvent:
    """One error that `torch.compile` would have raised to its caller."""

    type: str
    message: str
    mode: str
    stack: list[StackFrame]


@dataclass(kw_only=True)
class DynamoEvents:
    """All that went wrong while Dynamo traced the model, in the order met."""

    breaks: list[BreakEvent] = field(default_factory=list)
    errors: list[ErrorEvent] = field(default_factory=list)
    stopped: list[str] = field(default_factory=list)
    """Why a trace ended before the model did."""
    recompiles: list[RecompileEvent] = field(default_factory=list)
    unrepeated: list[str] = field(default_factory=list)
    """Why the model could not be run until its recompiles were over."""

    @property
    def is_complete(self) -> bool:
        """Whether no error or stop can hide more breaks and operators."""
        return not self.errors and not self.stopped


@dataclass(kw_only=True)
class ClassifiedName:
    """What Inductor would do with an operator, judged without a graph."""

    status: InductorStatus
    reason: str
    schema: str = ""


@dataclass(kw_only=True)
class ClassifiedNodes:
    """The nodes of the model's graphs that share an operator, a status and a reason."""

    name: str
    status: InductorStatus
    reason: str
    schema: str = ""
    places: list[StackFrame] = field(default_factory=list)
    """The user's lines, unless they are lowered."""
    uses: list[NodeCount] = field(default_factory=list)


@dataclass(kw_only=True)
class Classification:
    """What Inductor does with the nodes of the model's graphs, and with the operators asked for by name."""

    nodes: list[ClassifiedNodes] = field(default_factory=list)
    names: dict[str, ClassifiedName] = field(default_factory=dict)

    def add(self, other: "Classification") -> None:
        """Take in another mode or rank. Ranks mostly have the same graphs, so the higher count stands."""
        groups = {(node.name, node.status, node.reason): node for node in self.nodes}
        for node in other.nodes:
            known = groups.setdefault((node.name, node.status, node.reason), node)
            known.places += [place for place in node.places if place not in known.places]
            uses = {(use.mode, use.graph): use for use in known.uses}
            for use in node.uses:
                uses[use.mode, use.graph] = max(use, uses.get((use.mode, use.graph), use), key=_count_of)
            known.uses = list(uses.values())
        self.nodes = [groups[key] for key in sorted(groups)]
        for name, classified in other.names.items():
            # A mode may be the only one to load an operator.
            if name not in self.names or self.names[name].status is InductorStatus.UNKNOWN:
                self.names[name] = classified


def _count_of(use: NodeCount) -> int:
    return use.count


@dataclass(kw_only=True)
class CompileSurvey:
    """What Dynamo's traces of the model showed."""

    events: DynamoEvents | None
    """`None` if no model was traced."""
    classification: Classification | None
    """`None` if nothing was classified."""
    modes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, other: "CompileSurvey") -> None:
        """Take in the survey of another mode or rank."""
        self.modes += [mode for mode in other.modes if mode not in self.modes]
        self.warnings += [warning for warning in other.warnings if warning not in self.warnings]
        if self.events and other.events:
            self.events.breaks += other.events.breaks
            self.events.errors += other.events.errors
            self.events.recompiles += other.events.recompiles
            self.events.stopped = list(dict.fromkeys(self.events.stopped + other.events.stopped))
            self.events.unrepeated = list(dict.fromkeys(self.events.unrepeated + other.events.unrepeated))
        if self.classification and other.classification:
            self.classification.add(other.classification)


@dataclass(kw_only=True)
class CompileSurveyRequest(ModelRequest[CompileSurvey]):
    """Trace the model with Dynamo, for its graph breaks and recompiles, and for Inductor's verdicts."""

    job = "compiler.survey.survey_model"

    options: CompilerOptions
    classify: bool
    operators: dict[str, bool]
    """Names to classify besides the nodes, each with whether it stands for all its overloads."""


@dataclass(kw_only=True)
class ClassifyRequest(Request[Classification]):
    """Classify operators by name, for a variant with no model."""

    job = "compiler.inductor.classify"

    options: CompilerOptions
    imports: list[str]
    operators: dict[str, bool]
    """Each name, with whether it stands for all its overloads."""


@dataclass(kw_only=True)
class CompileException:
    """An exception of a real compile, taken apart."""

    classes: list[str]
    """The names of its class and of that class's bases, the most specific first."""
    message: str
    operator: str | None
    arguments: list[str]
    command: list[str]
    """Of the C++ or CUDA compiler, if that failed."""
    output: str
    place: StackFrame | None = None
    mode: str | None = None
