"""What the parts of the stage have to say."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class RegistryMessages:
    """The stage's summary, warnings and failures, to which each of its parts adds."""

    findings: list[str] = field(default_factory=list)
    """The clauses of the summary."""
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
