"""The lock beside a manifest: what each original looked like when the patches were last accepted."""

from dataclasses import dataclass, field

from .document import Document

LOCK_SUFFIX = ".lock"


@dataclass(frozen=True, kw_only=True)
class LockedOriginal:
    """The code that a target stands for."""

    module: str
    name: str
    """Its qualified name in that module."""
    fingerprint: str
    source: list[str] = field(default_factory=list)
    """Its lines, from which upstream's diff is made once the old release is gone."""

    @property
    def place(self) -> str:
        """Its dotted name."""
        return f"{self.module}.{self.name}"


@dataclass(kw_only=True)
class LockDocument(Document):
    """One manifest's lock. It has no `file_name`: it takes the manifest's, with `LOCK_SUFFIX` added."""

    originals: dict[str, LockedOriginal | None]
    """By target, in sorted order. `None`: the patch creates it."""
