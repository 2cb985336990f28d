"""Tell how the originals of a manifest's targets differ from those in its lock."""

from __future__ import annotations

import difflib
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ...errors import Problem
from ...pysource.index import SourceIndex
from ..patch import Patch
from ..planning.plan import problem
from .lock import Lock, Original
from .originals import find_elsewhere, is_unreadable, original_of

Kind = Literal["changed", "moved", "vanished", "appeared", "unlocked"]


@dataclass(frozen=True)
class Drift:
    patch: Patch
    """The first that has this target."""
    kind: Kind
    old: Original | None
    new: Original | None
    followed: bool = True
    """Whether the target still resolves to `new`."""

    @property
    def code_changed(self) -> bool:
        return (self.old and self.old.fingerprint) != (self.new and self.new.fingerprint)

    def problem(self) -> Problem:
        old, new = (each.place if each else "" for each in (self.old, self.new))
        message = {
            "changed": "its original has changed since the lock",
            "moved": f"its original has moved from {old} to {new}" + ", and changed" * self.code_changed,
            "vanished": "its original has vanished since the lock",
            "appeared": f"the patch used to create it, and upstream now defines {new}",
            "unlocked": "it is not in the lock",
        }[self.kind]
        return problem(self.patch, message, None if self.followed else f"Make {new} the target.")

    def diff(self) -> list[str]:
        """Upstream's change, as the lines of a unified diff."""
        if self.kind == "unlocked" or not self.code_changed:
            return []
        (old, before), (new, after) = _side(self.old, "locked"), _side(self.new, "now")
        return list(difflib.unified_diff(old, new, before, after, lineterm=""))


def _side(original: Original | None, when: str) -> tuple[list[str], str]:
    if original is None:
        return [], "/dev/null"
    return textwrap.dedent("\n".join(original.source)).split("\n"), f"{original.place} ({when})"


def current_lock(patches: Iterable[Patch], index: SourceIndex) -> Lock:
    """The originals as they are now, whatever the flags say."""
    return {target: original_of(index, target) for target in dict.fromkeys(each.target for each in patches)}


def find_drift(patches: Iterable[Patch], index: SourceIndex, lock: Lock) -> list[Drift]:
    """One entry for each target that is not as the lock has it, in listed order."""
    first: dict[str, Patch] = {}
    for patch in patches:
        first.setdefault(patch.target, patch)
    now = current_lock(first.values(), index)
    drifts = (_drift(patch, now[target], index, lock) for target, patch in first.items())
    return [each for each in drifts if each is not None]


def _drift(patch: Patch, new: Original | None, index: SourceIndex, lock: Lock) -> Drift | None:
    if patch.target not in lock:
        return Drift(patch, "unlocked", None, new)
    if (old := lock[patch.target]) is None:
        return Drift(patch, "appeared", None, new) if new else None
    if new is None and is_unreadable(index, old.module):
        return None
    if new is None:
        found = find_elsewhere(index, old)
        return (
            Drift(patch, "moved", old, found, followed=False)
            if found
            else Drift(patch, "vanished", old, None)
        )
    if new.place != old.place:
        return Drift(patch, "moved", old, new)
    return Drift(patch, "changed", old, new) if new.fingerprint != old.fingerprint else None
