"""The files that a selective build consumes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sized
from pathlib import Path

from .. import files
from ..formats.runtime import DEFAULT_RUNTIME
from .runtimes import get_runtime
from .selection import Selection

YAML_NAME = "selected_operators.yaml"


def dump_yaml(selection: Selection) -> str:
    """Return a selection as YAML. It is ASCII, as torchgen opens the file in the locale's encoding."""
    return files.dump_yaml(selection.to_dict(), wrap=False, portable=True)


def write_outputs(
    selection: Selection,
    folder: Path,
    runtime: str = DEFAULT_RUNTIME,
    *,
    overloads: Iterable[str] = (),
    kernels: Mapping[str, Sized] | None = None,
) -> None:
    """Write the YAML, the comma list and the runtime's headers into a folder.

    `overloads` and `kernels` are those of a `SelectionCheck`.
    """
    target_runtime = get_runtime(runtime)
    selection = target_runtime.adapt(selection)
    texts = target_runtime.build_files(selection, overloads=overloads, kernels=kernels or {})
    texts[YAML_NAME] = dump_yaml(selection)
    texts["operators.txt"] = ",".join(sorted(selection.operators)) + "\n"
    for name, text in texts.items():
        files.write_text(Path(folder, name), text)
