"""Turn existing monkey patches into a manifest: `read_source` runs nothing, `observe` runs them."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .findings import Findings
    from .observation import observe
    from .source import read_source

# Every bake imports `calls`, and should not pay for the rest.
_HOMES = {"Findings": "findings", "observe": "observation", "read_source": "source"}

__all__ = ["Findings", "observe", "read_source"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
