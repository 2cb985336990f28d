"""The settings and the result of `merge_patches`."""

from dataclasses import dataclass, field

from ...schema import choice


@dataclass(kw_only=True)
class MergePatchesSettings:
    on_error: str = choice("fail", "skip")
    allow_packages: list[str] = field(default_factory=list)
    """Packages that a target may resolve into, besides the one that it names."""


@dataclass(kw_only=True)
class MergePatchesResult:
    files: list[str] = field(default_factory=list)
    """The paths below `overlay/`."""
