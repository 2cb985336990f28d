"""Find and read the ExecuTorch kernel libraries that the settings name."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ... import files
from ...errors import InputError, Problem, nearest
from ...selective import read_kernel_library
from ..protocol import StageContext

_KEY = "merge_selective.kernel_libraries"
_IN_WHEEL = {
    "portable": "executorch/kernels/portable/functions.yaml",
    "quantized": "executorch/kernels/quantized/quantized.yaml",
}


def library_kernels(
    specs: Sequence[str], context: StageContext
) -> tuple[dict[str, list[str]] | None, list[str]]:
    """The kernel keys of each operator, or `None` if that cannot be known here; and warnings."""
    shipped = {spec: _installed(_IN_WHEEL[spec], context) for spec in specs if spec in _IN_WHEEL}
    kernels: dict[str, list[str]] = {}
    for path in [*filter(None, shipped.values()), *_own_files(specs, context)]:
        for name, keys in read_kernel_library(path).items():
            kernels[name] = sorted({*kernels.get(name, ()), *keys})
    if absent := [spec for spec, path in shipped.items() if path is None]:
        return None, [
            f"only names are checked, not kernels: the {absent[0]} kernel library comes with ExecuTorch, "
            "which is not installed. Install torchkiln's `executorch` extra, "
            f"or give YAML files in `{_KEY}`."
        ]
    return kernels if specs else None, []


def _installed(relative: str, context: StageContext) -> Path | None:
    return next((root / relative for root in context.import_roots() if files.is_file(root / relative)), None)


def _own_files(specs: Sequence[str], context: StageContext) -> list[Path]:
    own = [spec for spec in specs if spec not in _IN_WHEEL]
    for spec in own:
        if spec.isidentifier() and not files.exists(context.project.resolve(spec)):
            meant = nearest(spec, _IN_WHEEL)
            fix = f"Did you mean '{meant}'?" if meant else "Give portable, quantized or a YAML file."
            raise InputError(Problem(f"{_KEY}: no library '{spec}'", fix=fix))
    return [each.path for each in context.project.expand(own, key=_KEY, pattern="**/*.y*ml")]
