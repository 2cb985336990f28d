"""Compile the model with Inductor, hold its results to eager mode's, and tell the user how that went."""

from __future__ import annotations

import dataclasses

from ...errors import ProbeError, Problem
from ...formats.comparison import VALUE_GROUPS, CompiledRecordRequest, Tolerance, ValueComparison
from ...formats.compile import CompileDocument, CompileFinding, ErrorKind
from ...formats.compile_jobs import CompilerOptions
from ...formats.storage import write_document
from ...patches.verification import findings
from ...patches.verification.comparison import RunComparer, summarise
from ...patches.verification.recordings import ModelRecorder, ModelRun
from ...registry import Portable, make_finding
from ...registry.findings import wrong_result
from ...wording import count, listing
from ..model import by_mode, patched_model
from ..protocol import StageContext
from .report import RegistryMessages
from .schema import EmitRegistrySettings

_MOST_OUTPUT_LINES = 10


def check_compile(
    settings: EmitRegistrySettings,
    options: CompilerOptions,
    context: StageContext,
    portable: Portable,
    messages: RegistryMessages,
    modes: list[str],
) -> None:
    """Write `compile.json`, add the compile to the summary, and make each of its findings a failure."""
    if not context.variant.model.is_given:
        messages.warnings.append("emit_registry.compile is set, but the variant has no model to compile")
        return
    check = _CompileCheck(settings, portable, messages)
    with patched_model(context) as (model, overlay):
        runs = []
        for spec in by_mode(model):
            recorder = ModelRecorder(context, spec)
            request = CompiledRecordRequest(model=spec, path="", options=options, strict=settings.strict)
            runs.append((recorder, recorder.record("compiled", request, overlay), recorder.eager(overlay)))
        for recorder, compiled, eager in runs:
            check.add(recorder, compiled.result(), eager.result())
    write_document(context.out, check.document(modes))
    messages.findings.append(check.summary())


class _CompileCheck:
    def __init__(
        self, settings: EmitRegistrySettings, portable: Portable, messages: RegistryMessages
    ) -> None:
        self._settings = settings
        self._portable = portable
        self._messages = messages
        self._findings: list[CompileFinding] = []
        self._compared: dict[str, None] = {}

    def add(self, recorder: ModelRecorder, compiled: ModelRun, eager: ModelRun) -> None:
        """Judge one mode of a factory's model, or the whole of a command."""
        if compiled.error:
            raise ProbeError(compiled.error)
        for error in compiled.recording.compile_errors:
            self._findings.append(make_finding(error, self._portable))
            self._messages.failures.append(_failure(self._findings[-1]))
        if compiled.recording.compile_errors:
            return
        if eager.error:
            raise ProbeError(f"the model runs compiled, but not in eager mode: {eager.error}")
        self._compared |= dict.fromkeys(findings.compared(compiled, VALUE_GROUPS))
        found = self._compare(recorder, compiled, eager)
        warnings = findings.blind_spots(compiled)
        if left_out := [*compiled.recording.opaque, *found.not_compared]:
            warnings.append(f"not compared with eager mode: {listing(left_out, 3)}")
        if found.within_noise:
            warnings.append("two eager runs with the same seed disagree, which could hide a small fault")
        self._messages.warnings += [warning for warning in warnings if warning not in self._messages.warnings]
        if found.differences:
            mode = None if recorder.model.command else recorder.model.modes[0]
            finding = wrong_result("; ".join(summarise(found.differences, measured=False)), mode)
            self._findings.append(finding)
            lines = [
                "the compiled model differs from eager mode:",
                *summarise(found.differences),
                finding.remedy,
            ]
            self._messages.failures.append("\n".join(lines))
        elif found.unstable:
            self._messages.failures.append(
                "the model is not deterministic, so its compiled results cannot be checked. Two eager runs "
                f"with the same seed disagree: {'; '.join(summarise(found.unstable))}"
            )
            self._compared.clear()

    def document(self, modes: list[str]) -> CompileDocument:
        return CompileDocument(
            strict=self._settings.strict, modes=modes, findings=self._findings, compared=list(self._compared)
        )

    def summary(self) -> str:
        errors = [finding for finding in self._findings if finding.kind is not ErrorKind.WRONG_RESULT]
        if errors:
            return count(len(errors), "compile error")
        if self._findings:
            return "compiles with Inductor, and differs from eager mode"
        return f"compiles with Inductor, and matches eager mode in {', '.join(self._compared) or 'nothing'}"

    def _compare(self, recorder: ModelRecorder, compiled: ModelRun, eager: ModelRun) -> ValueComparison:
        tolerance = Tolerance(self._settings.rtol, self._settings.atol, eager.recording.precision)
        comparer = RunComparer(recorder, tolerance, VALUE_GROUPS)
        found = comparer.compare(compiled, eager)
        if not found.differences:
            return found
        # Inductor draws other random numbers than eager mode, unless it calls the eager kernels for them.
        assert isinstance(compiled.request, CompiledRecordRequest)
        request = dataclasses.replace(compiled.request, strict=False, eager_random=True)
        second = recorder.record("compiled", request, compiled.overlay).result()
        if second.error or second.recording.compile_errors:
            return found
        found = comparer.compare(second, eager)
        if found.differences and comparer.measure_noise(eager):
            return comparer.compare(second, eager)
        return found


def _failure(finding: CompileFinding) -> str:
    subject = finding.exception
    if finding.operator:
        subject += f" in {finding.operator}({', '.join(finding.arguments)})"
    message = f"{subject}, in {finding.mode}: {finding.message}"
    if finding.place is None:
        problem = Problem(message, fix=finding.remedy)
    else:
        problem = Problem(message, finding.place.file, finding.place.line, finding.remedy)
    output = finding.output.strip().splitlines()[:_MOST_OUTPUT_LINES]
    return "\n  ".join([str(problem), *output])
