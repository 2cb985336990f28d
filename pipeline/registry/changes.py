"""How the source differs from a baseline registry."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..errors import Problem
from ..wording import listing
from .scan import Note


@dataclass(frozen=True)
class Change:
    id: str
    type: str
    file: str
    line: int
    fields: list[str] = field(default_factory=list)
    """Which of `context`, `explanation` and `hints` differ from the baseline."""
    former_type: str | None = None


@dataclass(frozen=True)
class Orphan:
    id: str
    type: str


@dataclass(frozen=True)
class Conflict:
    """One type that is declared with several contents."""

    id: str
    type: str
    places: list[str]
    """`file:line` of each call; first the one whose text the entry has."""


@dataclass(frozen=True)
class Inexact:
    """An entry that stays as PyTorch's generator wrote it, with what the source really says."""

    id: str
    type: str
    context: str
    explanation: str
    hints: list[str]


@dataclass
class Changes:
    unchanged: int = 0
    """Entries of the baseline that come through byte for byte, orphans included."""
    new: list[Change] = field(default_factory=list)
    changed: list[Change] = field(default_factory=list)
    renamed: list[Change] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    computed_types: list[Note] = field(default_factory=list)
    untyped_calls: list[Note] = field(default_factory=list)
    unexpanded_hints: list[Note] = field(default_factory=list)
    unparsed_files: list[Note] = field(default_factory=list)
    orphaned: list[Orphan] = field(default_factory=list)
    inexact: list[Inexact] = field(default_factory=list)

    def outdated(self) -> list[Problem]:
        """Each way in which the baseline is behind the source."""
        said = [
            *((each, f"'{each.type}' is new, and takes {each.id}") for each in self.new),
            *((each, f"{each.id} '{each.type}' has new {listing(each.fields)}") for each in self.changed),
            *((each, f"{each.id} '{each.former_type}' is now '{each.type}'") for each in self.renamed),
        ]
        return [Problem(message, each.file, each.line) for each, message in said]

    def faults(self) -> list[Problem]:
        """What keeps any registry from being right for this source."""
        conflicts = [
            Problem(
                f"{each.id} '{each.type}' has different texts at {listing(each.places)}",
                fix="Give each call a type of its own, or the same text.",
            )
            for each in self.conflicts
        ]
        fix = "Its calls are missing from the scan."
        return conflicts + _problems(self.unparsed_files, "does not parse: {}", fix)

    def gaps(self) -> list[Problem]:
        """Calls of which the registry can hold only a part, or nothing."""
        return [
            *_problems(self.computed_types, "the type `{}` is computed, so it gets no ID", "Use a literal."),
            *_problems(self.untyped_calls, "`{}` has no gb_type, so it gets no ID", None),
            *_problems(
                self.unexpanded_hints,
                "the hints in `{}` cannot be found from source, so that text stands in for them",
                "Check the name, or set the hint module.",
            ),
        ]


def _problems(notes: list[Note], message: str, fix: str | None) -> list[Problem]:
    return [Problem(message.format(note.text), note.file, note.line, fix) for note in notes]
