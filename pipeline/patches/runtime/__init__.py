"""Run-time support for baked patches that wait for an import cycle to close, or follow a flag.

torchkiln copies this package into the overlay as `_kiln`. It needs only the standard library.
"""

from .flags import Flags, value_of
from .lazy_values import Imported
from .routing import Replace, Wrap
from .sites import imported, patch, unpatched

__all__ = ["Flags", "Imported", "Replace", "Wrap", "imported", "patch", "unpatched", "value_of"]
