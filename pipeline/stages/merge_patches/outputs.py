"""The stage's files."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from ... import files
from ...formats.patches import ENVIRONMENT, OverlayFile, PatchEntry
from ...patches import Baked, BakedFile, Record, dump_manifest
from ...patches.applying.journal import digest


def write_overlay(folder: Path, baked: Iterable[BakedFile]) -> None:
    for file in baked:
        files.write_bytes(files.inside(folder, file.path), file.new)


def write_source(out: Path, baked: Baked) -> None:
    (out / "overlay").mkdir()
    write_overlay(out / "overlay", baked.files)
    files.write_bytes(out / "changes.diff", baked.diff())


def write_failed(out: Path, baked: Baked) -> None:
    """A manifest to mend and feed back, with what went wrong above it."""
    reasons = [line for each in baked.failures for line in str(each.problem).splitlines()]
    comments = "".join(f"# {''.join(c if c.isprintable() else '?' for c in line)}\n" for line in reasons)
    files.write_text(out / "failed.yaml", comments + dump_manifest(each.patch for each in baked.failures))


def patch_entry(record: Record, reached: bool | None) -> PatchEntry:
    patch = record.patch
    return PatchEntry(
        target=patch.target,
        patch=patch.patch,
        status=record.status,
        reason=record.reason,
        kind=patch.kind,
        when=patch.when.text if patch.when else None,
        force=patch.force,
        why=patch.why,
        manifest=patch.manifest,
        manifest_line=patch.line,
        definition=record.definition.name if record.definition else None,
        file=record.file,
        line=record.line,
        retired=list(record.retired),
        reached=reached,
    )


def file_entry(file: BakedFile, project: files.Project) -> OverlayFile:
    root = _root_name(file.root, project)
    after = hashlib.sha256(file.new).hexdigest()
    return OverlayFile(path=file.path, root=root, before=digest(file.old), after=after)


def _root_name(root: Path, project: files.Project) -> str:
    """As it is configured, but never an absolute path."""
    for place, spec in enumerate([*project.sources, ".", f"{files.BUILTIN}models"]):
        if project.resolve(spec) == root:
            return f"sources[{place}]" if os.path.isabs(spec) else spec
    return ENVIRONMENT
