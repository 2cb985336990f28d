"""The schema of the whole configuration."""

from dataclasses import dataclass, field
from typing import Any

from ...errors import InputError, Problem, suggest
from ...schema import from_data
from ...stages import Stage, Variant
from ...stages.emit_registry import EmitRegistry
from ...stages.emit_registry.schema import EmitRegistrySettings
from ...stages.merge_patches import MergePatches
from ...stages.merge_patches.schema import MergePatchesSettings
from ...stages.merge_selective import MergeSelective
from ...stages.merge_selective.schema import MergeSelectiveSettings
from ...stages.resolve_ops import ResolveOps
from ...stages.resolve_ops.schema import ResolveOpsSettings

BUILTIN_STAGES: dict[str, type[Stage[Any, Any]]] = {
    "resolve_ops": ResolveOps,
    "merge_selective": MergeSelective,
    "merge_patches": MergePatches,
    "emit_registry": EmitRegistry,
}
GROUPS = ("variant", *BUILTIN_STAGES)


@dataclass(kw_only=True)
class ProbeSettings:
    timeout: float | None = 3600
    """Seconds that one job may take. `None`: no limit."""
    preload: list[str] = field(default_factory=list)
    """Slow libraries that the model imports anyway, to import once and not in every job."""


@dataclass(kw_only=True)
class Config:
    variant: Variant = field(default_factory=Variant)
    stages: list[str] = field(default_factory=lambda: list(BUILTIN_STAGES))
    extra_stages: dict[str, Any] = field(default_factory=dict)
    """A project's own stages by name: `stage` is the class, and the other keys are its settings."""
    cache: bool = True
    cache_dir: str = "outputs/.cache"
    python: str | None = None
    probe: ProbeSettings = field(default_factory=ProbeSettings)
    dry_run: bool = False
    fail_fast: bool = False
    """In a sweep, start no further job once one has failed."""
    resolve_ops: ResolveOpsSettings = field(default_factory=ResolveOpsSettings)
    merge_selective: MergeSelectiveSettings = field(default_factory=MergeSelectiveSettings)
    merge_patches: MergePatchesSettings = field(default_factory=MergePatchesSettings)
    emit_registry: EmitRegistrySettings = field(default_factory=EmitRegistrySettings)

    @property
    def bakes_first(self) -> bool:
        """Whether `merge_patches` is listed before `resolve_ops`, which then traces the baked model."""
        both = [name for name in self.stages if name in ("merge_patches", "resolve_ops")]
        return both == ["merge_patches", "resolve_ops"]


def check_config(data: Any, file: str | None = None) -> Config:
    """A resolved configuration, with all that can be checked before a stage runs."""
    config = from_data(Config, data, file=file)
    problems = []
    for name, entry in config.extra_stages.items():
        # A stage's name becomes the name of its folder in the run.
        if not name.isidentifier() or name in (*BUILTIN_STAGES, "inputs"):
            problems.append(
                Problem(f"extra_stages: '{name}' cannot name a stage", file, fix="Choose a new word.")
            )
        elif not isinstance(entry, dict) or not isinstance(entry.get("stage"), str):
            fix = f"Write `{name}: {{stage: my_module.MyStage}}`."
            problems.append(Problem(f"extra_stages.{name} names no class", file, fix=fix))
    known = [*BUILTIN_STAGES, *config.extra_stages]
    for index, name in enumerate(config.stages):
        if name not in known:
            problems.append(Problem(f"stages: there is no stage '{name}'", file, fix=suggest(name, known)))
        elif name in config.stages[:index]:
            problems.append(Problem(f"stages: '{name}' is listed twice", file))
    if not config.stages:
        problems.append(Problem("stages: the list is empty", file, fix=suggest("", known)))
    model = config.variant.model
    if model.factory and not model.modes:
        problems.append(
            Problem("variant.model.modes is empty", file, fix="List inference, training or both.")
        )
    if config.probe.timeout is not None and not config.probe.timeout > 0:
        problems.append(Problem("probe.timeout must be above zero, or null for no limit", file))
    if problems:
        raise InputError(*problems)
    return config
