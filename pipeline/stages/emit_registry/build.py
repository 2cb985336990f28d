"""The work of `emit_registry`: the registry, the model's breaks, the operators, then a real compile."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ... import files
from ...errors import InputError, Problem
from ...registry import make_finding
from ...wording import count
from ..model import probe_model
from ..protocol import Outcome, StageContext
from .breaks import emit_breaks
from .entries import emit_entries
from .operators import Wanted, emit_operators
from .report import Report, portable_for
from .schema import EmitRegistryResult, EmitRegistrySettings


def build(settings: EmitRegistrySettings, context: StageContext) -> Outcome[EmitRegistryResult]:
    _check_settings(settings)
    report = Report()
    registry, torch_registry = emit_entries(settings, context, report)
    wanted = Wanted.of(context)
    survey = _survey(settings, context, wanted)
    breaks = emit_breaks(survey, registry, torch_registry, settings, context, report)
    missing = emit_operators(survey, wanted, settings, context, report)
    if settings.compile:
        _compile(settings, context, report)
    result = EmitRegistryResult(
        breaks=breaks, traced="breaks" in survey, entries=len(registry), missing_ops=missing
    )
    summary = "; ".join(report.findings)
    return Outcome(summary=summary, result=result, warnings=report.warnings, failures=report.failures)


def _check_settings(settings: EmitRegistrySettings) -> None:
    gates = {"max_breaks": settings.max_breaks, "max_missing_ops": settings.max_missing_ops}
    problems = [
        Problem(f"emit_registry.{key}: {most} is negative", fix="Use null for no gate.")
        for key, most in gates.items()
        if most is not None and most < 0
    ]
    problems += [
        Problem(f"emit_registry.functions: '{name}' is not the name of a function")
        for name in settings.functions
        if not all(part.isidentifier() for part in name.split("."))
    ]
    if settings.max_missing_ops is not None and not settings.classify:
        problems.append(Problem("emit_registry.max_missing_ops needs emit_registry.classify=true"))
    if settings.strict and not settings.compile:
        problems.append(Problem("emit_registry.strict needs emit_registry.compile=true"))
    if problems:
        raise InputError(*problems)


def _options(settings: EmitRegistrySettings, context: StageContext) -> dict[str, Any]:
    return {"scratch": str(context.scratch), "dynamo": settings.dynamo, "inductor": settings.inductor}


def _survey(settings: EmitRegistrySettings, context: StageContext, wanted: Wanted) -> dict[str, Any]:
    """The probe's answer. With neither a model nor an operator, no probe is started."""
    request = {**_options(settings, context), "operators": wanted.names(), "classify": settings.classify}
    survey: dict[str, Any] = {}
    if context.variant.model.factory:
        context.progress("tracing the model with Dynamo")
        survey = probe_model(context, "compiling.breaks.survey", request)
    elif request["operators"] and settings.classify:
        context.progress("classifying operators")
        survey = {
            "names": context.probe(
                "compiling.inductor.classify", {**request, "imports": context.variant.imports}
            )
        }
    return survey


def _compile(settings: EmitRegistrySettings, context: StageContext, report: Report) -> None:
    if not context.variant.model.factory:
        report.warnings.append("emit_registry.compile is set, but the variant has no model to compile")
        return
    context.progress("compiling the model with Inductor")
    errors = probe_model(
        context, "compiling.real.run", {**_options(settings, context), "strict": settings.strict}
    )
    findings = [make_finding(error, portable_for(context)) for error in errors]
    document = {"format": 1, "strict": settings.strict, "modes": context.variant.model.modes}
    files.write_json(context.out / "compile.json", {**document, "findings": list(map(asdict, findings))})
    report.findings.append(count(len(findings), "compile error") if findings else "compiles with Inductor")
    for each in findings:
        subject = f" in {each.operator}({', '.join(each.arguments)})" if each.operator else ""
        output = "".join(f"\n  {line}" for line in each.output.strip().splitlines()[:10])
        message = f"{each.exception}{subject}, in {each.mode}: {each.message}"
        file, line = (each.place.file, each.place.line) if each.place else (None, None)
        report.failures.append(f"{Problem(message, file, line, each.remedy)}{output}")
