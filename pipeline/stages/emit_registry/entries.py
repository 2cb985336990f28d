"""Write `graph_break_registry.json` and `registry_changes.json`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import cast

from ... import files
from ...errors import InputError, Problem
from ...files.filesystem import missing_file
from ...formats import codec
from ...formats.registry_changes import RegistryChanges
from ...formats.storage import write_document
from ...pysource.finder import Finder
from ...registry.changes import SyncChanges
from ...registry.entries import TORCH_REGISTRY, Registry, current_ids, dump_registry, read_registry
from ...registry.ids import IdScheme
from ...registry.scan import FUNCTIONS, Scan, scan_files
from ...registry.sources import find_module, find_sources
from ...registry.sync import sync_registry
from ...wording import count, listing
from ..protocol import StageContext
from .report import RegistryMessages
from .schema import TORCH, TORCH_HINTS, EmitRegistrySettings

_MOST_SHOWN = 20


@dataclass(kw_only=True)
class _CachedScan:
    scan: Scan
    covers_torch: bool
    """Whether it took in the source of a torch."""


@dataclass(kw_only=True)
class EmittedRegistry:
    """What the rest of the stage needs of the registry."""

    size: int
    ids_from: Registry
    """Where a break's ID is looked up first."""
    of_torch: Registry


def emit_entries(
    settings: EmitRegistrySettings, context: StageContext, report: RegistryMessages
) -> EmittedRegistry:
    """Scan the sources, and write both files."""
    torch_init = Finder(context.import_roots()).file_of(TORCH)
    torch_registry = _torch_registry(torch_init)
    baseline = _baseline(settings, context, torch_registry, has_torch=torch_init is not None)
    context.progress(f"scanning {listing(settings.scan)}")
    cached = _cached_scan(settings, context, torch_init)
    scan = cached.scan

    foreign: set[str] = set()
    if torch_registry and not cached.covers_torch:
        # A back end's scan cannot tell whether torch still has the calls for torch's entries.
        inherited = current_ids(baseline).items() & current_ids(torch_registry).items()
        foreign = {gb_type for gb_type, _ in inherited}
    registry, changes = sync_registry(baseline, scan, ids=cast(IdScheme, settings.ids), foreign=foreign)

    files.write_text(context.out / "graph_break_registry.json", dump_registry(registry))
    document = RegistryChanges(
        files=scan.file_count, calls=len(scan.calls), entries=len(registry), **vars(changes)
    )
    write_document(context.out, document)
    report.findings.append(_summary(settings, registry, changes))
    _report_problems(settings, scan, changes, report)
    emitted = EmittedRegistry(size=len(registry), ids_from=registry, of_torch=torch_registry or {})
    if torch_registry is None and settings.baseline == TORCH:
        # IDs that were counted out here would be taken for torch's.
        emitted.ids_from = {}
    return emitted


def _torch_registry(torch_init: Path | None) -> Registry | None:
    if torch_init and files.is_file(torch_init.parent / TORCH_REGISTRY):
        return read_registry(torch_init.parent / TORCH_REGISTRY, keep_copy=False)
    return None


def _baseline(
    settings: EmitRegistrySettings, context: StageContext, of_torch: Registry | None, *, has_torch: bool
) -> Registry:
    if settings.baseline is None:
        return {}
    if settings.baseline != TORCH:
        path = context.project.resolve(settings.baseline)
        if not files.is_file(path):
            fix = missing_file(path).fix or "To start a registry, set it to null."
            raise InputError(Problem(f"emit_registry.baseline: '{settings.baseline}' is no file", fix=fix))
        return read_registry(path)
    if of_torch is None and has_torch:
        # Older releases have no registry.
        return {}
    if of_torch is None:
        message = f"emit_registry.baseline: {context.python.executable} has no torch with a {TORCH_REGISTRY}"
        raise InputError(Problem(message, fix="Name a file, or set it to null."))
    return of_torch


def _cached_scan(
    settings: EmitRegistrySettings, context: StageContext, torch_init: Path | None
) -> _CachedScan:
    is_default = False
    roots = context.import_roots()
    if torch_init and settings.scan == [TORCH] and settings.hint_module == TORCH_HINTS:
        # Without the project's roots in the key, all variants share the default scan.
        is_default = True
        roots = [torch_init.parents[1]]
    key = [settings.scan, settings.functions, settings.hint_module, [str(root) for root in roots]]
    data = context.memo(
        "graph-break-scan", key, lambda: codec.dump(_scan(settings, context, roots)), always=is_default
    )
    return codec.restore(_CachedScan, data)


def _scan(settings: EmitRegistrySettings, context: StageContext, roots: list[Path]) -> _CachedScan:
    sources = find_sources(settings.scan, context.project, roots, "emit_registry.scan")
    if settings.hint_module == TORCH_HINTS:
        hints = Finder(roots).file_of(TORCH_HINTS)
    else:
        hints = find_module(settings.hint_module, context.project, roots, "emit_registry.hint_module")
    scan = scan_files(sources, functions=settings.functions or FUNCTIONS, roots=roots, hint_module=hints)
    covers_torch = any(file.path.parts[-2:] == ("_dynamo", "symbolic_convert.py") for file in sources)
    return _CachedScan(scan=scan, covers_torch=covers_torch)


def _summary(settings: EmitRegistrySettings, registry: Registry, changes: SyncChanges) -> str:
    if not settings.scan:
        return "no source scanned"
    kinds = (("new", changes.new), ("changed", changes.changed), ("renamed", changes.renamed))
    clauses = [f"{len(entries)} {kind}" for kind, entries in kinds if entries] or ["up to date"]
    if changes.orphaned and settings.scan != [TORCH]:
        clauses.append(f"{len(changes.orphaned)} orphaned")
    return f"{count(len(registry), 'registry entry', 'registry entries')} ({', '.join(clauses)})"


def _report_problems(
    settings: EmitRegistrySettings, scan: Scan, changes: SyncChanges, report: RegistryMessages
) -> None:
    # What torch's own source leaves open is not the user's to mend. It is in registry_changes.json.
    if settings.scan != [TORCH]:
        report.warnings += _shown(changes.gaps())
    if settings.check:
        report.failures += _shown(changes.faults())
    else:
        report.warnings += _shown(changes.faults())
    if not scan.calls and (settings.scan or settings.check):
        names = listing(settings.functions or FUNCTIONS)
        message = f"emit_registry.scan: no call of {names} in {count(scan.file_count, 'file')}"
        report.warnings.append(str(Problem(message, fix="Check it, and emit_registry.functions.")))
    if settings.check and (outdated := changes.outdated()):
        if settings.baseline in (None, TORCH):
            fix = "Keep this run's emit_registry/graph_break_registry.json, and set the baseline to it."
        else:
            fix = f"Copy this run's emit_registry/graph_break_registry.json to {settings.baseline}."
        report.failures += [*_shown(outdated), f"the baseline is out of date. {fix}"]


def _shown(problems: list[Problem]) -> list[str]:
    shown = [str(problem) for problem in problems[:_MOST_SHOWN]]
    if len(problems) > _MOST_SHOWN:
        shown.append(
            f"{len(problems) - _MOST_SHOWN} more of these are in emit_registry/registry_changes.json"
        )
    return shown
