"""Find and read the ExecuTorch kernel libraries that will be linked."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from .... import files
from ....errors import InputError, Problem, nearest
from ....wording import listing
from ...kernel_keys import DEFAULT
from ...readers import read_kernel_library
from ...readers.kernel_library import library_entries, library_kernels
from ...runtime import BuildTarget
from ...validation import LibraryEntry
from .known_kernels import OPTIMIZED_KERNELS

_KEY = "merge_selective.kernel_libraries"
_OPTIMIZED = "optimized"
_READ = ("portable", "quantized")
_IN_WHEEL = {
    "portable": "kernels/portable/functions.yaml",
    "quantized": "kernels/quantized/quantized.yaml",
    "portable_custom": "kernels/portable/custom_ops.yaml",
    "et_copy": "kernels/portable/et_copy_ops.yaml",
    "cortex_m": "backends/cortex_m/ops/operators.yaml",
    "cadence": "backends/cadence/aot/functions.yaml",
    "cadence_fusion_g3": "backends/cadence/aot/functions_fusion_g3.yaml",
    "cadence_hifi": "backends/cadence/aot/functions_hifi.yaml",
    "cadence_vision": "backends/cadence/aot/functions_vision.yaml",
}
_NAMES = (*_READ, _OPTIMIZED, *list(_IN_WHEEL)[len(_READ) :])


@dataclass
class LinkedLibraries:
    """What the libraries of a build hold."""

    kernels: dict[str, list[str]] = field(default_factory=dict)
    """The kernel keys of each operator."""
    entries: dict[str, LibraryEntry] = field(default_factory=dict)
    unread: set[str] = field(default_factory=set)
    """The operators that have a kernel in a library whose sources have not been read."""
    warnings: list[str] = field(default_factory=list)
    is_complete: bool = True


def linked_libraries(target: BuildTarget) -> LinkedLibraries:
    """Read the libraries that a build names. Any other takes precedence over the portable one."""
    linked = LinkedLibraries(is_complete=bool(target.kernel_libraries))
    paths = [
        (name, _installed_file(_IN_WHEEL[name], target))
        for name in _IN_WHEEL
        if name in target.kernel_libraries
    ]
    for name, path in [*paths, *((None, path) for path in _project_files(target))]:
        if path is None:
            continue
        library = files.read_yaml(path)
        _add(linked, library_kernels(library, files.show(path)), is_read=name in _READ)
        linked.entries |= library_entries(library)
    if _OPTIMIZED in target.kernel_libraries:
        _add(linked, {operator: [DEFAULT] for operator in OPTIMIZED_KERNELS}, is_read=False)
    if absent := [name for name, path in paths if path is None]:
        linked.is_complete = False
        linked.warnings.append(
            f"only names are checked, not kernels: the {absent[0]} kernel library comes with ExecuTorch, "
            "which is not installed. Install torchkiln's `executorch` extra, "
            f"or give YAML files in `{_KEY}`."
        )
    return linked


def installed_libraries_with(operators: Iterable[str], target: BuildTarget) -> dict[str, list[str]]:
    """Name the wheel's libraries that have a kernel for each of these operators."""
    found: dict[str, list[str]] = {operator: [] for operator in operators}
    for name in _NAMES if found else ():
        held: Iterable[str] = OPTIMIZED_KERNELS
        if name != _OPTIMIZED:
            path = _installed_file(_IN_WHEEL[name], target)
            held = read_kernel_library(path) if path else ()
        for operator in found.keys() & set(held):
            found[operator].append(name)
    return found


def installed_release(target: BuildTarget) -> str | None:
    """Give the version of the ExecuTorch that is installed beside the model."""
    path = _installed_file("version.py", target)
    if path is None:
        return None
    found = re.search(r"""^__version__ = ["']([^"'+]+)""", files.read_text(path), re.MULTILINE)
    return found[1] if found else "of an unknown version"


def _add(linked: LinkedLibraries, kernels: dict[str, list[str]], *, is_read: bool) -> None:
    for operator, keys in kernels.items():
        linked.kernels[operator] = sorted({*linked.kernels.get(operator, ()), *keys})
    if not is_read:
        linked.unread.update(kernels)


def _installed_file(relative: str, target: BuildTarget) -> Path | None:
    for root in target.import_roots():
        if files.is_file(root / "executorch" / relative):
            return root / "executorch" / relative
    return None


def _project_files(target: BuildTarget) -> list[Path]:
    specs = [spec for spec in target.kernel_libraries if spec not in _NAMES]
    for spec in specs:
        if spec.isidentifier() and not files.exists(target.project.resolve(spec)):
            fix = f"Give a YAML file, or one of {listing(_NAMES, len(_NAMES))}."
            if meant := nearest(spec, _NAMES):
                fix = f"Did you mean '{meant}'?"
            raise InputError(Problem(f"{_KEY}: no library '{spec}'", fix=fix))
    return [file.path for file in target.project.expand(specs, key=_KEY, pattern="**/*.y*ml")]
