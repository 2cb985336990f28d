"""Trace the calls that a command makes, for as many steps as it goes on compiling."""

from __future__ import annotations

import dataclasses

from ...formats.compile_jobs import CompileSurvey, CompileSurveyRequest
from ..command.observer import ModelCall, Observer
from ..command.supervisor import observe
from .command_calls import CompiledCalls
from .tracing import MOST_FURTHER_STEPS, RAISED_LIMITS, DynamoTracing, still_recompiling


def survey_command(request: CompileSurveyRequest) -> CompileSurvey:
    """Run the command compiled. Run it again if that hid its own regions, or hit the recompile limit."""
    survey, hides_regions, hit_limit = _observe(_Surveyor(request))
    unclassified = dataclasses.replace(request, classify=False)
    if hit_limit:
        # Past the limit Dynamo runs a function unseen.
        raised = dataclasses.replace(request.options, dynamo=request.options.dynamo | RAISED_LIMITS)
        behind, _, _ = _observe(
            _Surveyor(dataclasses.replace(request, options=raised), counts_recompiles=False)
        )
        survey.add(behind)
    if hides_regions:
        survey.add(_observe(_Surveyor(unclassified, whole=False))[0])
    return survey


_Findings = tuple[CompileSurvey, bool, bool]
"""A survey, whether the command has regions that it did not show, and whether it hit the limit."""


def _observe(surveyor: _Surveyor) -> _Findings:
    ranks = observe(surveyor.request.model, surveyor)
    survey = ranks[0].answer[0]
    for rank in ranks:
        rank.answer[0].warnings += rank.warnings
        if rank is not ranks[0]:
            survey.add(rank.answer[0])
    return survey, any(rank.answer[1] for rank in ranks), any(rank.answer[2] for rank in ranks)


@dataclasses.dataclass
class _Surveyor(Observer[_Findings]):
    request: CompileSurveyRequest
    whole: bool = True
    counts_recompiles: bool = True
    _last_compiled: int = 0
    """The last step in which something was compiled."""
    _last_recompiled: int | None = None

    def start(self) -> None:
        self._tracing = DynamoTracing(self.request)
        self._tracing.recorder.recompiles.is_listening = self.counts_recompiles
        self._calls = CompiledCalls(self._tracing.backend(), whole=self.whole)

    def call(self, call: ModelCall) -> object:
        recorder = self._tracing.recorder
        if call.number == 1:
            self._tracing.configure()
        self._tracing.enter_mode(call.mode)
        compilations, recompiles = recorder.compilations, recorder.recompiles.count
        try:
            return self._calls.run(call)
        except self._tracing.fatal as error:
            recorder.add_error(error)
            return call.run()
        finally:
            if recorder.compilations > compilations:
                self._last_compiled = call.step
            if recorder.recompiles.count > recompiles:
                self._last_recompiled = call.step

    def wants_more(self) -> bool:
        steps_done = self.run.step - 1
        has_room = steps_done < self.request.model.step_count + MOST_FURTHER_STEPS
        return self.counts_recompiles and has_room and self._last_compiled >= steps_done

    def answer(self) -> _Findings:
        recorder = self._tracing.recorder
        steps_done = self.run.step - 1
        if self._last_recompiled is not None and self._last_recompiled >= steps_done:
            if self.wants_more():
                recorder.events.unrepeated.append(
                    "The command ends while its model is still being recompiled"
                )
            else:
                recorder.add_stop(still_recompiling(steps_done, "the command"))
        survey = self._tracing.survey()
        for event in recorder.events.breaks:
            event.rank = self.run.rank
        for recompile in recorder.events.recompiles:
            recompile.rank = self.run.rank
        return survey, self._calls.hides_regions, recorder.limits_hit > 0
