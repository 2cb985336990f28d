"""The schema of a variant: one model, with everything that is declared about it."""

from dataclasses import dataclass, field
from typing import Any

from ..schema import choice


@dataclass(kw_only=True)
class Model:
    factory: str | None = None
    """Called with `args`; returns the module and its inputs. `None`: the variant has no model."""
    args: dict[str, Any] = field(default_factory=dict)
    modes: list[str] = field(
        default_factory=lambda: ["inference"], metadata={"choices": ("inference", "training")}
    )
    seed: int = 0
    export: str | None = None
    device: str | None = None
    """Where the module and its inputs are moved. `None`: where the factory put them."""
    fake: bool = False
    """Build and trace on fake tensors, which take no memory."""
    data: list[str] = field(default_factory=list)
    """Files that the factory reads, as inputs of the cache and of `reproduce`."""


@dataclass(kw_only=True)
class Variant:
    name: str = "none"
    runtime: str = choice("libtorch", "executorch")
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
