"""`registry_changes.json`: how the scanned source differs from the baseline registry."""

from dataclasses import dataclass, field

from .document import Document


@dataclass(frozen=True)
class EntryChange:
    """An entry that is new or has gained a version, and the call that it takes its text from."""

    id: str
    type: str
    file: str
    line: int
    fields: list[str] = field(default_factory=list)
    """Which of `context`, `explanation` and `hints` differ from the baseline."""
    former_type: str | None = None


@dataclass(frozen=True)
class OrphanedEntry:
    """An entry for which the source has no call."""

    id: str
    type: str


@dataclass(frozen=True)
class TypeConflict:
    """One type that is declared with several contents."""

    id: str
    type: str
    places: list[str]
    """`file:line` of each call; first the one whose text the entry has."""


@dataclass(frozen=True)
class InexactEntry:
    """An entry that stays as PyTorch's generator wrote it, with what the source really says."""

    id: str
    type: str
    context: str
    explanation: str
    hints: list[str]


@dataclass(frozen=True)
class ScanNote:
    """A place that the scan could not read in full."""

    file: str
    line: int | None
    text: str


@dataclass
class ChangeLists:
    """What bringing a registry up to date finds. The Python API builds it empty, hence the defaults."""

    unchanged: int = 0
    """Entries of the baseline that come through byte for byte, orphans included."""
    new: list[EntryChange] = field(default_factory=list)
    changed: list[EntryChange] = field(default_factory=list)
    renamed: list[EntryChange] = field(default_factory=list)
    conflicts: list[TypeConflict] = field(default_factory=list)
    computed_types: list[ScanNote] = field(default_factory=list)
    untyped_calls: list[ScanNote] = field(default_factory=list)
    unexpanded_hints: list[ScanNote] = field(default_factory=list)
    unparsed_files: list[ScanNote] = field(default_factory=list)
    orphaned: list[OrphanedEntry] = field(default_factory=list)
    inexact: list[InexactEntry] = field(default_factory=list)


@dataclass(kw_only=True)
class _ScanTotals(Document):
    files: int
    calls: int
    entries: int
    """The size of the emitted registry."""


@dataclass(kw_only=True)
class RegistryChanges(ChangeLists, _ScanTotals):
    """The totals of a scan, and then what it changed: the fields of the last base class come first."""

    file_name = "registry_changes.json"
