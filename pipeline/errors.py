"""Every error that a user is meant to read. The CLI turns these, and only these, into exit codes."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong: what, where, and how to mend it."""

    message: str
    file: str | None = None
    line: int | None = None
    fix: str | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        text = f"{place}: {self.message}" if self.file else self.message
        if self.fix:
            return f"{text.rstrip('.')}. {self.fix}"
        return text


def _as_problem(problem: Problem | str) -> Problem:
    if isinstance(problem, Problem):
        return problem
    return Problem(problem)


class KilnError(Exception):
    """A stage or a check failed. Carries all the problems found, so that one run reports them all."""

    exit_code = 1

    def __init__(self, *problems: Problem | str) -> None:
        # Launchers pickle errors, which rebuilds them from `args`.
        super().__init__(*problems)
        self.problems = tuple(map(_as_problem, problems))

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class InputError(KilnError):
    """The command line, the configuration or an input file is wrong."""

    exit_code = 2


class ProbeError(KilnError):
    """The user's code raised, crashed or ran out of time in the probe."""


def nearest(name: str, choices: Iterable[str]) -> str | None:
    """Find the choice most like `name`, if any is close."""
    by_folded = {choice.lower(): choice for choice in sorted(choices, reverse=True)}
    matches = difflib.get_close_matches(name.lower(), by_folded, n=1, cutoff=0.6)
    return by_folded[matches[0]] if matches else None


def suggest(name: str, choices: Iterable[str], *, most: int = 20) -> str | None:
    """Word the fix for a misspelt name: the nearest choice, or else all of them if they are few."""
    ordered = sorted(set(choices))
    if match := nearest(name, ordered):
        return f"Did you mean '{match}'?"
    if 0 < len(ordered) <= most:
        return f"Choose from: {', '.join(ordered)}."
    return None
