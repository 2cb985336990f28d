"""The files that a build of each runtime consumes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sized
from pathlib import Path

from .. import files
from ..errors import InputError, Problem, suggest
from .executorch import for_executorch, max_kernel_num_header, op_variants_header, prim_ops_header
from .libtorch import mobile_ops_header
from .selection import Selection
from .yaml_writer import dump_yaml

RUNTIMES = ("libtorch", "executorch")
YAML_NAME = "selected_operators.yaml"


def check_runtime(runtime: str) -> None:
    if runtime not in RUNTIMES:
        raise InputError(Problem(f"'{runtime}' is no runtime", fix=suggest(runtime, RUNTIMES)))


def write_outputs(
    selection: Selection,
    folder: Path,
    runtime: str = "libtorch",
    *,
    overloads: Iterable[str] = (),
    kernels: Mapping[str, Sized] | None = None,
) -> None:
    """The YAML, the comma list and the headers. `overloads` and `kernels` are those of a `Verdict`."""
    check_runtime(runtime)
    if runtime == "libtorch":
        texts = {"selected_mobile_ops.h": mobile_ops_header(selection, overloads)}
    else:
        selection = for_executorch(selection)
        texts = {
            "selected_op_variants.h": op_variants_header(selection),
            "selected_max_kernel_num.h": max_kernel_num_header(selection, kernels),
            "selected_prim_ops.h": prim_ops_header(selection),
        }
    texts[YAML_NAME] = dump_yaml(selection)
    texts["operators.txt"] = ",".join(sorted(selection.operators)) + "\n"
    for name, text in texts.items():
        files.write_text(Path(folder, name), text)
