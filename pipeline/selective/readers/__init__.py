"""Every form of selection, told apart by content. Nothing is unpickled, and torch is not imported."""

from .forms import parse_input, read_input
from .kernel_library import read_kernel_library

__all__ = ["parse_input", "read_input", "read_kernel_library"]
