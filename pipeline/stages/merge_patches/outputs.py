"""The stage's files, and the result that it hands on."""

from __future__ import annotations

import os
from pathlib import Path

from ... import files
from ...formats.patches import ENVIRONMENT, DriftEntry, OverlayFile, PatchEntry, PatchesDocument
from ...patches import Baked, BakedFile, Drift, Record, dump_manifest
from ...patches.deployment.journal import digest
from ...patches.deployment.overlay import write_overlay
from ...patches.drift.report import DriftReport
from ...patches.verification.findings import VerificationFindings
from .schema import MergePatchesResult, PatchStatus


def write_source(out: Path, baked: Baked) -> None:
    """Write the overlay and its diff, and a manifest of the patches that failed, if any did."""
    (out / "overlay").mkdir()
    write_overlay(out / "overlay", baked.files)
    files.write_bytes(out / "changes.diff", baked.diff())
    if baked.failures:
        files.write_text(out / "failed.yaml", _failed_manifest(baked))


def _failed_manifest(baked: Baked) -> str:
    """Give records to correct and feed back, with what went wrong above them."""
    comments = []
    for failure in baked.failures:
        for line in str(failure.problem).splitlines():
            printable = "".join(letter if letter.isprintable() else "?" for letter in line)
            comments.append(f"# {printable}\n")
    return "".join(comments) + dump_manifest(failure.patch for failure in baked.failures)


def write_drift(out: Path, drift: DriftReport) -> None:
    """Write upstream's changes to the originals, if there are any."""
    if diff := drift.diff():
        files.write_text(out / "drift.diff", diff)


def patches_document(
    baked: Baked, verified: VerificationFindings, drift: DriftReport, project: files.Project, *, written: bool
) -> PatchesDocument:
    """Make the contents of `patches.json`. `written`: there is an overlay, whose files it lists."""
    overlay = []
    if written:
        overlay = [_file_entry(file, project) for file in baked.files]
    return PatchesDocument(
        patches=[_patch_entry(record, verified.reached.get(n)) for n, record in enumerate(baked.records)],
        files=overlay,
        verification=verified.checks,
        drift=[*map(_drift_entry, drift.drifts), *(_drift_entry(one, True) for one in drift.carried)],
        bindings=verified.bindings,
    )


def stage_result(document: PatchesDocument) -> MergePatchesResult:
    """Pick from the document what later stages get."""
    statuses = [
        PatchStatus(
            target=entry.target,
            patch=entry.patch,
            kind=entry.kind,
            status=entry.status,
            definition=entry.definition,
        )
        for entry in document.patches
    ]
    return MergePatchesResult(files=[file.path for file in document.files], patches=statuses)


def _patch_entry(record: Record, reached: bool | None) -> PatchEntry:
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


def _file_entry(file: BakedFile, project: files.Project) -> OverlayFile:
    root = _root_name(file.root, project)
    return OverlayFile(path=file.path, root=root, before=digest(file.old), after=digest(file.new))


def _root_name(root: Path, project: files.Project) -> str:
    """Name an import root as it is configured, but never by an absolute path."""
    for place, spec in enumerate([*project.sources, ".", f"{files.BUILTIN}models"]):
        if project.resolve(spec) != root:
            continue
        if os.path.isabs(spec):
            return f"sources[{place}]"
        return spec
    return ENVIRONMENT


def _drift_entry(drift: Drift, carried: bool | None = None) -> DriftEntry:
    return DriftEntry(
        target=drift.patch.target,
        manifest=drift.patch.manifest,
        kind=drift.kind,
        was=drift.old.place if drift.old else None,
        now=drift.new.place if drift.new else None,
        diff=drift.diff(),
        carried=carried,
    )
