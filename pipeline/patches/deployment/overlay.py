"""Write an overlay, and read a saved one by its `patches.json`. What is read is untrusted."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ... import files
from ...errors import InputError, Problem
from ...formats.patches import OverlayFile, PatchesDocument
from ...formats.storage import read_document
from .journal import digest

if TYPE_CHECKING:
    from ..results import BakedFile


@dataclass(frozen=True)
class SavedOverlay:
    """The baked files of a run."""

    folder: Path
    files: Sequence[OverlayFile]

    def content(self, file: OverlayFile) -> bytes:
        """Read one of the files. One that is not as the run wrote it is an `InputError`."""
        path = files.inside(self.folder, file.path)
        data = files.read_bytes(path)
        if digest(data) != file.after:
            fix = "Build the variant again."
            raise InputError(Problem("has changed since the run", files.show(path), fix=fix))
        return data


def write_overlay(folder: Path, baked: Iterable[BakedFile]) -> None:
    """Write each baked file below a folder, at its path below its import root."""
    for file in baked:
        files.write_bytes(files.inside(folder, file.path), file.new)


def read_overlay(stage_folder: Path, sources: Sequence[str] = ()) -> SavedOverlay | None:
    """Open the overlay in a folder of `merge_patches`, or return `None` if that has no `patches.json`.

    `sources` are those of its run.
    """
    path = stage_folder / PatchesDocument.file_name
    if not path.exists():
        return None
    listed = read_document(PatchesDocument, path).files
    check_listing(listed, files.show(path))
    # Stage files hold no absolute path, so such a root is given by its place in `sources`.
    numbered = {f"sources[{place}]": spec for place, spec in enumerate(sources)}
    rooted = [dataclasses.replace(file, root=numbered.get(file.root, file.root)) for file in listed]
    return SavedOverlay(stage_folder / "overlay", rooted)


def check_listing(listed: Sequence[OverlayFile], name: str) -> None:
    """Refuse a list of anything but modules below their import roots, each once. `name` is its file's."""
    problems = []
    for file in listed:
        if not _is_module_path(file.path) or "\0" in file.root:
            problems.append(Problem(f"{file.path!r} is not the path of a module below an import root", name))
    for path, times in Counter(file.path for file in listed).items():
        if times > 1:
            problems.append(Problem(f"{path!r} is listed twice", name))
    if problems:
        raise InputError(*problems)


def _is_module_path(path: str) -> bool:
    parts = path.split("/")
    plain = all(part and part.isprintable() and not part.startswith(".") for part in parts)
    return plain and path.endswith(".py")
