"""The top-level keys of the configuration. Every other top-level key is a stage."""

from dataclasses import dataclass, field
from typing import Any

from ...schema import field_types
from ...stages import Variant

TARGET = "_target_"
"""The key that names a stage's class, as in any Hydra config. Hydra never instantiates it."""


@dataclass(kw_only=True)
class ProbeSettings:
    """The keys under `probe`, for the processes that run the model."""

    timeout: float | None = 3600
    """Seconds that one job may take. `None`: no limit."""
    preload: list[str] = field(default_factory=list)
    """Slow libraries that the model imports anyway, to import once and not in every job."""
    jobs: int | None = None
    """How many runs of the model may share the machine. `None`: one for each core, but only one in all on
    an accelerator or for a command."""


@dataclass(kw_only=True)
class Config:
    """The keys that are the same for every pipeline."""

    variant: Variant = field(default_factory=Variant)
    stages: list[str] = field(default_factory=list)
    extra_stages: dict[str, Any] = field(default_factory=dict)
    """Stages without a config group, by name: `stage` is the class, and the other keys are its settings."""
    cache: bool = True
    cache_dir: str = "outputs/.cache"
    python: str | None = None
    probe: ProbeSettings = field(default_factory=ProbeSettings)
    dry_run: bool = False
    fail_fast: bool = False
    """In a sweep, start no further job once one has failed."""


def is_stage_key(key: object) -> bool:
    """Say whether a top-level key is free to name a stage."""
    return isinstance(key, str) and key not in field_types(Config) and key not in ("hydra", "defaults")


def target_of(entry: object) -> str | None:
    """Give the class that a stage's keys name, if they name one."""
    if isinstance(entry, dict) and isinstance(entry.get(TARGET), str):
        target: str = entry[TARGET]
        return target.strip()
    return None
