"""`patches.json`: what became of each patch, the files of the overlay, and what the checks found."""

from dataclasses import dataclass, field
from typing import ClassVar

from .codec import optional
from .document import Document

ENVIRONMENT = "environment"
"""The import root of a file that was found in the interpreter's own path."""


@dataclass(kw_only=True)
class PatchEntry:
    """One patch of a manifest, and what became of it."""

    target: str
    patch: str
    status: str
    """`inlined`, `bound`, `routed`, `inactive` or `failed`."""
    reason: str | None
    """Why it is not inlined, takes no effect or has failed."""
    kind: str
    """`replace`, `wrap` or `edit`."""
    when: str | None
    force: bool
    why: str | None
    manifest: str
    manifest_line: int | None
    definition: str | None
    """The dotted name that the target resolved to."""
    file: str | None
    """Below `overlay/`."""
    line: int | None
    retired: list[str]
    """Its registrations that no longer run, as `file:line` in the original source."""
    reached: bool | None
    """Whether the model ran it; `None` if that is not known."""


@dataclass(frozen=True, kw_only=True)
class OverlayFile:
    """A file that baking has changed or added."""

    path: str
    """Below `overlay/`, and below its import root."""
    root: str
    """The import root: as `sources` has it, `sources[N]` for an absolute entry, `.` or `ENVIRONMENT`."""
    before: str | None
    """SHA-256 of the file that was baked; `None` for an added one."""
    after: str


@dataclass(kw_only=True)
class Culprit:
    """A patch that causes a difference between two models."""

    target: str
    patch: str


@dataclass(kw_only=True)
class ModelCheck:
    """The comparison of the baked model with one other."""

    against: str
    """`monkey-patched`, `port-patched` or `unpatched`."""
    status: str
    """`equal`, `different`, `accepted` (a late monkey patch missed a reference), `unstable` or `error`."""
    compared: list[str]
    differences: list[str]
    causes: list[str]
    culprits: list[Culprit]
    not_compared: list[str] | None = optional()
    """The values that could not be read, or that only one of the models has."""


@dataclass(kw_only=True)
class BindingDifference:
    """A name that leads elsewhere in baked source than under the port's patcher."""

    name: str
    kind: str
    """`different`, `late` (the patcher misses this reference), `unbaked` (only the port's code sets it),
    `import`, or `unresolved` (the flags leave it open)."""
    patcher: str
    baked: str
    records: list[str] = field(default_factory=list)
    """The records that it concerns, as `manifest:line`."""
    also: list[str] = field(default_factory=list)
    """Other names with the same two answers."""
    accepted: bool = False


@dataclass(kw_only=True)
class BindingsCheck:
    """The comparison of baked source with what the port's patcher does."""

    compared: int
    """How many globals, class attributes and table entries."""
    differences: list[BindingDifference]
    unresolved: list[BindingDifference] = field(default_factory=list)
    unstable: list[str] = field(default_factory=list)
    """The names whose data differs between two runs of the patcher."""
    not_imported: list[str] = field(default_factory=list)
    """The modules and targets that cannot be imported under the patcher."""


@dataclass(kw_only=True)
class DriftEntry:
    """A target whose original is not as the lock has it."""

    target: str
    manifest: str
    kind: str
    """`changed`, `moved`, `vanished`, `appeared` or `unlocked`."""
    was: str | None
    now: str | None
    diff: list[str]
    carried: bool | None = optional()
    """Its patches are edits that still match, so it needs no work."""


@dataclass(kw_only=True)
class MergeEntry:
    """A copy with upstream's change merged in."""

    target: str
    patch: str
    file: str
    conflicts: int
    lines: list[str]


@dataclass(kw_only=True)
class PatchesDocument(Document):
    """The record of one bake."""

    file_name: ClassVar[str] = "patches.json"

    patches: list[PatchEntry]
    """In listed order."""
    files: list[OverlayFile]
    verification: list[ModelCheck]
    drift: list[DriftEntry]
    bindings: BindingsCheck | None = optional()
    """`None` if no patcher has judged the bake."""
    merges: list[MergeEntry] | None = optional()
