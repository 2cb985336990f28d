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


@dataclass(kw_only=True)
class CompileSurvey:
    """What one Dynamo trace of each mode showed."""

    events: DynamoEvents | None
    """`None` if no model was traced."""
    classification: Classification | None
    """`None` if nothing was classified."""


@dataclass(kw_only=True)
class CompileSurveyRequest(ModelRequest[CompileSurvey]):
    """Trace the model with Dynamo, for its graph breaks and for Inductor's verdicts."""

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


@dataclass(kw_only=True)
class CompileAnswer:
    """How a real compile went."""

    errors: list[CompileException]
    """The first of each mode."""


@dataclass(kw_only=True)
class CompileRequest(ModelRequest[CompileAnswer]):
    """Compile the model with Inductor, and run it."""

    job = "compiler.compilation.compile_model"

    options: CompilerOptions
    strict: bool
    """Whether a missing operator is an error, and not an implicit fallback."""
