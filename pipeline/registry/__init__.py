"""The graph-break registry, a model's breaks, and what Inductor does with operators. Never imports torch."""

from .breaks import GraphBreak, TraceError, collect_breaks, collect_errors
from .changes import Changes
from .edit import Edit, add_entry, update_entry
from .entries import TORCH_REGISTRY, Content, Registry, current_ids, dump_registry, read_registry
from .findings import ErrorKind, Finding, make_finding, read_compile_error
from .locate import find_module, find_sources
from .operators import Status, Verdict, judge
from .portable import Frame, Portable
from .scan import Call, Scan, scan_files
from .sync import sync_registry

__all__ = [
    "TORCH_REGISTRY",
    "Call",
    "Changes",
    "Content",
    "Edit",
    "ErrorKind",
    "Finding",
    "Frame",
    "GraphBreak",
    "Portable",
    "Registry",
    "Scan",
    "Status",
    "TraceError",
    "Verdict",
    "add_entry",
    "collect_breaks",
    "collect_errors",
    "current_ids",
    "dump_registry",
    "find_module",
    "find_sources",
    "judge",
    "make_finding",
    "read_compile_error",
    "read_registry",
    "scan_files",
    "sync_registry",
    "update_entry",
]
