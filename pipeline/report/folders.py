"""Read the folder of a saved run or sweep."""

import contextlib
import functools
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

from .. import files
from ..errors import InputError, Problem
from .formats import Breaks, Ops, Patches, Registry, RunRecord, Selection, Stage, SweepRecord
from .shapes import check_shape

T = TypeVar("T")

FORMAT = 1
CHANGES = "merge_patches/changes.diff"


@dataclass
class Folder:
    """Files are read when first asked for, and one that the run did not write is `None`."""

    path: Path
    for_report: bool = False
    """A report must not fail its run: a file that cannot be read is `None` too, and joins `problems`."""
    problems: list[Problem] = field(default_factory=list)

    @functools.cached_property
    def ops(self) -> Ops | None:
        return self._json("resolve_ops/ops.json", Ops)

    @functools.cached_property
    def selection(self) -> Selection | None:
        return self._json("merge_selective/selection.json", Selection)

    @functools.cached_property
    def patches(self) -> Patches | None:
        return self._json("merge_patches/patches.json", Patches)

    @functools.cached_property
    def breaks(self) -> Breaks | None:
        return self._json("emit_registry/graph_breaks.json", Breaks)

    @functools.cached_property
    def registry(self) -> Registry | None:
        return self._json("emit_registry/op_registry.json", Registry)

    @functools.cached_property
    def stages(self) -> dict[str, Stage]:
        """For a job of a sweep, as its `run.json` has them."""
        record = self._json("run.json", RunRecord)
        return record["stages"] if record else {}

    def diffs(self) -> dict[str, str]:
        """The hunks of each baked file. Sources keep their own encodings, so not every byte is UTF-8."""
        text = (self._read(CHANGES, files.read_bytes) or b"").decode("utf-8", "backslashreplace")
        parts = re.split(r"\ndiff --git a/(.*) b/\1(?=\n)", "\n" + text.replace("\r\n", "\n"))
        bodies = ("".join(body.partition("\n@@")[1:]).strip("\n") for body in parts[2::2])
        return dict(zip(parts[1::2], bodies, strict=True))

    def config(self) -> dict[Any, Any] | None:
        return self._read("run.yaml", _mapping)

    def config_text(self) -> str | None:
        return self._read("run.yaml", files.read_text)

    def packages(self) -> dict[str, str]:
        lines = (self._read("inputs/requirements.txt", files.read_text) or "").splitlines()
        return {name.strip(): version.strip() for name, _, version in (x.partition("==") for x in lines)}

    def _json(self, name: str, shape: type[T]) -> T | None:
        return self._read(name, lambda path: _document(shape, path, quick=self.for_report))

    def _read(self, name: str, reader: Callable[[Path], T]) -> T | None:
        try:
            return reader(self.path / name) if files.exists(self.path / name) else None
        except InputError as error:
            if not self.for_report:
                raise
            self.problems += error.problems
            return None


@dataclass(kw_only=True)
class Run(Folder):
    record: RunRecord


@dataclass
class Sweep:
    path: Path
    record: SweepRecord

    def job_folders(self) -> dict[str, Path]:
        """Of the jobs that were started."""
        places = {job["name"]: files.inside(self.path, job["name"]) for job in self.record["jobs"]}
        return {name: place for name, place in places.items() if files.is_file(place / "run.json")}


def is_sweep(folder: Path) -> bool:
    return files.is_file(folder / "sweep.json")


def read_run(folder: Path, record: Any = None, *, for_report: bool = False) -> Run:
    return Run(folder, for_report, record=record or _document(RunRecord, folder / "run.json"))


def read_sweep(folder: Path, record: Any = None) -> Sweep:
    return Sweep(folder, record or _document(SweepRecord, folder / "sweep.json"))


def _document(shape: type[T], path: Path, *, quick: bool = False) -> T:
    """`quick` is for files that a stage has just written: a search for duplicate keys triples the time."""
    data = None
    if quick:
        with contextlib.suppress(ValueError, RecursionError):
            data = json.loads(files.read_bytes(path))
    if data is None:
        data = files.read_json(path, lines=False)
    files.refuse_other_format(data, files.show(path), FORMAT)
    check_shape(shape, data, files.show(path))
    return cast(T, data)


def _mapping(path: Path) -> dict[Any, Any]:
    data = files.read_yaml(path)
    if not isinstance(data, dict):
        raise InputError(Problem("holds no configuration", files.show(path)))
    return data
