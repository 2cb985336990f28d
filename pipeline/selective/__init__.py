"""Selective builds: read selections of any form, merge without loss, check, and write the headers."""

from .executorch import for_executorch
from .merging import merge
from .outputs import write_outputs
from .readers import Input, parse_selection, read_inputs, read_kernel_library, read_selection
from .selection import Entry, Selection
from .validation import Finding, Verdict, check_executorch, check_libtorch
from .yaml_writer import dump_yaml

__all__ = [
    "Entry",
    "Finding",
    "Input",
    "Selection",
    "Verdict",
    "check_executorch",
    "check_libtorch",
    "dump_yaml",
    "for_executorch",
    "merge",
    "parse_selection",
    "read_inputs",
    "read_kernel_library",
    "read_selection",
    "write_outputs",
]
