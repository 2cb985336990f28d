"""The job that traces the model with Dynamo, for its graph breaks and recompiles and Inductor's verdicts."""

from __future__ import annotations

from collections.abc import Callable

import torch

from ...formats.compile_jobs import CompileSurvey, CompileSurveyRequest
from .. import model
from ..failures import JobFailed
from . import options
from .command_survey import survey_command
from .tracing import MOST_FURTHER_STEPS, RAISED_LIMIT, RAISED_LIMITS, DynamoTracing, still_recompiling

PRELOAD = (
    "torch._dynamo",
    "torch._dynamo.backends.common",
    "torch._dynamo.repro.after_dynamo",
    "torch._functorch.aot_autograd",
    "torch._inductor.lowering",
    "torch.export._trace",
)

_FEWEST_ROUNDS = 3


def survey_model(request: CompileSurveyRequest) -> CompileSurvey:
    """Trace the model until it compiles no more. With `classify`, judge the nodes of its graphs too."""
    options.isolate(request.options, in_command=bool(request.model.command))
    if request.model.command:
        return survey_command(request)
    built = model.build(request.model)
    tracing = DynamoTracing(request)
    for mode in built.modes:
        _FactorySurvey(built, mode, tracing).run()
    return tracing.survey()


class _FactorySurvey:
    """The traces of one mode."""

    def __init__(self, built: model.Built, mode: str, tracing: DynamoTracing) -> None:
        self._built = built
        self._mode = mode
        self._tracing = tracing
        self._recorder = tracing.recorder

    def run(self) -> None:
        self._tracing.enter_mode(self._mode)
        limits_hit = self._recorder.limits_hit
        forward = self._compiled()
        if forward is None:
            return
        is_repeatable = self._run_until_quiet(forward)
        if self._recorder.limits_hit > limits_hit:
            self._trace_past_limit()
        if is_repeatable:
            # Compiled as a whole, the model has had its own regions inlined. They may fare worse alone.
            torch.compiler.reset()
            with torch.compiler.set_stance(force_backend="eager"):
                self._run_until_quiet(self._built.module, has_run=True)

    def _compiled(self) -> Callable[..., object] | None:
        try:
            return options.compiled(self._built.module, self._tracing.backend())
        except RuntimeError as error:
            # Refused outright, as a TorchScript module is.
            self._recorder.add_error(error)
            return None

    def _run_until_quiet(self, forward: Callable[..., object], *, has_run: bool = False) -> bool:
        """Run all examples until a round compiles nothing, and say whether the model bore that."""
        recorder = self._recorder
        recorder.recompiles.start_run()
        at_start = recorder.compilations
        rounds = self._built.steps + MOST_FURTHER_STEPS
        for step in range(1, rounds + 1):
            before = recorder.compilations
            try:
                if not self._run_round(forward, step):
                    return False
            except Exception as error:
                if step <= self._built.steps and not has_run:
                    raise
                reason = f"{type(error).__name__}: {error}".splitlines()[0].rstrip(".")
                recorder.events.unrepeated.append(
                    f"In {self._mode}, the model fails when run again: {reason}"
                )
                return False
            is_enough = step >= _FEWEST_ROUNDS or recorder.compilations == at_start
            if recorder.compilations == before and is_enough and step >= self._built.steps:
                return True
        recorder.add_stop(still_recompiling(rounds, self._mode))
        return True

    def _trace_past_limit(self) -> None:
        """Trace once more, since past its recompile limit Dynamo runs a function unseen."""
        recorder = self._recorder
        limits_hit = recorder.limits_hit
        recorder.recompiles.is_listening = False
        with options.dynamo_config().patch(**RAISED_LIMITS):
            self._run_round(options.compiled(self._built.module, self._tracing.backend()), 1)
        recorder.recompiles.is_listening = True
        if recorder.limits_hit > limits_hit:
            recorder.add_stop(f"In {self._mode}, a function was still recompiled after {RAISED_LIMIT} times")

    def _run_round(self, forward: Callable[..., object], step: int) -> bool:
        """Run every example, and say whether all of them ran to the end."""
        is_whole = True
        for example in self._built.examples:
            model.enter_mode(self._built, self._mode, step)
            try:
                # No backward pass is run: its graph is traced along with the forward one.
                with example.placement.running(), torch.set_grad_enabled(self._mode == "training"):
                    example.call(forward)
            except self._tracing.fatal as error:
                self._recorder.add_error(error)
                is_whole = False
            except JobFailed as error:
                # The code after a break may need values that fake tensors lack. The break is worth keeping.
                self._recorder.add_stop(str(error).rstrip("."))
                is_whole = False
        return is_whole
