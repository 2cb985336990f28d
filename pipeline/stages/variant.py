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
