"""Compare two runs of a model, and put their differences into words."""

from __future__ import annotations

import filecmp
from collections.abc import Sequence
from dataclasses import dataclass

from ...files import observations
from ...formats.comparison import CompareRequest, ModelDifference, Tolerance
from ...wording import count, listing
from .recordings import ModelRun, ProbeAccess


@dataclass(frozen=True)
class RunComparer:
    """What two runs must agree in, and how closely."""

    probe: ProbeAccess
    tolerance: Tolerance
    groups: Sequence[str] = ("outputs", "gradients", "operators")

    def differences(self, actual: ModelRun, expected: ModelRun) -> list[ModelDifference]:
        """List the ways in which two runs disagree. A run that failed agrees with nothing."""
        failed = [run for run in (actual, expected) if run.error]
        if failed:
            return [
                ModelDifference(group="error", name=f"the {run.name} model fails", how=run.headline)
                for run in failed
            ]
        differences = self._values(actual, expected)
        if "operators" in self.groups:
            differences += _extra_operators(actual, expected)
            differences += _extra_operators(expected, actual)
        return differences

    def agree(self, actual: ModelRun, expected: ModelRun) -> bool:
        """Say whether two runs have no difference."""
        return not self.differences(actual, expected)

    def _values(self, actual: ModelRun, expected: ModelRun) -> list[ModelDifference]:
        # Equal bytes are the usual case, and need no further process.
        if filecmp.cmp(actual.path, expected.path, shallow=False):
            return []
        request = CompareRequest(
            actual=str(actual.path),
            expected=str(expected.path),
            tolerance=self.tolerance,
            groups=list(self.groups),
        )
        # The recordings are no inputs for the cache.
        with observations.unobserved():
            return self.probe.ask(request)


def _extra_operators(run: ModelRun, other: ModelRun) -> list[ModelDifference]:
    extra = set(run.recording.operators) - {*other.recording.operators, *run.recording.only_at_first}
    if not extra:
        return []
    name = f"only the {run.name} model calls"
    return [ModelDifference(group="operators", name=name, how=listing(sorted(extra)))]


def describe(difference: ModelDifference, *, measured: bool) -> str:
    """Put a difference into words. Only with `measured` do they give its size, which may vary by machine."""
    if difference.gap is None:
        return f"{difference.name}: {difference.how}"
    if measured:
        return f"{difference.name} differs by up to {difference.gap:.3g}"
    return f"{difference.name} differs"


def summarise(differences: Sequence[ModelDifference], *, measured: bool = True) -> list[str]:
    """Describe differences in a few phrases: of outputs and of gradients, only the first is spelt out."""
    phrases = []
    for group, noun in (("outputs", "more output"), ("gradients", "more gradient")):
        found = [difference for difference in differences if difference.group == group]
        if not found:
            continue
        phrase = describe(found[0], measured=measured)
        if len(found) > 1:
            phrase += f" (and {count(len(found) - 1, noun)})"
        phrases.append(phrase)
    for difference in differences:
        if difference.group in ("operators", "error"):
            phrases.append(describe(difference, measured=measured))
    return phrases
