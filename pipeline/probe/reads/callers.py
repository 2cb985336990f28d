"""Tell whose code has made an access: the user's, a library's, the import system's or torchkiln's."""

from __future__ import annotations

import functools
import os
import sys
from types import FrameType
from typing import Literal

from ...installation import is_installed, is_standard_library

Accessor = Literal["project", "library", "imports", "torchkiln"]

_HERE = os.path.dirname(os.path.abspath(__file__)) + os.sep
_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(_HERE))) + os.sep
_SAMPLES = (f"{_PACKAGE}models{os.sep}", f"{_PACKAGE}starter{os.sep}")


def find_accessor() -> tuple[Accessor, FrameType | None]:
    """Find the innermost frame outside the standard library and these hooks."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        # A baked module runs from the overlay, and is still its original's.
        file = frame.f_globals.get("__file__")
        if not isinstance(file, str) or frame.f_code.co_filename.startswith("<frozen"):
            file = frame.f_code.co_filename
        if (accessor := _owner_of(file)) is not None:
            return accessor, frame
        frame = frame.f_back
    return "library", None


def is_setting_itself_up(frame: FrameType | None) -> bool:
    """Say whether a library's frame runs for the import of a library, and not for a call by other code."""
    while frame is not None and _owner_of(frame.f_code.co_filename) in (None, "library"):
        frame = frame.f_back
    return frame is not None and _owner_of(frame.f_code.co_filename) == "imports"


@functools.cache
def _owner_of(file: str) -> Accessor | None:
    if file.startswith("<frozen") or is_standard_library(file):
        return "imports" if "importlib" in file else None
    if file.startswith(_HERE):
        return None
    if file.startswith(_PACKAGE):
        return "project" if file.startswith(_SAMPLES) else "torchkiln"
    return "library" if is_installed(file) else "project"
