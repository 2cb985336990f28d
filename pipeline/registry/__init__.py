"""The graph-break registry, a model's breaks, and what Inductor does with operators. Never imports torch."""

from ..formats.compile import CompileFinding, ErrorKind
from ..formats.graph_breaks import GraphBreak, TraceError
from ..formats.op_registry import InductorStatus, InductorVerdict
from ..formats.stack import StackFrame
from .breaks import collect_breaks, collect_errors
from .changes import SyncChanges
from .edit import EntryEdit, add_entry, update_entry
from .entries import TORCH_REGISTRY, EntryContent, Registry, current_ids, dump_registry, read_registry
from .findings import make_finding, read_compile_error
from .operators import judge
from .portable import Portable
from .scan import BreakCall, Scan, scan_files
from .sources import find_module, find_sources
from .sync import sync_registry

# The names of release 0.1.
Call = BreakCall
Changes = SyncChanges
Content = EntryContent
Edit = EntryEdit
Finding = CompileFinding
Frame = StackFrame
Status = InductorStatus
Verdict = InductorVerdict

__all__ = [
    "TORCH_REGISTRY",
    "BreakCall",
    "Call",
    "Changes",
    "CompileFinding",
    "Content",
    "Edit",
    "EntryContent",
    "EntryEdit",
    "ErrorKind",
    "Finding",
    "Frame",
    "GraphBreak",
    "InductorStatus",
    "InductorVerdict",
    "Portable",
    "Registry",
    "Scan",
    "StackFrame",
    "Status",
    "SyncChanges",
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
