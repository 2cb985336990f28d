"""The files of a saved run or sweep: where each lies, the keys that this package reads, and their reader."""

import contextlib
import functools
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict, TypeVar, cast

from .. import files
from ..errors import InputError, Problem
from .shapes import check_shape

T = TypeVar("T")

FORMAT = 1
CHANGES = "merge_patches/changes.diff"


class Stage(TypedDict):
    status: str
    reason: str
    summary: str
    seconds: float
    warnings: list[str]
    errors: list[str]
    measurements: dict[str, Any]
    outputs: dict[str, str]


class Input(TypedDict):
    sha256: str | None
    copy: str | None


class Record(TypedDict):
    id: str
    status: str
    started: str
    seconds: float


class RunRecord(Record):
    variant: str
    error: str | None
    commit: str | None
    versions: dict[str, str]
    stages: dict[str, Stage]
    inputs: dict[str, Input]


class Job(TypedDict):
    name: str
    overrides: list[str]
    status: str
    cause: str | None
    seconds: float
    stages: dict[str, str]


class Contribution(TypedDict):
    name: str
    operators: int
    adds: list[str]


class SweepUnion(TypedDict):
    operators: int
    variants: list[Contribution]


class SweepRecord(Record):
    jobs: list[Job]
    union: SweepUnion | None
    outputs: dict[str, str]
    notes: list[str]


class Origin(TypedDict):
    kind: str
    name: str


class Named(TypedDict):
    name: str
    origins: list[Origin]


class Use(Named):
    root: bool
    modes: list[str]
    dtypes: list[str]
    count: int
    schema: str
    inside: list[str]


class Absent(TypedDict):
    name: str
    origin: str


class Cost(TypedDict):
    operators: list[str]
    bytes_kept: int
    flops_recomputed: int


class Plan(TypedDict, total=False):
    """Either its figures or its error."""

    operators: list[str]
    bytes_kept: int
    flops_recomputed: int
    gradients_equal: bool | None
    error: str


class _Study(TypedDict, total=False):
    reason: str
    blocks: list[str]
    budget: int | None
    plans: dict[str, Plan]
    frontier: list[Cost]


class Checkpoint(_Study):
    save_ops: list[Named]


class Ops(TypedDict):
    operators: list[Use]
    absent: list[Absent]
    checkpoint: Checkpoint


class _Family(TypedDict, total=False):
    overloads: list[str]


class Selected(_Family):
    name: str
    is_root_operator: bool
    is_used_for_training: bool
    include_all_overloads: bool
    inputs: list[str]


class Selection(TypedDict):
    runtime: str
    include_all_operators: bool
    operators: list[Selected]


class Patch(TypedDict):
    target: str
    patch: str
    kind: str
    status: str
    reason: str | None
    when: str | None
    why: str | None
    manifest: str
    manifest_line: int | None
    file: str | None
    reached: bool | None


class BakedFile(TypedDict):
    path: str


class Patches(TypedDict):
    patches: list[Patch]
    files: list[BakedFile]


class Frame(TypedDict):
    file: str | None
    line: int | None
    function: str | None
    source: str | None


class Reason(TypedDict):
    id: str | None
    type: str
    explanation: str
    hints: list[str]
    link: str | None


class Break(Reason, Frame):
    modes: list[str]
    leads_to: list[Reason]
    stack: list[Frame]


class Breaks(TypedDict):
    modes: list[str]
    complete: bool
    breaks: list[Break]


class Nodes(TypedDict):
    places: list[Frame]


class Verdict(TypedDict):
    status: str
    basis: str
    advice: str
    uses: list[Nodes]


class Classified(TypedDict):
    name: str
    schema: str | None
    inductor: Verdict | None


class Registry(TypedDict):
    missing: list[str]
    operators: list[Classified]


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
    if isinstance(data, dict) and data.get("format", FORMAT) != FORMAT:
        message = f"has format {data['format']!r}, and this torchkiln reads format {FORMAT}"
        raise InputError(Problem(message, files.show(path), fix="Upgrade torchkiln to open it."))
    check_shape(shape, data, files.show(path))
    return cast(T, data)


def _mapping(path: Path) -> dict[Any, Any]:
    data = files.read_yaml(path)
    if not isinstance(data, dict):
        raise InputError(Problem("holds no configuration", files.show(path)))
    return data
