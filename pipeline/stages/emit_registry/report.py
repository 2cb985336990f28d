"""What the parts of the stage have to say, and how they name files."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from ...registry import Portable
from ..model import baked_overlay
from ..protocol import StageContext


@dataclass
class Report:
    findings: list[str] = field(default_factory=list)
    """The clauses of the summary."""
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def portable_for(context: StageContext) -> Portable:
    """A baked file is named from the run's folder, since only that copy has the line that is meant."""
    overlay = baked_overlay(context)

    def label(path: Path) -> str:
        if overlay and path.is_relative_to(overlay):
            return f"merge_patches/overlay/{path.relative_to(overlay).as_posix()}"
        return context.project.label(path)

    return Portable(label, context.scratch)
