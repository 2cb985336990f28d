"""Selective builds: read selections of any form, merge without loss, check, and write the headers."""

from .inputs import SelectionInput
from .loader import parse_selection, read_inputs, read_selection
from .merger import merge
from .outputs import dump_yaml, write_outputs
from .readers import read_kernel_library
from .runtimes.executorch import check_executorch, for_executorch
from .runtimes.libtorch import check_libtorch
from .selection import Selection, SelectionEntry
from .validation import SelectionCheck, SelectionFinding

# The names that release 0.1 gave these classes.
Entry = SelectionEntry
Finding = SelectionFinding
Input = SelectionInput
Verdict = SelectionCheck

__all__ = [
    "Entry",
    "Finding",
    "Input",
    "Selection",
    "SelectionCheck",
    "SelectionEntry",
    "SelectionFinding",
    "SelectionInput",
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
