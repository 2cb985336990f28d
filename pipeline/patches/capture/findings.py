"""What a capture found, and the manifest that says so."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...errors import Problem
from ..manifest import dump_manifest
from ..patch import Patch


@dataclass(kw_only=True)
class Findings:
    """The patches that a capture found, and what it left out or assumed."""

    patches: list[Patch] = field(default_factory=list)
    left_out: list[Problem] = field(default_factory=list)
    """The changes that no record stands for."""
    notes: list[Problem] = field(default_factory=list)
    """What was assumed on the way."""

    def manifest(self, origin: str) -> str:
        """Give the manifest's YAML: the records, then the rest as comments, so that it stays with them."""
        parts = [_comment(f"Captured from {origin}."), dump_manifest(self.patches)]
        for title, problems in (("Not in this manifest:", self.left_out), ("Notes:", self.notes)):
            if problems:
                parts += ["\n", _comment(title), *(_comment(f"- {problem}") for problem in problems)]
        return "".join(parts)


def _comment(text: str) -> str:
    """One line, whatever the text holds: a line break in it would let the rest be read as YAML."""
    escaped = [character if character.isprintable() else ascii(character)[1:-1] for character in text]
    return f"# {''.join(escaped)}\n"
