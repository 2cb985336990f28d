"""Tell how the originals of a manifest's targets differ from those in its lock."""

from __future__ import annotations

import difflib
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ...errors import Problem
from ...formats.lock import LockedOriginal
from ...pysource.index import SourceIndex
from ..patch import Patch
from .lock import Lock
from .originals import find_elsewhere, is_unreadable, original_of

DriftKind = Literal["changed", "moved", "vanished", "appeared", "unlocked"]


@dataclass(frozen=True)
class Drift:
    """A target whose original is not as the lock has it."""

    patch: Patch
    """The first that has this target."""
    kind: DriftKind
    old: LockedOriginal | None
    new: LockedOriginal | None
    followed: bool = True
    """Whether the target still resolves to `new`."""

    @property
    def code_changed(self) -> bool:
        """Whether the code differs, and not only its place."""
        if self.old is None or self.new is None:
            return self.old is not self.new
        return self.old.fingerprint != self.new.fingerprint

    def problem(self) -> Problem:
        """Say what has happened, at the patch's line of the manifest."""
        fix = None
        if not self.followed:
            fix = f"Make {_place(self.new)} the target."
        return self.patch.problem(self._message(), fix)

    def diff(self) -> list[str]:
        """Give upstream's change, as the lines of a unified diff."""
        if self.kind == "unlocked" or not self.code_changed:
            return []
        old_lines, old_name = _side(self.old, "locked")
        new_lines, new_name = _side(self.new, "now")
        return list(difflib.unified_diff(old_lines, new_lines, old_name, new_name, lineterm=""))

    def _message(self) -> str:
        match self.kind:
            case "changed":
                return "its original has changed since the lock"
            case "moved":
                message = f"its original has moved from {_place(self.old)} to {_place(self.new)}"
                if self.code_changed:
                    message += ", and changed"
                return message
            case "vanished":
                return "its original has vanished since the lock"
            case "appeared":
                return f"the patch used to create it, and upstream now defines {_place(self.new)}"
            case "unlocked":
                return "it is not in the lock"


def _place(original: LockedOriginal | None) -> str:
    if original is None:
        return ""
    return original.place


def _side(original: LockedOriginal | None, when: str) -> tuple[list[str], str]:
    """Give the lines and the name of one side of a diff."""
    if original is None:
        return [], "/dev/null"
    return textwrap.dedent("\n".join(original.source)).split("\n"), f"{original.place} ({when})"


def current_lock(patches: Iterable[Patch], index: SourceIndex) -> Lock:
    """Find the originals of the patches' targets as they are now, whatever the flags say."""
    targets = dict.fromkeys(patch.target for patch in patches)
    return {target: original_of(index, target) for target in targets}


def find_drift(patches: Iterable[Patch], index: SourceIndex, lock: Lock) -> list[Drift]:
    """List the targets that are not as the lock has them, each once and in listed order."""
    first: dict[str, Patch] = {}
    for patch in patches:
        first.setdefault(patch.target, patch)
    drifts = (_drift(patch, index, lock) for patch in first.values())
    return [drift for drift in drifts if drift is not None]


def _drift(patch: Patch, index: SourceIndex, lock: Lock) -> Drift | None:
    new = original_of(index, patch.target)
    if patch.target not in lock:
        return Drift(patch, "unlocked", None, new)
    old = lock[patch.target]
    if old is None:
        if new is None:
            return None
        return Drift(patch, "appeared", None, new)
    if new is None:
        return _unresolved(patch, old, index)
    if new.place != old.place:
        return Drift(patch, "moved", old, new)
    if new.fingerprint != old.fingerprint:
        return Drift(patch, "changed", old, new)
    return None


def _unresolved(patch: Patch, old: LockedOriginal, index: SourceIndex) -> Drift | None:
    """Find what has become of an original to which its target no longer leads."""
    # What is in a file that cannot be parsed has not vanished. Planning reports that file.
    if is_unreadable(index, old.module):
        return None
    found = find_elsewhere(index, old)
    if found is None:
        return Drift(patch, "vanished", old, None)
    return Drift(patch, "moved", old, found, followed=False)
