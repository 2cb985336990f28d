"""The job that really compiles the model with Inductor, runs it, and saves its values."""

from __future__ import annotations

from ...formats.comparison import CompiledRecordRequest, Recording
from ...formats.compile_jobs import CompileException
from .. import model
from ..command.observer import ModelCall
from ..compare.command_steps import CommandRecorder, record_command
from ..compare.factory_steps import save_passes
from ..compare.steps import StepRecorder
from . import errors, options
from .command_calls import CompiledCalls
from .frames import node_place

PRELOAD = ("torch._dynamo", "torch._inductor.compile_fx")


def compile_model(request: CompiledRecordRequest) -> Recording:
    """Compile and run every mode, and describe the first error of each."""
    options.isolate(request.options, in_command=bool(request.model.command))
    if request.model.command:
        return record_command(_CompilingRecorder(request))
    built = model.build(request.model)
    _configure(request)
    recorder = StepRecorder(request.path, has_values=built.has_values, follow=request.follow)
    found = []
    for mode in built.modes:
        try:
            save_passes(built, options.compiled(built.module, "inductor"), mode, recorder)
        except Exception as error:
            if not _is_the_compilers(error):
                raise
            found.append(_describe(error, mode))
    recording = recorder.finish()
    recording.compile_errors = found
    return recording


class _CompilingRecorder(CommandRecorder):
    request: CompiledRecordRequest

    def start(self) -> None:
        self._calls = CompiledCalls("inductor")
        self._errors: dict[str, CompileException] = {}

    def make_call(self, call: ModelCall) -> object:
        if call.number == 1:
            _configure(self.request)
        if call.mode not in self._errors:
            try:
                return self._calls.run(call)
            except Exception as error:
                if not _is_the_compilers(error):
                    raise
                self._errors[call.mode] = _describe(error, call.mode)
        return call.run()

    def answer(self) -> Recording:
        recording = super().answer()
        recording.compile_errors = list(self._errors.values())
        return recording


def _configure(request: CompiledRecordRequest) -> None:
    options.configure(request.options)
    if request.strict:
        options.inductor_config().implicit_fallbacks = False
    if request.eager_random:
        options.inductor_config().fallback_random = True


def _is_the_compilers(error: Exception) -> bool:
    # A backward graph is compiled outside Dynamo, so its errors may come unwrapped.
    return isinstance(error, errors.dynamo_exception("A real compile")) or errors.is_inductor_error(error)


def _describe(error: Exception, mode: str) -> CompileException:
    described = errors.describe(error)
    described.mode = mode
    if node := errors.failed_node(error):
        described.place = node_place(node)
    return described
