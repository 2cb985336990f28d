"""The settings and the result of `emit_registry`."""

from dataclasses import dataclass, field
from typing import Any

from ...schema import choice

TORCH = "torch"
TORCH_HINTS = "torch._dynamo.graph_break_hints"


@dataclass(kw_only=True)
class EmitRegistrySettings:
    """The keys under `emit_registry`."""

    scan: list[str] = field(default_factory=lambda: [TORCH])
    """Files, folders, globs or packages in which to find the calls that declare graph breaks."""
    baseline: str | None = TORCH
    """The registry to extend: a file, `torch` for torch's own, or null to start empty."""
    check: bool = False
    """Fail if the baseline is out of date."""
    functions: list[str] = field(default_factory=list)
    """The functions that declare a break, in place of torch's `unimplemented` and its relatives."""
    hint_module: str = TORCH_HINTS
    """The file or module with the shared hint lists to which a scanned file's imports do not lead."""
    ids: str = choice("next", "name")
    """A new entry's ID: the highest plus one, or derived from its type, so that branches merge."""
    trace: bool = True
    """Trace the model with Dynamo, for its graph breaks and its compiled graphs."""
    classify: bool = True
    """Find out what Inductor does with each operator."""
    compile: bool = False
    """Also compile the model with Inductor and run it, and fail on an error or on other results than eager
    mode's. Needs a C++ compiler."""
    rtol: float | None = None
    """Relative tolerance of that comparison. `None`: half the digits of the model's coarsest dtype."""
    atol: float | None = None
    """Absolute tolerance. `None`: as many digits of each tensor's largest element."""
    strict: bool = False
    """In that compile, a missing operator is an error, not an implicit fallback."""
    max_breaks: int | None = None
    """Fail if the model has more graph breaks."""
    max_recompiles: int | None = None
    """Fail if the model is recompiled more often."""
    max_missing_ops: int | None = None
    """Fail if Inductor misses more operators."""
    backend: list[str] | None = None
    """The operators that a back end has: files that list them, or `mps`, `cuda` or `core_aten`."""
    max_backend_missing: int | None = None
    """Fail if that back end lacks more of the kernels that the model asks for."""
    dynamo: dict[str, Any] = field(default_factory=dict)
    """Options of `torch._dynamo.config` under which the model is traced."""
    inductor: dict[str, Any] = field(default_factory=dict)
    """Options of `torch._inductor.config`."""


@dataclass(kw_only=True)
class EmitRegistryResult:
    """What `emit_registry` hands to later stages."""

    breaks: int = 0
    traced: bool = False
    """Whether a model was traced."""
    entries: int = 0
    """The size of the graph-break registry."""
    missing_ops: list[str] = field(default_factory=list)
    """As in `missing_ops.txt`."""
    backend_missing: list[str] | None = None
    """The names in `backend.json`; `None` if no back end was checked."""
