"""Resolve the variant's operator names, trace its model and measure its save list."""

from __future__ import annotations

from ... import files, ops
from ...formats.checkpoint import CheckpointSpec
from ...formats.ops import AbsentOperator, OpsDocument
from ...formats.storage import write_document
from ...formats.trace import TraceAnswer, TraceRequest
from ...ops.uses import declared_uses, merge_uses
from ...wording import count, listing
from ..merge_patches.locations import baked_patches
from ..model import ask_model
from ..protocol import Outcome, StageContext
from .checkpoint import review_checkpointing, spec_for
from .declarations import resolve_declared
from .export import export_program
from .schema import ResolveOpsResult, ResolveOpsSettings


def build(settings: ResolveOpsSettings, context: StageContext) -> Outcome[ResolveOpsResult]:
    """Write `ops.json` and `checkpoint_policy.py`, and export the model if its runtime needs that."""
    declared = resolve_declared(context, context.variant.save_ops)
    policy = ops.policy_source(declared.saved, declared.catalog)
    trace = _trace(context, spec_for(settings.checkpoint, declared.saved, policy))
    review = review_checkpointing(settings.checkpoint, declared.saved, trace)
    document = OpsDocument(
        model=None,
        operators=declared_uses(declared.shipped),
        absent=[AbsentOperator(name=entry.text, origin=entry.place) for entry in declared.absent],
        checkpoint=review.section,
    )
    if trace is not None:
        document.model = trace.model
        document.operators = merge_uses(document.operators, trace.operators)
    write_document(context.out, document)
    files.write_text(context.out / "checkpoint_policy.py", policy)

    result = ResolveOpsResult(operators=document.operators)
    summary = [*_summary(document), *review.summary]
    warnings = [*declared.shipped.warnings, *declared.saved.warnings]
    if trace is not None:
        result.traced = True
        result.fake = trace.model.fake
        if trace.model.caveat:
            warnings.append(trace.model.caveat)
        warnings += trace.warnings
        if exported := export_program(context):
            summary.append(exported)
    return Outcome(
        summary="; ".join(summary) or "nothing to do: no model and no operator names",
        result=result,
        warnings=[*warnings, *review.warnings],
        failures=review.failures,
    )


def _trace(context: StageContext, checkpoint: CheckpointSpec | None) -> TraceAnswer | None:
    if not context.variant.model.is_given:
        return None
    context.progress("running the model")
    return ask_model(context, TraceRequest(baked_patches=baked_patches(context), checkpoint=checkpoint))


def _summary(document: OpsDocument) -> list[str]:
    uses = document.operators
    total = count(len(uses), "operator")
    clauses = []
    if document.model is not None:
        roots = [use for use in uses if use.root]
        patched = [use for use in uses if any(origin.kind == "patch" for origin in use.origins)]
        clause = f"{total}, {len(roots):,} used directly"
        if patched:
            clause += f", {len(patched):,} called by patches"
        clauses.append(clause)
    elif uses:
        clauses.append(f"{total} declared, no model")
    if document.absent:
        names = dict.fromkeys(operator.name for operator in document.absent)
        clauses.append(f"optional and absent: {listing(names, 3)}")
    return clauses
