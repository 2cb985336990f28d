"""The schema of a variant: one model, with everything that is declared about it."""

from dataclasses import dataclass, field
from typing import Any

from ..formats.model import Model as Model
from ..formats.runtime import RUNTIME_NAMES
from ..schema import choice


@dataclass(kw_only=True)
class Variant:
    """The keys under `variant`."""

    name: str = "none"
    runtime: str = choice(*RUNTIME_NAMES)
    model: Model = field(default_factory=Model)
    imports: list[str] = field(default_factory=list)
    ops: list[str] = field(default_factory=list)
    save_ops: list[str] = field(default_factory=list)
    optional_ops: list[str] = field(default_factory=list)
    selections: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    patches: list[str] = field(default_factory=list)
    flags: dict[str, Any] = field(default_factory=dict)
    flags_from: str | None = None
    assume: dict[str, Any] = field(default_factory=dict)
    """Values for the imported names and calls in conditions, by dotted name."""
    patcher: str | None = None
    """The port's own patching: a module that patches when it is imported, a function, or a call."""
    patcher_argv: list[str] = field(default_factory=list)
    """The command line that the patcher and the model find in `sys.argv`, after the program's name."""
    stubs: list[str] = field(default_factory=list)
    """Packages to stand in for where they are absent, so that the variant's code imports."""
