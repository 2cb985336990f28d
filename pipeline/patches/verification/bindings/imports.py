"""With neither a patcher nor a model: each changed module must import, if its original does."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ....formats.bindings import ImportFailure, ImportsRequest
from ....formats.stubs import stub_advice
from ....pysource.source import module_name
from ....wording import count, listing
from ...results import Baked
from ..findings import VerificationFindings
from ..recordings import ProbeAccess


def changed_modules(baked: Baked) -> list[str]:
    """Name the modules whose files a bake has changed."""
    return [module_name(file.path) for file in baked.files if file.old is not None]


def check_imports(
    probe: ProbeAccess, baked: Baked, overlay: Path, *, argv: Sequence[str], stubs: Sequence[str]
) -> VerificationFindings:
    """Import each changed module as the first of a new process, and the original of each that fails."""
    modules = changed_modules(baked)
    probe.progress("importing the baked source")
    failures = probe.ask(ImportsRequest(modules=modules, argv=list(argv)), overlay=overlay)
    found = VerificationFindings(imports=(len(modules) - len(failures), len(modules)))
    absent = [failure for failure in failures if failure.absent]
    others = [failure for failure in failures if not failure.absent]
    broken_before: list[ImportFailure] = []
    if others:
        probe.progress("importing the original source")
        broken_before = probe.ask(
            ImportsRequest(modules=[failure.module for failure in others], argv=list(argv))
        )
    excused = {failure.module for failure in broken_before}
    for error, names in _by_error([failure for failure in others if failure.module not in excused]).items():
        message = f"baked {listing(names, 3)} cannot be imported, though the original can: {error}"
        if places := records_behind(baked, names[0], error):
            message += f"\nbaked there: {listing(places)}"
        found.failures.append(message)
    found.warnings += not_imported([*absent, *broken_before], stubs)
    return found


def not_imported(failures: Sequence[ImportFailure], stubs: Sequence[str]) -> list[str]:
    """Write the warnings for what could not be checked, since it cannot be imported here at all."""
    warnings = []
    absent = [failure for failure in failures if failure.absent]
    if absent:
        packages = sorted({str(failure.absent) for failure in absent})
        names = [failure.module for failure in absent]
        headline = f"{count(len(names), 'name')} not checked, for want of {listing(packages)}"
        warnings.append(f"{headline}: {listing(names, 3)}\n{stub_advice(packages, stubs)}")
    for error, names in _by_error([failure for failure in failures if not failure.absent]).items():
        warnings.append(f"{listing(names, 3)} not checked, as the original source fails too: {error}")
    return warnings


def records_behind(baked: Baked, module: str, error: str) -> list[str]:
    """Find the records that concern the module which has raised an error, or else the one that fails."""
    by_module: dict[str, list[str]] = {}
    for record in baked.records:
        if record.file and record.definition and record.code:
            for name in {record.definition.module, record.code.module}:
                by_module.setdefault(name, []).append(record.patch.place)
    raised = (places for name, places in by_module.items() if f"(raised in {name}," in error)
    return next(raised, by_module.get(module, []))


def _by_error(failures: Sequence[ImportFailure]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for failure in failures:
        groups.setdefault(failure.error, []).append(failure.module)
    return groups
