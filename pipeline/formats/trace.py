"""The job that runs the model, and records the operators that it calls."""

from dataclasses import dataclass, field

from .ops import OperatorUse, TracedModel
from .request import ModelRequest


@dataclass(kw_only=True)
class PatchLocation:
    """Where the code of a patch is found while the model runs."""

    target: str
    patch: str
    copied_to: str | None = None
    """The definition whose baked source holds the patch's body. `None`: the patch's own code runs."""


@dataclass(kw_only=True)
class TraceAnswer:
    """The model, and the operators that it calls."""

    model: TracedModel
    operators: list[OperatorUse]
    warnings: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class TraceRequest(ModelRequest[TraceAnswer]):
    """Trace the command or the factory's passes."""

    job = "trace.trace_model"

    baked_patches: list[PatchLocation] = field(default_factory=list)
    """The patches in the overlay. Monkey patches are named by `model`."""
