"""What a capture found, and the manifest that says so."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...errors import Problem
from ..manifest import dump_manifest
from ..patch import Patch


@dataclass(kw_only=True)
class Findings:
    patches: list[Patch] = field(default_factory=list)
    left_out: list[Problem] = field(default_factory=list)
    """The changes that no record stands for."""
    notes: list[Problem] = field(default_factory=list)
    """What was assumed on the way."""

    def manifest(self, origin: str) -> str:
        """The records, then all the rest as comments, so that it stays with them."""
        parts = [_comment(f"Captured from {origin}."), dump_manifest(self.patches)]
        for title, problems in (("Not in this manifest:", self.left_out), ("Notes:", self.notes)):
            if problems:
                parts += ["\n", _comment(title), *(_comment(f"- {each}") for each in problems)]
        return "".join(parts)


def _comment(text: str) -> str:
    return f"# {''.join(each if each.isprintable() else ascii(each)[1:-1] for each in text)}\n"
