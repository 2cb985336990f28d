"""Run-time support for baked patches that wait for an import cycle to close, or follow a flag.

torchkiln copies this package into the overlay as `_kiln`. It needs only the standard library.
Files that earlier releases baked may run on this copy, so its names and their arguments are never taken away.
"""

from .attributes import for_decorator, with_marks
from .flags import Flags, value_of
from .inspection import Choice, Undecided, chosen, left_behind, resolve, site_names
from .lazy_values import Imported
from .members import MISSING
from .routing import Replace, Wrap, asking
from .sites import imported, patch, unpatched

__all__ = [
    "MISSING",
    "Choice",
    "Flags",
    "Imported",
    "Replace",
    "Undecided",
    "Wrap",
    "asking",
    "chosen",
    "for_decorator",
    "imported",
    "left_behind",
    "patch",
    "resolve",
    "site_names",
    "unpatched",
    "value_of",
    "with_marks",
]
