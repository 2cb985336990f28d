"""What built-in stages make of all the jobs of a sweep: one selection, and summaries."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..errors import KilnError
from ..formats.run import SweepRecord, SweepSummary
from ..stages.protocol import Stage, SummarisingStage, UnitingStage
from . import folders
from .cache.hashes import hash_tree
from .config.schema import target_of
from .config.stage_groups import builtin_class, builtin_groups


def sweep_stages() -> dict[str, Stage[Any, Any]]:
    """Find the stages that write a folder beside a sweep's jobs, by name."""
    groups = builtin_groups()
    stages: dict[str, Stage[Any, Any]] = {}
    for name in groups.names:
        cls = builtin_class(target_of(groups.default_keys(name)))
        if cls is not None and issubclass(cls, UnitingStage | SummarisingStage):
            stages[name] = cls()
    return stages


def write_summaries(record: SweepRecord, folder: Path) -> None:
    """Write each stage's summary into the sweep's folder, and add it to the record."""
    for name, stage in sweep_stages().items():
        if not isinstance(stage, SummarisingStage) or not any(name in job.stages for job in record.jobs):
            continue
        work = folder / folders.WORK / name
        work.mkdir(parents=True)
        try:
            lines = stage.summarise({job.name: folder / job.name / name for job in record.jobs}, work)
        except KilnError as error:
            record.notes.append(f"{name} cannot sum up the jobs: {error}")
            continue
        if lines:
            summary = SweepSummary(lines=lines, outputs=hash_tree(work))
            record.summaries = {**(record.summaries or {}), name: summary}
            work.rename(folder / name)


def write_union(record: SweepRecord, folder: Path) -> None:
    """Write the union into the sweep's folder, and add it to the record. An obstacle becomes a note."""
    for name, stage in sweep_stages().items():
        stage_folders = {job.name: folder / job.name / name for job in record.jobs if name in job.stages}
        if not isinstance(stage, UnitingStage) or not stage_folders:
            continue
        work = folder / folders.WORK / name
        work.mkdir(parents=True)
        try:
            record.union = stage.unite(stage_folders, work)
        except KilnError as error:
            record.notes.append(f"there is no union of the selections: {error}")
            continue
        record.outputs = hash_tree(work)
        record.union_folder = name
        work.rename(folder / name)
