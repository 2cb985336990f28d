"""The job that really compiles the model with Inductor, and runs it."""

from __future__ import annotations

from ...formats.compile_jobs import CompileAnswer, CompileException, CompileRequest
from .. import model
from . import errors, options
from .frames import node_place

PRELOAD = ("torch._dynamo", "torch._inductor.compile_fx")


def compile_model(request: CompileRequest) -> CompileAnswer:
    """Compile and run every mode, and describe the first error of each."""
    options.isolate(request.options)
    built = model.build(request.model)
    options.configure(request.options)
    if request.strict:
        options.inductor_config().implicit_fallbacks = False
    found = [_first_error(built, mode) for mode in built.modes]
    return CompileAnswer(errors=[error for error in found if error is not None])


def _first_error(built: model.Built, mode: str) -> CompileException | None:
    forward = options.compiled(built.module, "inductor")
    of_dynamo = errors.dynamo_exception("A real compile")
    for example in built.examples:
        model.enter_mode(built, mode)
        try:
            model.run_pass(forward, example, mode)
        except Exception as error:
            # A backward graph is compiled outside Dynamo, so its errors may come unwrapped.
            if not isinstance(error, of_dynamo) and not errors.is_inductor_error(error):
                raise
            described = errors.describe(error)
            described.mode = mode
            if node := errors.failed_node(error):
                described.place = node_place(node)
            return described
    return None
