"""Say in words how the source differs from a baseline registry."""

from __future__ import annotations

from ..errors import Problem
from ..formats.registry_changes import ChangeLists, ScanNote
from ..wording import listing


class SyncChanges(ChangeLists):
    """What `sync_registry` found, with the problems that it amounts to."""

    def outdated(self) -> list[Problem]:
        """List each way in which the baseline is behind the source."""
        problems = []
        for change in self.new:
            message = f"'{change.type}' is new, and takes {change.id}"
            problems.append(Problem(message, change.file, change.line))
        for change in self.changed:
            message = f"{change.id} '{change.type}' has new {listing(change.fields)}"
            problems.append(Problem(message, change.file, change.line))
        for change in self.renamed:
            message = f"{change.id} '{change.former_type}' is now '{change.type}'"
            problems.append(Problem(message, change.file, change.line))
        return problems

    def faults(self) -> list[Problem]:
        """List what keeps any registry from being right for this source."""
        conflicts = [
            Problem(
                f"{conflict.id} '{conflict.type}' has different texts at {listing(conflict.places)}",
                fix="Give each call a type of its own, or the same text.",
            )
            for conflict in self.conflicts
        ]
        fix = "Its calls are missing from the scan."
        return conflicts + _problems(self.unparsed_files, "does not parse: {}", fix)

    def gaps(self) -> list[Problem]:
        """List the calls of which the registry can hold only a part, or nothing."""
        return [
            *_problems(self.computed_types, "the type `{}` is computed, so it gets no ID", "Use a literal."),
            *_problems(self.untyped_calls, "`{}` has no gb_type, so it gets no ID", None),
            *_problems(
                self.unexpanded_hints,
                "the hints in `{}` cannot be found from source, so that text stands in for them",
                "Check the name, or set the hint module.",
            ),
        ]


def _problems(notes: list[ScanNote], message: str, fix: str | None) -> list[Problem]:
    return [Problem(message.format(note.text), note.file, note.line, fix) for note in notes]
