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
class MonkeyEdit:
    """An expression or some statements, and what takes their place."""

    old: str
    new: str


@dataclass(kw_only=True)
class MonkeyPatch:
    """One record of a manifest, as it was written. Nothing that the baker found out is in it."""

    target: str
    patch: str
    kind: str = "replace"
    """`replace`, `wrap` or `edit`."""
    when: MonkeyCondition | None = None
    force: bool = False
    local: bool = False
    imported: str | None = None
    """`patch` or `original`, if the record says what the target's name means in the patch's module."""
    number: int | None = None
    """Its place among all the variant's patches, of which a plan may hold only some."""
    edits: list[MonkeyEdit] = field(default_factory=list)
    imports: list[str] = field(default_factory=list)
    """The dotted names that the edits may use."""


@dataclass(kw_only=True)
class MonkeyPlan:
    """Patches in listed order, with the flags that decide their conditions."""

    flags: dict[str, Any] = field(default_factory=dict)
    flags_from: str | None = None
    assume: dict[str, Any] = field(default_factory=dict)
    patches: list[MonkeyPatch] = field(default_factory=list)
