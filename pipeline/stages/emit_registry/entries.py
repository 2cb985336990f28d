"""Write `graph_break_registry.json` and `registry_changes.json`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any

from ... import files
from ...errors import InputError, Problem
from ...registry import (
    TORCH_REGISTRY,
    Changes,
    Registry,
    Scan,
    current_ids,
    dump_registry,
    find_module,
    find_sources,
    read_registry,
    scan_files,
    sync_registry,
)
from ...registry.locate import module_file
from ...registry.scan import FUNCTIONS
from ...wording import count, listing
from ..protocol import StageContext
from .report import Report
from .schema import TORCH, TORCH_HINTS, EmitRegistrySettings

_MOST_SHOWN = 20


def emit_entries(
    settings: EmitRegistrySettings, context: StageContext, report: Report
) -> tuple[Registry, Registry]:
    """The emitted registry, and torch's own."""
    package = module_file([TORCH], context.import_roots())
    own = package.parent / TORCH_REGISTRY if package else None
    torch_registry = read_registry(own, keep_copy=False) if own and files.is_file(own) else None
    baseline = _baseline(settings, context, torch_registry)
    context.progress(f"scanning {listing(settings.scan)}")
    scan, covers_torch = _scan(settings, context, package)
    # A back end's scan cannot tell whether torch still has the calls for torch's entries.
    inherited = current_ids(baseline).items() & current_ids(torch_registry or {}).items()
    foreign = set() if covers_torch else {gb_type for gb_type, _ in inherited}
    ids: Any = settings.ids
    registry, changes = sync_registry(baseline, scan, ids=ids, foreign=foreign)
    files.write_text(context.out / "graph_break_registry.json", dump_registry(registry))
    totals = {"format": 1, "files": scan.file_count, "calls": len(scan.calls), "entries": len(registry)}
    files.write_json(context.out / "registry_changes.json", {**totals, **asdict(changes)})
    report.findings.append(_summary(registry, changes, is_own=settings.scan != [TORCH]))
    _judge(settings, scan, changes, report)
    return registry, torch_registry or {}


def _baseline(settings: EmitRegistrySettings, context: StageContext, of_torch: Registry | None) -> Registry:
    if settings.baseline is None:
        return {}
    if settings.baseline != TORCH:
        path = context.project.resolve(settings.baseline)
        if not files.is_file(path):
            fix = files.reading.missing_file(path).fix or "To start a registry, set it to null."
            raise InputError(Problem(f"emit_registry.baseline: '{settings.baseline}' is no file", fix=fix))
        return read_registry(path)
    if of_torch is None:
        message = f"emit_registry.baseline: {context.python.executable} has no torch with a {TORCH_REGISTRY}"
        raise InputError(Problem(message, fix="Name a file, or set it to null."))
    return of_torch


def _scan(settings: EmitRegistrySettings, context: StageContext, package: Path | None) -> tuple[Scan, bool]:
    """The scan, and whether it took in the source of a torch."""
    is_default = package is not None and (settings.scan, settings.hint_module) == ([TORCH], TORCH_HINTS)
    # Without the project's roots in the key, all variants share the default scan.
    roots = [package.parents[1]] if package and is_default else context.import_roots()

    def compute() -> dict[str, Any]:
        sources = find_sources(settings.scan, context.project, roots, "emit_registry.scan")
        if settings.hint_module == TORCH_HINTS:
            hints = module_file(TORCH_HINTS.split("."), roots)
        else:
            hints = find_module(settings.hint_module, context.project, roots, "emit_registry.hint_module")
        scan = scan_files(sources, functions=settings.functions or FUNCTIONS, roots=roots, hint_module=hints)
        covers_torch = any(each.path.parts[-2:] == ("_dynamo", "symbolic_convert.py") for each in sources)
        return {"scan": asdict(scan), "covers_torch": covers_torch}

    key = [settings.scan, settings.functions, settings.hint_module, [str(root) for root in roots]]
    found = context.memo("graph-break-scan", key, compute, always=is_default)
    return Scan.from_json(found["scan"]), found["covers_torch"]


def _summary(registry: Registry, changes: Changes, *, is_own: bool) -> str:
    kinds = {"new": changes.new, "changed": changes.changed, "renamed": changes.renamed}
    news = ", ".join(f"{len(found)} {kind}" for kind, found in kinds.items() if found)
    orphans = f", {len(changes.orphaned)} orphaned" if changes.orphaned and is_own else ""
    return f"{count(len(registry), 'registry entry', 'registry entries')} ({news or 'up to date'}{orphans})"


def _judge(settings: EmitRegistrySettings, scan: Scan, changes: Changes, report: Report) -> None:
    # What torch's own source leaves open is not the user's to mend. It is in the change report.
    report.warnings += _shown([each for each in changes.gaps() if settings.scan != [TORCH]])
    (report.failures if settings.check else report.warnings).extend(_shown(changes.faults()))
    if not scan.calls and (settings.scan or settings.check):
        names = listing(settings.functions or FUNCTIONS)
        message = f"emit_registry.scan: no call of {names} in {count(scan.file_count, 'file')}"
        report.warnings.append(str(Problem(message, fix="Check it, and emit_registry.functions.")))
    if settings.check and (outdated := changes.outdated()):
        is_own = settings.baseline not in (None, TORCH)
        fix = (
            f"Copy this run's emit_registry/graph_break_registry.json to {settings.baseline}."
            if is_own
            else "Keep this run's emit_registry/graph_break_registry.json, and set the baseline to it."
        )
        report.failures += [*_shown(outdated), f"the baseline is out of date. {fix}"]


def _shown(problems: list[Problem]) -> list[str]:
    more = len(problems) - _MOST_SHOWN
    rest = [f"{more} more of these are in emit_registry/registry_changes.json"] if more > 0 else []
    return [*map(str, problems[:_MOST_SHOWN]), *rest]
