"""One record of a manifest."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ..errors import Problem
from .conditions.condition import Condition
from .kinds import KINDS, KindName, PatchKind


@dataclass(frozen=True, kw_only=True)
class Patch:
    """A monkey patch as a manifest declares it: what it changes, with what, and when."""

    target: str
    """The dotted name of what is patched."""
    patch: str
    """The dotted name of the replacement, or of the wrapper factory."""
    kind: KindName = "replace"
    when: Condition | None = None
    force: bool = False
    create: Literal["no", "yes", "warn"] = "no"
    """What a missing name means: an error, a new name, or a new name with a warning (MindSpeed's JSON)."""
    why: str = ""
    manifest: str = ""
    """The manifest's label, never an absolute path."""
    line: int | None = None

    @property
    def traits(self) -> PatchKind:
        """What holds for every patch of its kind."""
        return KINDS[self.kind]

    @property
    def place(self) -> str:
        """Where it is declared, as `manifest:line`. Empty for a patch that a program has made."""
        return ":".join(str(part) for part in (self.manifest, self.line) if part)

    @property
    def label(self) -> str:
        """The name of its code, with its place if it has one: `port.fused (patches.yaml:2)`."""
        if not self.place:
            return self.patch
        return f"{self.patch} ({self.place})"

    def problem(self, message: str, fix: str | None = None) -> Problem:
        """Return a message about this patch, at its line of the manifest."""
        return Problem(f"{self.target}: {message}", self.manifest or None, self.line, fix)
