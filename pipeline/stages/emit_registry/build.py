"""The work of `emit_registry`: the registry, the model's breaks, the operators, a compile and a back end."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator

from ... import files
from ...errors import InputError, Problem
from ...formats.compile_jobs import (
    ClassifyRequest,
    CompilerOptions,
    CompileSurvey,
    CompileSurveyRequest,
    DynamoEvents,
)
from ...formats.storage import write_document
from ...probe.pending import Pending
from ...registry.breaks import graph_breaks_document
from ...registry.op_registry import op_registry_document
from ..model import by_mode, patched_model, portable_for
from ..protocol import Outcome, StageContext
from .backend import BackendCheck
from .breaks import check_max_breaks, check_max_recompiles, report_breaks
from .compilation import check_compile
from .entries import emit_entries
from .operators import check_max_missing, report_operators, variant_operators
from .report import RegistryMessages
from .schema import EmitRegistryResult, EmitRegistrySettings


def build(settings: EmitRegistrySettings, context: StageContext) -> Outcome[EmitRegistryResult]:
    """Write each of the stage's files, and hold its gates."""
    _check_settings(settings)
    messages = RegistryMessages()
    backend = BackendCheck(settings.backend, context, messages) if settings.backend else None
    operators = variant_operators(context)
    with _survey(settings, context, operators.names()) as pending:
        # The scan runs in this process while the probe traces.
        registry = emit_entries(settings, context, messages)
        if settings.trace:
            context.progress("tracing the model with Dynamo")
        survey = pending.result()
    portable = portable_for(context)

    traced = survey.events is not None
    events = survey.events or DynamoEvents()
    breaks = graph_breaks_document(events, survey.modes, registry.ids_from, registry.of_torch, portable)
    write_document(context.out, breaks)
    if settings.trace:
        report_breaks(breaks, messages, traced=traced)
    messages.warnings += survey.warnings
    messages.warnings += [
        f"{portable.text(reason)}. Recompiles may be missing." for reason in events.unrepeated
    ]
    if settings.max_breaks is not None:
        check_max_breaks(breaks, settings.max_breaks, messages)
    if settings.max_recompiles is not None:
        check_max_recompiles(breaks, settings.max_recompiles, messages, is_settled=not events.unrepeated)

    op_registry = op_registry_document(operators, survey.classification, portable)
    write_document(context.out, op_registry)
    files.write_text(context.out / "missing_ops.txt", "".join(f"{name}\n" for name in op_registry.missing))
    report_operators(op_registry, messages)
    if settings.max_missing_ops is not None:
        check_max_missing(op_registry, survey, settings.max_missing_ops, messages)

    if settings.compile:
        modes = survey.modes or context.variant.model.modes
        check_compile(settings, _options(settings, context), context, portable, messages, modes)
    result = EmitRegistryResult(
        breaks=len(breaks.breaks), traced=traced, entries=registry.size, missing_ops=op_registry.missing
    )
    if backend is not None:
        result.backend_missing = backend.run(settings.max_backend_missing, portable)
    return Outcome(
        summary="; ".join(messages.findings),
        result=result,
        warnings=messages.warnings,
        failures=messages.failures,
    )


def _check_settings(settings: EmitRegistrySettings) -> None:
    problems = []
    for key in ("rtol", "atol"):
        tolerance = getattr(settings, key)
        if tolerance is not None and not tolerance >= 0:
            problems.append(
                Problem(f"emit_registry.{key}: a tolerance must be zero or more, not {tolerance}")
            )
    for key in ("max_breaks", "max_recompiles", "max_missing_ops", "max_backend_missing"):
        most = getattr(settings, key)
        if most is not None and most < 0:
            problems.append(Problem(f"emit_registry.{key}: {most} is negative", fix="Use null for no gate."))
    for name in settings.functions:
        if not all(part.isidentifier() for part in name.split(".")):
            problems.append(Problem(f"emit_registry.functions: '{name}' is not the name of a function"))
    if settings.max_missing_ops is not None and not settings.classify:
        problems.append(Problem("emit_registry.max_missing_ops needs emit_registry.classify=true"))
    if settings.strict and not settings.compile:
        problems.append(Problem("emit_registry.strict needs emit_registry.compile=true"))
    if settings.max_backend_missing is not None and not settings.backend:
        problems.append(Problem("emit_registry.max_backend_missing needs emit_registry.backend"))
    for key in ("max_breaks", "max_recompiles", "max_missing_ops"):
        if getattr(settings, key) is not None and not settings.trace:
            problems.append(Problem(f"emit_registry.{key} needs emit_registry.trace=true"))
    if problems:
        raise InputError(*problems)


def _options(settings: EmitRegistrySettings, context: StageContext) -> CompilerOptions:
    return CompilerOptions(scratch=str(context.scratch), dynamo=settings.dynamo, inductor=settings.inductor)


@contextlib.contextmanager
def _survey(
    settings: EmitRegistrySettings, context: StageContext, names: dict[str, bool]
) -> Iterator[Pending[CompileSurvey]]:
    """Ask the probe about the model and the operators. With neither, no probe is started."""
    options = _options(settings, context)
    if context.variant.model.is_given and settings.trace:
        context.progress("tracing the model with Dynamo")
        request = CompileSurveyRequest(options=options, classify=settings.classify, operators=names)
        with patched_model(context) as (model, overlay):
            requests = [dataclasses.replace(request, model=spec) for spec in by_mode(model)]
            parts = [context.begin(one, overlay=overlay) for one in requests]
            # The caller's own work waits for a core, so as not to slow the longest trace.
            earlier = [part.result() for part in parts[:-1]]
            yield Pending(lambda: _joined([*earlier, parts[-1].result()]))
    elif names and settings.classify:
        classified = context.begin(
            ClassifyRequest(options=options, imports=context.variant.imports, operators=names)
        )
        yield Pending(lambda: CompileSurvey(events=None, classification=classified.result()))
    else:
        yield Pending(lambda: CompileSurvey(events=None, classification=None))


def _joined(surveys: list[CompileSurvey]) -> CompileSurvey:
    whole, *others = surveys
    for survey in others:
        whole.add(survey)
    return whole
