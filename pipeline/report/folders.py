"""Read the folder of a saved run or sweep."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from .. import files
from ..errors import InputError, Problem
from ..formats.backend import BackendDocument, BackendPlanDocument
from ..formats.document import Document
from ..formats.graph_breaks import GraphBreaksDocument
from ..formats.op_registry import OpRegistryDocument
from ..formats.ops import OpsDocument
from ..formats.patches import PatchesDocument
from ..formats.run import RunRecord, StageRecord, SweepRecord
from ..formats.selection import SelectionDocument
from ..formats.storage import load_document, read_document

T = TypeVar("T")
D = TypeVar("D", bound=Document)

CHANGES = "merge_patches/changes.diff"


@dataclass
class RunFolder:
    """The files of one run. Each is read when first asked for, and is `None` if the run did not write it."""

    path: Path
    for_report: bool = False
    """A report must not fail its run: a file that cannot be read is `None` too, and joins `problems`."""
    problems: list[Problem] = field(default_factory=list)

    @functools.cached_property
    def ops(self) -> OpsDocument | None:
        return self._document(OpsDocument, "resolve_ops")

    @functools.cached_property
    def selection(self) -> SelectionDocument | None:
        return self._document(SelectionDocument, "merge_selective")

    @functools.cached_property
    def patches(self) -> PatchesDocument | None:
        return self._document(PatchesDocument, "merge_patches")

    @functools.cached_property
    def breaks(self) -> GraphBreaksDocument | None:
        return self._document(GraphBreaksDocument, "emit_registry")

    @functools.cached_property
    def registry(self) -> OpRegistryDocument | None:
        return self._document(OpRegistryDocument, "emit_registry")

    @functools.cached_property
    def backend(self) -> BackendDocument | None:
        return self._document(BackendDocument, "emit_registry")

    @functools.cached_property
    def backend_plan(self) -> BackendPlanDocument | None:
        """Of a sweep's folder."""
        return self._document(BackendPlanDocument, "emit_registry")

    @functools.cached_property
    def stages(self) -> dict[str, StageRecord]:
        """For a job of a sweep, as its `run.json` has them."""
        record = self._document(RunRecord, ".")
        return record.stages if record else {}

    def diffs(self) -> dict[str, str]:
        """Read the hunks of each baked file."""
        data = self._read(CHANGES, files.read_bytes) or b""
        # Sources keep their own encodings, so not every byte is UTF-8.
        text = data.decode("utf-8", "backslashreplace").replace("\r\n", "\n")
        parts = re.split(r"\ndiff (?:-u|--git) a/(.*) b/\1(?=\n)", "\n" + text)
        bodies = ("".join(body.partition("\n@@")[1:]).strip("\n") for body in parts[2::2])
        return dict(zip(parts[1::2], bodies, strict=True))

    def config(self) -> dict[Any, Any] | None:
        """Read `run.yaml` as plain data."""
        return self._read("run.yaml", _read_mapping)

    def config_text(self) -> str | None:
        """Read `run.yaml` as text."""
        return self._read("run.yaml", files.read_text)

    def packages(self) -> dict[str, str]:
        """Read the version of each package that was installed."""
        packages = {}
        for line in (self._read("inputs/requirements.txt", files.read_text) or "").splitlines():
            name, _, version = line.partition("==")
            packages[name.strip()] = version.strip()
        return packages

    def _document(self, kind: type[D], stage: str) -> D | None:
        return self._read(f"{stage}/{kind.file_name}", functools.partial(read_document, kind))

    def _read(self, name: str, reader: Callable[[Path], T]) -> T | None:
        if not files.exists(self.path / name):
            return None
        try:
            return reader(self.path / name)
        except InputError as error:
            if not self.for_report:
                raise
            self.problems += error.problems
            return None


@dataclass(kw_only=True)
class Run(RunFolder):
    """A run's files, with its record."""

    record: RunRecord


@dataclass
class Sweep:
    """A sweep's folder, with its record."""

    path: Path
    record: SweepRecord

    def job_folders(self) -> dict[str, Path]:
        """Find the folders of the jobs that were started."""
        places = {job.name: files.inside(self.path, job.name) for job in self.record.jobs}
        return {name: place for name, place in places.items() if files.is_file(place / RunRecord.file_name)}


def is_sweep(folder: Path) -> bool:
    """Say whether a folder holds a sweep."""
    return files.is_file(folder / SweepRecord.file_name)


def read_run(folder: Path, record: object = None, *, for_report: bool = False) -> Run:
    """Open a run. `record` takes the place of its `run.json`."""
    return Run(folder, for_report, record=_record(RunRecord, folder, record))


def read_sweep(folder: Path, record: object = None) -> Sweep:
    """Open a sweep. `record` takes the place of its `sweep.json`."""
    return Sweep(folder, _record(SweepRecord, folder, record))


def _record(kind: type[D], folder: Path, given: object) -> D:
    if isinstance(given, kind):
        return given
    if given:
        return load_document(kind, given, kind.file_name)
    return read_document(kind, folder / kind.file_name)


def _read_mapping(path: Path) -> dict[Any, Any]:
    data = files.read_yaml(path)
    if not isinstance(data, dict):
        raise InputError(Problem("holds no configuration", files.show(path)))
    return data
