"""The work of `emit_registry`: the registry, the model's breaks, the operators, then a real compile."""

from __future__ import annotations

from pathlib import Path

from ... import files
from ...errors import InputError, Problem
from ...formats.compile import CompileDocument
from ...formats.compile_jobs import (
    ClassifyRequest,
    CompileRequest,
    CompilerOptions,
    CompileSurvey,
    CompileSurveyRequest,
    DynamoEvents,
)
from ...formats.storage import write_document
from ...registry import Portable, make_finding
from ...registry.breaks import graph_breaks_document
from ...registry.op_registry import op_registry_document
from ..model import ask_model, baked_overlay
from ..protocol import Outcome, StageContext
from .breaks import check_max_breaks, report_breaks
from .compilation import report_compilation
from .entries import emit_entries
from .operators import check_max_missing, report_operators, variant_operators
from .report import RegistryMessages
from .schema import EmitRegistryResult, EmitRegistrySettings


def build(settings: EmitRegistrySettings, context: StageContext) -> Outcome[EmitRegistryResult]:
    """Write each of the stage's files, and hold its gates."""
    _check_settings(settings)
    messages = RegistryMessages()
    registry, torch_registry = emit_entries(settings, context, messages)
    operators = variant_operators(context)
    survey = _survey(settings, context, operators.names())
    portable = _portable(context)

    traced = survey.events is not None
    modes = context.variant.model.modes if traced else []
    breaks = graph_breaks_document(survey.events or DynamoEvents(), modes, registry, torch_registry, portable)
    write_document(context.out, breaks)
    report_breaks(breaks, messages, traced=traced)
    if settings.max_breaks is not None:
        check_max_breaks(breaks, settings.max_breaks, messages)

    op_registry = op_registry_document(operators, survey.classification, portable)
    write_document(context.out, op_registry)
    files.write_text(context.out / "missing_ops.txt", "".join(f"{name}\n" for name in op_registry.missing))
    report_operators(op_registry, messages)
    if settings.max_missing_ops is not None:
        check_max_missing(op_registry, survey, settings.max_missing_ops, messages)

    if settings.compile:
        _compile(settings, context, portable, messages)
    return Outcome(
        summary="; ".join(messages.findings),
        result=EmitRegistryResult(
            breaks=len(breaks.breaks), traced=traced, entries=len(registry), missing_ops=op_registry.missing
        ),
        warnings=messages.warnings,
        failures=messages.failures,
    )


def _check_settings(settings: EmitRegistrySettings) -> None:
    problems = []
    for key, most in (("max_breaks", settings.max_breaks), ("max_missing_ops", settings.max_missing_ops)):
        if most is not None and most < 0:
            problems.append(Problem(f"emit_registry.{key}: {most} is negative", fix="Use null for no gate."))
    for name in settings.functions:
        if not all(part.isidentifier() for part in name.split(".")):
            problems.append(Problem(f"emit_registry.functions: '{name}' is not the name of a function"))
    if settings.max_missing_ops is not None and not settings.classify:
        problems.append(Problem("emit_registry.max_missing_ops needs emit_registry.classify=true"))
    if settings.strict and not settings.compile:
        problems.append(Problem("emit_registry.strict needs emit_registry.compile=true"))
    if problems:
        raise InputError(*problems)


def _portable(context: StageContext) -> Portable:
    overlay = baked_overlay(context)

    def label(path: Path) -> str:
        # A baked file is named from the run's folder, since only that copy has the line that is meant.
        if overlay and path.is_relative_to(overlay):
            return f"merge_patches/overlay/{path.relative_to(overlay).as_posix()}"
        return context.project.label(path)

    return Portable(label, context.scratch)


def _options(settings: EmitRegistrySettings, context: StageContext) -> CompilerOptions:
    return CompilerOptions(scratch=str(context.scratch), dynamo=settings.dynamo, inductor=settings.inductor)


def _survey(settings: EmitRegistrySettings, context: StageContext, names: dict[str, bool]) -> CompileSurvey:
    """Ask the probe about the model and the operators. With neither, no probe is started."""
    options = _options(settings, context)
    if context.variant.model.is_given:
        context.progress("tracing the model with Dynamo")
        return ask_model(
            context, CompileSurveyRequest(options=options, classify=settings.classify, operators=names)
        )
    if names and settings.classify:
        context.progress("classifying operators")
        request = ClassifyRequest(options=options, imports=context.variant.imports, operators=names)
        return CompileSurvey(events=None, classification=context.ask(request))
    return CompileSurvey(events=None, classification=None)


def _compile(
    settings: EmitRegistrySettings, context: StageContext, portable: Portable, messages: RegistryMessages
) -> None:
    model = context.variant.model
    if not model.is_given:
        messages.warnings.append("emit_registry.compile is set, but the variant has no model to compile")
        return
    context.progress("compiling the model with Inductor")
    answer = ask_model(context, CompileRequest(options=_options(settings, context), strict=settings.strict))
    findings = [make_finding(error, portable) for error in answer.errors]
    document = CompileDocument(strict=settings.strict, modes=model.modes, findings=findings)
    write_document(context.out, document)
    report_compilation(document, messages)
