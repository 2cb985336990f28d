"""`compile.json`: the errors of a real Inductor compile."""

from dataclasses import dataclass, field
from enum import Enum

from .codec import optional
from .document import Document
from .stack import StackFrame


class ErrorKind(str, Enum):
    """The classes of `torch._inductor.exc`, under their own names."""

    MISSING_OPERATOR_WITHOUT_DECOMP = "MissingOperatorWithoutDecomp"
    MISSING_OPERATOR_WITH_DECOMP = "MissingOperatorWithDecomp"
    LOWERING_EXCEPTION = "LoweringException"
    OPERATOR_ISSUE = "OperatorIssue"
    SUBGRAPH_LOWERING_EXCEPTION = "SubgraphLoweringException"
    INVALID_CXX_COMPILER = "InvalidCxxCompiler"
    CPP_WRAPPER_CODEGEN_ERROR = "CppWrapperCodegenError"
    CPP_COMPILE_ERROR = "CppCompileError"
    CUDA_COMPILE_ERROR = "CUDACompileError"
    XPU_COMPILE_ERROR = "XPUCompileError"
    TRITON_MISSING = "TritonMissing"
    GPU_TOO_OLD_FOR_TRITON = "GPUTooOldForTriton"
    WRONG_RESULT = "WrongResult"
    """No exception: the compiled model's values are not those of eager mode."""
    OTHER = "other"
    """Any other exception in Dynamo, AOTAutograd or Inductor."""


@dataclass(frozen=True, kw_only=True)
class CompileFinding:
    """An error that a compile raised, with its remedy."""

    kind: ErrorKind
    exception: str
    """The name of the class that was raised."""
    message: str
    remedy: str
    operator: str | None = None
    arguments: list[str] = field(default_factory=list)
    command: list[str] = field(default_factory=list)
    output: str = ""
    place: StackFrame | None = None
    mode: str | None = None


@dataclass(kw_only=True)
class CompileDocument(Document):
    """The contents of `compile.json`."""

    file_name = "compile.json"

    strict: bool
    modes: list[str]
    findings: list[CompileFinding]
    """The first error or wrong result of each mode."""
    compared: list[str] | None = optional()
    """What was held to eager mode, such as `outputs` and `gradients`."""
