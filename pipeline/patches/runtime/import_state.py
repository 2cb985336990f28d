"""Which modules are in the middle of their import."""

from __future__ import annotations

import sys
from types import FrameType

finished: set[str] = set()
"""The modules that have run to their last line, though Python may still count them as being imported."""


def in_progress(module: str) -> bool:
    """Return whether a module has started to run and has not reached its end."""
    spec = getattr(sys.modules.get(module), "__spec__", None)
    return getattr(spec, "_initializing", False) and module not in finished


def running_modules() -> list[str]:
    """Return the modules that this thread is importing, innermost first."""
    names = []
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_name == "<module>":
            name = frame.f_globals.get("__name__", "")
            if in_progress(name):
                names.append(name)
        frame = frame.f_back
    return names
