"""The files that a selective build consumes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sized
from pathlib import Path

from .. import files
from ..formats.runtime import DEFAULT_RUNTIME
from .kernel_keys import DEFAULT
from .runtimes import get_runtime
from .selection import Selection
from .validation import SelectionCheck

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
    check = SelectionCheck(overloads={"": list(overloads)})
    check.kernels = {name: [DEFAULT] * len(keys) for name, keys in (kernels or {}).items()}
    write_checked(selection, folder, runtime, check)


def write_checked(selection: Selection, folder: Path, runtime: str, check: SelectionCheck) -> None:
    """Write those files with all that a check has found."""
    target_runtime = get_runtime(runtime)
    selection = target_runtime.adapt(selection)
    texts = target_runtime.build_files(selection, check)
    texts[YAML_NAME] = dump_yaml(selection)
    texts["operators.txt"] = ",".join(sorted(selection.operators)) + "\n"
    for name, text in texts.items():
        files.write_text(Path(folder, name), text)
