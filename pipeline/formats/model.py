"""A variant's model, as the config declares it and as the probe is asked to build it."""

from dataclasses import dataclass, field
from typing import Any

from .monkey import MonkeyPlan


@dataclass(kw_only=True)
class Model:
    """The keys under `variant.model`."""

    factory: str | None = None
    """Called with `args`; returns the module and its inputs."""
    command: list[str] = field(default_factory=list, metadata={"verbatim": True})
    """In place of a factory: the user's own command, whose outermost modules are the model."""
    steps: int | None = None
    """How many steps are watched. `None`: 3 of a command, and 1 of a factory."""
    optimizer: str | None = None
    """Called with a factory's parameters. Each training pass then ends with its step."""
    autocast: str | None = field(default=None, metadata={"choices": ("bfloat16", "float16")})
    """The dtype of `torch.autocast`, around a factory's forward passes."""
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

    @property
    def is_given(self) -> bool:
        """Whether the variant has a model."""
        return bool(self.factory or self.command)

    @property
    def step_count(self) -> int:
        """How many steps are watched."""
        if self.steps is not None:
            return self.steps
        return 3 if self.command else 1


@dataclass(kw_only=True)
class ModelSpec(Model):
    """All that the probe needs to build the model."""

    imports: list[str] = field(default_factory=list)
    """Modules to import first, for their custom operators."""
    patches: MonkeyPlan | None = None
    """Monkey patches to apply before the factory is called."""
    patcher: str | None = None
    """A port's own patching code, to run before the factory is called."""
    argv: list[str] = field(default_factory=list)
    """The command line that the port's code finds in `sys.argv`."""
