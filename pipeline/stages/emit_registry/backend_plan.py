"""A sweep's plan: which jobs run on each back end today, and which kernel to write next."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from ... import files
from ...formats.backend import BackendDocument, BackendPlan, BackendPlanDocument
from ...formats.storage import read_document, write_document
from ...registry.kernel_order import plan_for
from ...wording import count, listing

_STEPS_SHOWN = 5


def write_plan(folders: Mapping[str, Path], out: Path) -> list[str]:
    """Write `backend_plan.json` if any job has checked a back end, and sum it up in a few lines."""
    by_backend: dict[str, dict[str, BackendDocument]] = {}
    not_checked = []
    for job, folder in folders.items():
        path = folder / BackendDocument.file_name
        if files.is_file(path) and (found := read_document(BackendDocument, path)).complete:
            by_backend.setdefault(found.backend, {})[job] = found
        else:
            not_checked.append(job)
    if not by_backend:
        return []
    plans = [plan_for(backend, documents) for backend, documents in by_backend.items()]
    write_document(out, BackendPlanDocument(plans=plans, not_checked=not_checked))
    lines = [line for plan in plans for line in _lines(plan, len(by_backend[plan.backend]))]
    if not_checked:
        lines.append(f"not checked: {listing(not_checked)}")
    return lines


def _lines(plan: BackendPlan, jobs: int) -> list[str]:
    heading = f"{plan.backend} runs {len(plan.running):,} of {count(jobs, 'job')} today"
    if not plan.steps:
        return [heading]
    lines = [f"{heading}, and all with {count(len(plan.steps), 'more kernel')}:"]
    batch = []
    for step in plan.steps:
        batch.append(step.kernel)
        if step.unlocks:
            lines.append(
                f"  write {listing(batch, 3)}: {step.running:,} running, with {listing(step.unlocks, 3)}"
            )
            batch = []
    if len(lines) > _STEPS_SHOWN + 2:
        lines[_STEPS_SHOWN + 1 :] = [f"  and so on, in {BackendPlanDocument.file_name} and report.html"]
    return lines
