"""One record of a manifest."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from .conditions.condition import Condition


@dataclass(frozen=True, kw_only=True)
class Patch:
    target: str
    patch: str
    """The dotted path of the replacement, or of the wrapper factory."""
    kind: Literal["replace", "wrap"] = "replace"
    when: Condition | None = None
    force: bool = False
    create: Literal["no", "yes", "warn"] = "no"
    """What a missing name means: an error, a new name, or a new name with a warning (MindSpeed's JSON)."""
    why: str = ""
    manifest: str = ""
    """The manifest's label, never an absolute path."""
    line: int | None = None
