"""The jobs that export a variant's model to ExecuTorch, and that run its TorchScript form."""

from dataclasses import dataclass, field
from typing import Literal

from .codec import optional
from .request import ModelRequest
from .stack import StackFrame


@dataclass(kw_only=True)
class MethodRun:
    """One method of an exported program, on one example."""

    method: str
    status: Literal["matches", "differs", "fails", "not compared", "not run"]
    detail: str = ""
    operator: str | None = None
    """The one that fails, or the first whose result differs."""
    place: StackFrame | None = None


@dataclass(kw_only=True)
class ExportedProgram:
    """What became of `model.pte` in ExecuTorch's runtime, and where its operators come from."""

    quantized: bool
    runs: list[MethodRun]
    places: dict[str, list[StackFrame]]
    """The user's lines, for each operator of the program."""
    unused_examples: list[int] | None = optional()
    """The examples that fit no method while others do, counted from 1."""


@dataclass(kw_only=True)
class ExportSettings:
    """The keys under `resolve_ops.export`."""

    run: bool = True
    """Run each method of the exported program, and compare it with eager mode."""
    tolerance: float | None = None
    """Of each output's largest element. By default half the digits of the model's coarsest dtype."""
    quantized_tolerance: float = 0.2
    """Of each output's norm, if the program is quantised."""


@dataclass(kw_only=True)
class PteRequest(ModelRequest[ExportedProgram]):
    """Write the model, in inference mode, as an ExecuTorch program, and run that."""

    job = "pte.jobs.export"

    path: str
    """The file to write."""
    settings: ExportSettings = field(default_factory=ExportSettings)


@dataclass(kw_only=True)
class ScriptedCalls:
    """What one `.ptl` file called, or why it could not be run."""

    operators: list[str] = field(default_factory=list)
    error: str | None = None


@dataclass(kw_only=True)
class ScriptedRequest(ModelRequest[list[ScriptedCalls]]):
    """Load each of these `.ptl` files in the lite interpreter, and run it on the model's inputs."""

    job = "ptl.run_scripted"

    paths: list[str]
