"""Find a replacement that was written on top of another patch, which its saved original would skip."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from ...pysource.bindings import Function, position
from ...pysource.importtime import import_time, loaded_modules
from ...pysource.source import Source, SourceError
from ..planner.plan import PatchSite
from .registrations import RetiredRegistration
from .saves import SavedOriginal


def refuse_chain(site: PatchSite, saved: SavedOriginal, retired: Iterable[RetiredRegistration]) -> None:
    """Raise `SourceError` if a replacement's module saves the target after another patch is assigned."""
    saves = [(read.source, read.statement) for read in saved.expressions.values()]
    saves += [(taken.source, taken.statement) for taken in saved.imports if not taken.until_imported]
    for step in site.replacements:
        for source, statement in saves:
            if source is not step.code.source:
                continue
            for registration in retired:
                earlier = registration.steps[0]
                is_rival = earlier.target.key == site.target.key and earlier.code.key != step.code.key
                if is_rival and _is_assigned_before(registration, source, statement):
                    message = (
                        f"{source.label}:{statement.lineno} saves it after {earlier.patch.patch} is "
                        f"assigned, so {step.patch.patch} builds on that patch and not on the original"
                    )
                    raise SourceError(message, "List it as a `wrap`, as `torchkiln capture` writes it.")


def _is_assigned_before(registration: RetiredRegistration, source: Source, save: ast.stmt) -> bool:
    """A registration call only notes its patch, so only an assignment that runs at import counts."""
    assignment = registration.statement
    if not isinstance(assignment, ast.Assign):
        return False
    if isinstance(registration.source.top_level(assignment), Function | ast.ClassDef):
        return False
    if registration.source is source:
        return position(assignment) < position(save)
    above = [node for node in import_time(source).imports if position(node) < position(save)]
    return any(registration.source.name in loaded_modules(node, source.package) for node in above)
