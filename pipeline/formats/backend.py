"""`backend.json` and `backend_plan.json`: the kernels that a back end lacks, and the job that finds them."""

from dataclasses import dataclass, field

from .document import Document
from .request import ModelRequest
from .stack import StackFrame
from .trace import PatchLocation


@dataclass(kw_only=True)
class Decomposition:
    """A function of torch's that computes an operator from kernels which the back end has."""

    function: str
    parts: list[str]


@dataclass(kw_only=True)
class MissingKernel:
    """A kernel that the dispatcher asks the device for, and that the back end lacks."""

    name: str
    schema: str
    modes: list[str]
    calls: int
    dtypes: list[str]
    through: list[str]
    """The composite operators that lead to it. A kernel for one of those serves its calls too."""
    places: list[StackFrame]
    """The user's lines. For a backward pass, those of the forward call."""
    patches: list[str]
    decomposition: Decomposition | None = None
    functional: str | None = None
    """Of an in-place or `out` operator: its functional form, if the back end has that."""
    advice: str = ""


@dataclass(kw_only=True)
class BackendDocument(Document):
    """The contents of `backend.json`."""

    file_name = "backend.json"

    backend: str
    listed: int
    """How many of this torch's operators the back end has."""
    modes: list[str]
    missing: list[MissingKernel]
    used: list[str]
    """The kernels that the device is asked for, and has."""
    unknown: list[str]
    """The names in the list that this torch lacks."""
    not_run: list[str]
    """The parts of the model that its inputs do not reach, and that are not judged."""
    complete: bool
    """False if the model read values that it does not have, and so may have taken other branches."""


@dataclass(kw_only=True)
class KernelStep:
    """One kernel to write."""

    kernel: str
    needed_by: int
    """How many jobs lack it."""
    unlocks: list[str]
    """The jobs that run once it and all before it are written."""
    running: int
    """How many jobs run by then."""
    decomposition: str | None
    """The function of torch's that can take its place in every job."""


@dataclass(kw_only=True)
class BackendPlan:
    """The order in which to write one back end's kernels."""

    backend: str
    running: list[str]
    """The jobs that lack nothing."""
    steps: list[KernelStep]


@dataclass(kw_only=True)
class BackendPlanDocument(Document):
    """The contents of a sweep's `backend_plan.json`."""

    file_name = "backend_plan.json"

    plans: list[BackendPlan]
    not_checked: list[str]
    """The jobs that have no complete answer."""


@dataclass(kw_only=True)
class SupportedKernels:
    """What a back end has, by the names of overloads."""

    names: list[str] = field(default_factory=list)
    own_backward: list[str] = field(default_factory=list)
    """Those for which it also replaces torch's derivative."""
    patterns: list[str] = field(default_factory=list)
    """Dotted names that may mean operators which the model registers."""
    is_operator_set: bool = False
    """A set such as Core ATen, which is reached by torch's decompositions and not by the dispatcher."""


@dataclass(kw_only=True)
class BackendAnswer:
    """What the device was asked for."""

    modes: list[str]
    missing: list[MissingKernel]
    used: list[str]
    matched: dict[str, list[str]]
    """The operators that each of `patterns` turned out to mean."""
    not_run: list[str]
    unknown_values: list[str]
    """The lines that read a value which a fake model does not have."""
    on_cpu: list[str]
    """The model's lines that mix the device's tensors with the CPU's."""
    without_derivative: list[str]
    """The back end's composites that are trained through, and that torch has no derivative for."""


@dataclass(kw_only=True)
class BackendRequest(ModelRequest[BackendAnswer]):
    """Run the model on a device that has these kernels, and note every other that it is asked for."""

    job = "backend.jobs.find_missing_kernels"

    kernels: SupportedKernels
    baked_patches: list[PatchLocation] = field(default_factory=list)
