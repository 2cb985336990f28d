"""The one selection for all the jobs of a sweep, from the built-in stage that can make it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..errors import KilnError
from ..formats.run import SweepRecord
from ..stages.protocol import UnitingStage
from . import folders
from .cache.hashes import hash_tree
from .config.schema import target_of
from .config.stage_groups import builtin_class, builtin_groups


def uniting_stages() -> dict[str, UnitingStage[Any, Any]]:
    """Find the stages that write a folder beside a sweep's jobs, by name."""
    groups = builtin_groups()
    stages = {}
    for name in groups.names:
        cls = builtin_class(target_of(groups.default_keys(name)))
        if cls is not None and issubclass(cls, UnitingStage):
            stages[name] = cls()
    return stages


def write_union(record: SweepRecord, folder: Path) -> None:
    """Write the union into the sweep's folder, and add it to the record. An obstacle becomes a note."""
    for name, stage in uniting_stages().items():
        stage_folders = {job.name: folder / job.name / name for job in record.jobs if name in job.stages}
        if not stage_folders:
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
