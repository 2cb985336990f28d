"""Every form of selection, told apart by content. Nothing is unpickled, and torch is not imported."""

from .dispatch import parse_selection, read_inputs, read_selection
from .kernel_library import read_kernel_library
from .reading import Input

__all__ = ["Input", "parse_selection", "read_inputs", "read_kernel_library", "read_selection"]
