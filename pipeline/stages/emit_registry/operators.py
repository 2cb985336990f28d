"""Gather the variant's operators, tell the user what Inductor does with them, and hold that gate."""

from __future__ import annotations

from ...formats.compile_jobs import CompileSurvey
from ...formats.op_registry import InductorStatus, OpRegistryDocument
from ...ops.uses import declared_uses
from ...registry.op_registry import VariantOperators
from ...wording import count, listing
from ..merge_selective.schema import MergeSelectiveResult
from ..protocol import StageContext
from ..resolve_ops.declarations import resolve_declared
from ..resolve_ops.schema import ResolveOpsResult
from .report import RegistryMessages


def variant_operators(context: StageContext) -> VariantOperators:
    """Gather the operators that the earlier stages name; without `resolve_ops`, those of `variant.ops`."""
    if resolved := context.result(ResolveOpsResult):
        used = resolved.operators
    else:
        used = declared_uses(resolve_declared(context).shipped)
    selection = context.result(MergeSelectiveResult) or MergeSelectiveResult()
    return VariantOperators(used, selection.operators, selects_all=selection.include_all_operators)


def report_operators(document: OpRegistryDocument, messages: RegistryMessages) -> None:
    """Add the operators, if there are any, to the summary."""
    if document.operators:
        messages.findings.append(_summary(document))


def check_max_missing(
    document: OpRegistryDocument, survey: CompileSurvey, most: int, messages: RegistryMessages
) -> None:
    """Fail if Inductor misses more than `most` operators, or if that cannot be known."""
    gate = f"emit_registry.max_missing_ops={most}"
    missing = document.missing
    if len(missing) > most:
        messages.failures.append(
            f"{count(len(missing), 'missing operator')}, above {gate}: {listing(missing, 20)}"
        )
    elif survey.events is not None and not survey.events.is_complete:
        messages.failures.append(f"{gate} cannot be confirmed, as the trace is incomplete")
    elif survey.classification is None:
        messages.warnings.append(f"{gate} is set, but the variant has neither a model nor operators")


def _summary(document: OpRegistryDocument) -> str:
    clauses = [count(len(document.operators), "operator")]
    verdicts = [operator.inductor for operator in document.operators if operator.inductor is not None]
    if not verdicts:
        return f"{clauses[0]}, not classified for Inductor"
    compiled = [verdict.status for verdict in verdicts if verdict.basis == "graph"]
    if fallbacks := compiled.count(InductorStatus.FALLBACK):
        clauses.append(f"{count(fallbacks, 'fallback')} to eager mode")
    if document.missing:
        clauses.append(f"{len(document.missing)} missing from Inductor ({listing(document.missing, 3)})")
    else:
        clauses.append("none missing from Inductor")
    return ", ".join(clauses)
