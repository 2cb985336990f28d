"""One selection for all the variants of a sweep."""

# transitional: import `write_union` from `selective.sweep`, and delete this module.

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...formats import codec
from ...selective.sweep import write_union as write_union


def merge_sweep(folders: Mapping[str, Path], out: Path) -> Any:  # transitional
    """Call `write_union`, and return its result as plain JSON."""
    return codec.dump(write_union(folders, out))
