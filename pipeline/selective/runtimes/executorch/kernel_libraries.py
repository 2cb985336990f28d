"""Find and read the ExecuTorch kernel libraries that will be linked."""

from __future__ import annotations

from pathlib import Path

from .... import files
from ....errors import InputError, Problem, nearest
from ...readers import read_kernel_library
from ...runtime import BuildTarget

_KEY = "merge_selective.kernel_libraries"
_IN_WHEEL = {
    "portable": "executorch/kernels/portable/functions.yaml",
    "quantized": "executorch/kernels/quantized/quantized.yaml",
}


def library_kernels(target: BuildTarget) -> tuple[dict[str, list[str]] | None, list[str]]:
    """Return the kernel keys of each operator, or `None` if they cannot be known here; and warnings."""
    if not target.kernel_libraries:
        return None, []
    paths = []
    absent = []
    for name in target.kernel_libraries:
        if name not in _IN_WHEEL:
            continue
        if path := _installed_file(_IN_WHEEL[name], target):
            paths.append(path)
        else:
            absent.append(name)
    kernels: dict[str, list[str]] = {}
    for path in [*paths, *_project_files(target)]:
        for operator, keys in read_kernel_library(path).items():
            kernels[operator] = sorted({*kernels.get(operator, ()), *keys})
    if absent:
        warning = (
            f"only names are checked, not kernels: the {absent[0]} kernel library comes with ExecuTorch, "
            "which is not installed. Install torchkiln's `executorch` extra, "
            f"or give YAML files in `{_KEY}`."
        )
        return None, [warning]
    return kernels, []


def _installed_file(relative: str, target: BuildTarget) -> Path | None:
    for root in target.import_roots():
        if files.is_file(root / relative):
            return root / relative
    return None


def _project_files(target: BuildTarget) -> list[Path]:
    specs = [spec for spec in target.kernel_libraries if spec not in _IN_WHEEL]
    for spec in specs:
        if spec.isidentifier() and not files.exists(target.project.resolve(spec)):
            fix = "Give portable, quantized or a YAML file."
            if meant := nearest(spec, _IN_WHEEL):
                fix = f"Did you mean '{meant}'?"
            raise InputError(Problem(f"{_KEY}: no library '{spec}'", fix=fix))
    return [file.path for file in target.project.expand(specs, key=_KEY, pattern="**/*.y*ml")]
