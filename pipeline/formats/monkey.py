"""The patches that the probe applies late, as monkey patches, before it builds a model."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(kw_only=True)
class MonkeyCondition:
    """When a patch applies, as the manifest has it. The probe evaluates it by itself."""

    text: str
    """Python over `flags` and the last parts of `imports`."""
    imports: list[str] = field(default_factory=list)
    given: dict[str, Any] = field(default_factory=dict)
    """Build-time flags, which come ahead of the plan's."""


@dataclass(kw_only=True)
class MonkeyPatch:
    """One record of a manifest, with what the source says about it, where that is known."""

    target: str
    patch: str
    kind: str = "replace"
    """`replace` or `wrap`."""
    when: MonkeyCondition | None = None
    force: bool = False
    number: int | None = None
    """Its place among all the variant's patches, of which a plan may hold only some."""
    definition: tuple[str, str] | None = None
    """The module and the qualified name that the target resolves to."""
    home: str | None = None
    """The module that defines the patch."""
    retired: bool = False
    """Whether an adaptor registers it too."""


@dataclass(kw_only=True)
class MonkeyPlan:
    """Patches in listed order, with the flags that decide their conditions."""

    flags: dict[str, Any] = field(default_factory=dict)
    flags_from: str | None = None
    patches: list[MonkeyPatch] = field(default_factory=list)
