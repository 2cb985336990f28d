import subprocess
import sys

import pytest

from torchkiln.registry import ErrorKind, read_compile_error


@pytest.mark.slow
def test_every_error_of_inductor_has_a_kind():
    from torch._inductor import exc

    classes = {
        name
        for name, value in vars(exc).items()
        if isinstance(value, type) and value.__module__ == exc.__name__
    }
    assert classes - {"InductorError"} <= {kind.value for kind in ErrorKind}
    finding = read_compile_error(exc.InductorError(exc.CUDACompileError(["nvcc", "k.cu"], "no sm_20"), None))
    assert (finding.kind, finding.command) == (ErrorKind.CUDA_COMPILE_ERROR, ["nvcc", "k.cu"])
    assert (finding.message, finding.output) == ("C++ compile error", "no sm_20")
    finding = read_compile_error(exc.MissingOperatorWithDecomp("a.b.default", [1, "two"], {}))
    assert (finding.operator, finding.arguments) == ("a.b.default", ["1", "two"])


def test_any_other_error_is_still_a_finding():
    finding = read_compile_error(KeyError("x"))
    assert (finding.kind, finding.exception, finding.operator) == (ErrorKind.OTHER, "KeyError", None)


def test_the_library_does_not_import_torch():
    code = "import sys, torchkiln.registry; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
