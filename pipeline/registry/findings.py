"""The errors of a real Inductor compile, each with a remedy."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ..formats.compile import CompileFinding, ErrorKind
from ..formats.compile_jobs import CompileException
from ..formats.messages import as_message
from ..formats.op_registry import InductorStatus
from ..probe.compiler.errors import describe
from .operators import ADVICE
from .portable import Portable

_REMEDIES = {
    ErrorKind.MISSING_OPERATOR_WITHOUT_DECOMP: ADVICE[InductorStatus.MISSING_WITHOUT_DECOMPOSITION],
    ErrorKind.MISSING_OPERATOR_WITH_DECOMP: ADVICE[InductorStatus.MISSING_WITH_DECOMPOSITION],
    ErrorKind.LOWERING_EXCEPTION: (
        "The operator's lowering raised on these arguments. Mend it if it is yours; otherwise change the "
        "arguments, or keep the call out of the graph with torch.compiler.disable."
    ),
    ErrorKind.OPERATOR_ISSUE: "Replace the operator, or keep it uncompiled with torch.compiler.disable.",
    ErrorKind.SUBGRAPH_LOWERING_EXCEPTION: (
        "A function given to a higher-order operator, such as a score_mod or a combine_fn, must be "
        "pointwise: take buffers, reductions and mutation out of it."
    ),
    ErrorKind.INVALID_CXX_COMPILER: (
        "Install g++ or clang++, or name a compiler in the CXX variable or in Inductor's option cpp.cxx."
    ),
    ErrorKind.CPP_WRAPPER_CODEGEN_ERROR: "The C++ wrapper cannot express this graph: turn cpp_wrapper off.",
    ErrorKind.CPP_COMPILE_ERROR: (
        "Read the compiler's output. Inductor needs a recent C++ compiler, OpenMP and Python's headers; "
        "choose another compiler with CXX or cpp.cxx."
    ),
    ErrorKind.CUDA_COMPILE_ERROR: (
        "Read the compiler's output, and check that nvcc is of the CUDA release that torch was built for."
    ),
    ErrorKind.XPU_COMPILE_ERROR: "Read the compiler's output, and check the installation of oneAPI's icpx.",
    ErrorKind.TRITON_MISSING: "Install the release of triton that this torch requires.",
    ErrorKind.GPU_TOO_OLD_FOR_TRITON: "Use a GPU of compute capability 7.0 or more, or compile for the CPU.",
    ErrorKind.WRONG_RESULT: (
        "Compile with backend='aot_eager' to see whether Inductor is at fault, and check your own "
        "decompositions, lowerings and fake kernels. If it is rounding, widen emit_registry.rtol and atol."
    ),
    ErrorKind.OTHER: (
        "Compile with backend='eager', then 'aot_eager', to see whether Dynamo, AOTAutograd or Inductor "
        "is at fault, and keep the failing part out of the graph with torch.compiler.disable."
    ),
}
_GENERATED_NAME = re.compile(r"(?:\b\w\w/)?\b[a-z2-7]{52}\b")


def read_compile_error(error: BaseException) -> CompileFinding:
    """Make the finding for an exception that a compiled function raised in this process."""
    return make_finding(describe(error))


def make_finding(
    raw: CompileException | Mapping[str, object], portable: Portable | None = None
) -> CompileFinding:
    """Make the finding for an exception that the probe described. Without `portable`, its texts stay."""

    def clean(text: str) -> str:
        if portable is None:
            return text
        # Inductor names a file by a hash of, among other things, this machine's paths.
        return _GENERATED_NAME.sub("<hash>", portable.text(text))

    error = as_message(CompileException, raw)
    kind = _kind_of(error)
    operator = error.operator
    if operator is not None:
        operator = clean(operator)
    place = error.place
    if place is not None and portable is not None:
        place = portable.frame(place)
    return CompileFinding(
        kind=kind,
        exception=error.classes[0],
        message=clean(error.message),
        remedy=_REMEDIES[kind],
        operator=operator,
        arguments=list(map(clean, error.arguments)),
        command=list(map(clean, error.command)),
        output=clean(error.output),
        place=place,
        mode=error.mode,
    )


def wrong_result(message: str, mode: str | None) -> CompileFinding:
    """Make the finding for a compiled model that runs, and differs from eager mode."""
    kind = ErrorKind.WRONG_RESULT
    return CompileFinding(kind=kind, exception=kind.value, message=message, remedy=_REMEDIES[kind], mode=mode)


def _kind_of(error: CompileException) -> ErrorKind:
    kinds = {kind.value: kind for kind in ErrorKind}
    for name in error.classes:
        if name in kinds:
            return kinds[name]
    return ErrorKind.OTHER
