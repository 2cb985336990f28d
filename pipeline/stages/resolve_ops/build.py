"""Resolve the variant's operator names, trace its model and measure its save list."""

from __future__ import annotations

from ... import files, ops
from ...formats.checkpoint import CheckpointRequest, CheckpointSpec, CheckpointStudy
from ...formats.ops import AbsentOperator, OpsDocument
from ...formats.storage import write_document
from ...formats.trace import TraceAnswer, TraceRequest
from ...ops.uses import declared_uses, merge_uses
from ...wording import count, listing
from ..merge_patches.locations import baked_patches
from ..model import patched_model
from ..protocol import Outcome, StageContext
from .checkpoint import review_checkpointing, spec_for
from .declarations import resolve_declared
from .export import export_program
from .schema import ResolveOpsResult, ResolveOpsSettings


def build(settings: ResolveOpsSettings, context: StageContext) -> Outcome[ResolveOpsResult]:
    """Write `ops.json` and the checkpoint policies, and export the model if its runtime needs that."""
    declared = resolve_declared(context, context.variant.save_ops)
    policy = ops.policy_source(declared.saved, declared.catalog)
    trace, study = _run_model(context, spec_for(settings.checkpoint, declared.saved, policy))
    review = review_checkpointing(settings.checkpoint, declared.saved, trace, study)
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
    if study is not None and study.figures is not None and study.figures.proposed_policy is not None:
        files.write_text(context.out / "proposed_policy.py", study.figures.proposed_policy)

    result = ResolveOpsResult(operators=document.operators)
    summary = [*_summary(document), *review.summary]
    warnings = [*declared.shipped.warnings, *declared.saved.warnings]
    if trace is not None:
        result.traced = True
        result.fake = trace.model.fake
        if trace.model.caveat:
            warnings.append(trace.model.caveat)
        warnings += trace.warnings
        if exported := export_program(settings.export, context):
            document.export = exported.program
            write_document(context.out, document)
            summary.append(exported.summary)
            warnings += exported.warnings
            review.failures += exported.failures
    return Outcome(
        summary="; ".join(summary) or "nothing to do: no model and no operator names",
        result=result,
        warnings=[*warnings, *review.warnings],
        failures=review.failures,
    )


def _run_model(
    context: StageContext, checkpoint: CheckpointSpec | None
) -> tuple[TraceAnswer | None, CheckpointStudy | None]:
    """Trace the model, and meanwhile measure checkpointing on a new one."""
    if not context.variant.model.is_given:
        return None, None
    context.progress("running the model")
    with patched_model(context) as (model, overlay):
        request = TraceRequest(model=model, baked_patches=baked_patches(context))
        if checkpoint is None:
            return context.ask(request, overlay=overlay), None
        measuring = CheckpointRequest(model=model, spec=checkpoint)
        if model.command:
            # Two runs of a command would write the same files, and might want the same port.
            return context.ask(request, overlay=overlay), context.ask(measuring, overlay=overlay)
        trace, study = context.begin(request, overlay=overlay), context.begin(measuring, overlay=overlay)
        return trace.result(), study.result()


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
