"""A saved run's overlay, checked against its `patches.json`. Both are untrusted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ... import files
from ...errors import InputError, Problem
from ...schema import from_data
from .journal import digest

ENVIRONMENT = "environment"
"""The import root of a file that was found in the interpreter's own path."""


@dataclass(frozen=True, kw_only=True)
class OverlayFile:
    path: str
    """Below `overlay/`, and below its import root."""
    root: str
    before: str | None
    """SHA-256 of the file that was baked; `None` for an added one."""
    after: str


def list_overlay(patches_json: Any, name: str, sources: Sequence[str] = ()) -> list[OverlayFile]:
    """The files that a `patches.json` lists. `name` is its path, and `sources` are those of its run."""
    listed = patches_json.get("files") if isinstance(patches_json, dict) else None
    if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
        raise InputError(Problem("has no list of `files`", name, fix="Build the variant again."))
    keys = ("path", "root", "before", "after")
    known = [{key: each[key] for key in keys if key in each} for each in listed]
    found: list[OverlayFile] = from_data(list[OverlayFile], known, file=name, key="files")
    problems = [
        Problem(f"{each.path!r} is not the path of a module below an import root", name)
        for each in found
        if not _is_module_path(each.path) or "\0" in each.root
    ]
    repeats = Counter(each.path for each in found)
    problems += [Problem(f"{path!r} is listed twice", name) for path, times in repeats.items() if times > 1]
    if problems:
        raise InputError(*problems)
    # Stage files hold no absolute path, so such a root is given by its place in `sources`.
    numbered = {f"sources[{place}]": spec for place, spec in enumerate(sources)}
    return [replace(each, root=numbered.get(each.root, each.root)) for each in found]


def read_baked(overlay: Path, file: OverlayFile) -> bytes:
    path = files.inside(overlay, file.path)
    data = files.read_bytes(path)
    if digest(data) != file.after:
        raise InputError(
            Problem("has changed since the run", files.show(path), fix="Build the variant again.")
        )
    return data


def _is_module_path(path: str) -> bool:
    parts = path.split("/")
    plain = all(part and part.isprintable() and not part.startswith(".") for part in parts)
    return plain and path.endswith(".py")
