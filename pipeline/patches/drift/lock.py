"""The lock beside a manifest: what each original looked like when the patches were last accepted."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ... import files
from ...errors import InputError, Problem
from ...schema import from_data

FORMAT = 1
SUFFIX = ".lock"


@dataclass(frozen=True, kw_only=True)
class Original:
    module: str
    name: str
    """Its qualified name in that module."""
    fingerprint: str
    source: list[str] = field(default_factory=list)
    """Its lines, from which upstream's diff is made once the old release is gone."""

    @property
    def place(self) -> str:
        return f"{self.module}.{self.name}"


Lock = dict[str, Original | None]
"""By target. `None`: the patch creates it."""


def lock_path(manifest: Path) -> Path:
    return manifest.with_name(manifest.name + SUFFIX)


def read_lock(path: Path) -> Lock | None:
    """`None` if there is no such file."""
    if not files.is_file(path):
        return None
    data, name = files.read_json(path), files.show(path)
    files.refuse_other_format(data, name, FORMAT)
    version = data.get("format") if isinstance(data, Mapping) else None
    if version != FORMAT or not isinstance(data.get("originals"), Mapping):
        raise InputError(Problem("is not a lock", name, fix="Delete it, and run `torchkiln lock`."))
    return {target: _original(entry, name, target) for target, entry in data["originals"].items()}


def _original(entry: object, file: str, target: str) -> Original | None:
    if entry is None:
        return None
    checked = from_data(Original, entry, file=file, key=target, line=files.line_of(entry))
    # The schema reader trims text, and indentation matters here.
    lines = entry.get("source") if isinstance(entry, Mapping) else None
    return Original(**{**asdict(checked), "source": [*map(str, lines)] if isinstance(lines, list) else []})


def write_lock(path: Path, lock: Lock) -> None:
    originals = {target: each and asdict(each) for target, each in sorted(lock.items())}
    files.write_json(path, {"format": FORMAT, "originals": originals})
