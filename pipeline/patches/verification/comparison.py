"""Compare two runs of a model, and put their differences into words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...files import observations
from ...formats.comparison import VALUE_GROUPS, CompareRequest, ModelDifference, Tolerance, ValueComparison
from ...wording import count, listing
from .recordings import ModelRecorder, ModelRun

_FURTHER_EQUAL_RUNS = 2
"""Once two differ: one difference says little about the size of the noise."""


@dataclass
class RunComparer:
    """What two runs must agree in, and how closely."""

    recorder: ModelRecorder
    tolerance: Tolerance
    groups: Sequence[str] = (*VALUE_GROUPS, "operators")
    equal_runs: list[ModelRun] = field(default_factory=list)
    """Runs of one model that differ, once `measure_noise` has found such."""

    def compare(self, actual: ModelRun, expected: ModelRun) -> ValueComparison:
        """Find the ways in which two runs disagree. A run that failed agrees with nothing."""
        failed = [run for run in (actual, expected) if run.error]
        if failed:
            errors = [
                ModelDifference(group="error", name=f"the {run.name} model fails", how=run.headline)
                for run in failed
            ]
            return ValueComparison(differences=errors)
        found = self._values(actual, expected)
        doubtful = [*found.differences, *found.unstable]
        # An optimizer makes much of a rounding error, so each step is tried again from the same state.
        if doubtful and all(difference.after_update for difference in doubtful):
            follower = self.recorder.again(actual, following=expected).result()
            if not follower.error:
                found = self._values(follower, expected)
            follower.discard()
        if "operators" in self.groups:
            found.differences += self._operators(actual, expected)
        return found

    def differences(self, actual: ModelRun, expected: ModelRun) -> list[ModelDifference]:
        """List the differences that are neither within the tolerance nor within the noise."""
        found = self.compare(actual, expected)
        return [*found.differences, *found.unstable]

    def agree(self, actual: ModelRun, expected: ModelRun) -> bool:
        """Say whether two runs have no difference."""
        return not self.differences(actual, expected)

    def measure_noise(self, run: ModelRun) -> list[ModelDifference]:
        """Repeat a run, and list how the two differ. From now on, differences are judged against that."""
        second = self.recorder.again(run, following=run).result()
        if second.error:
            return self.differences(second, run)
        noise = self._values(second, run).differences
        if "operators" in self.groups:
            noise += self._operators(second, run)
        if not _are_identical(second, run):
            further = [self.recorder.again(run, following=run) for _ in range(_FURTHER_EQUAL_RUNS)]
            runs = [run, second, *(pending.result() for pending in further)]
            self.equal_runs = [other for other in runs if not other.error]
        return noise

    def _operators(self, actual: ModelRun, expected: ModelRun) -> list[ModelDifference]:
        is_baked_factory = actual.overlay is not None and not actual.request.model.command
        if is_baked_factory and not actual.request.repeat and _extra_operators(actual, expected):
            # They may come from importing a patch at its first use, which a second round shows.
            actual.request.repeat = True
            repeated = self.recorder.again(actual).result()
            actual.recording.only_at_first = repeated.recording.only_at_first
            repeated.discard()
        return [*_extra_operators(actual, expected), *_extra_operators(expected, actual)]

    def _values(self, actual: ModelRun, expected: ModelRun) -> ValueComparison:
        # That is the usual case, and needs no further process.
        if _are_identical(actual, expected):
            return ValueComparison()
        request = CompareRequest(
            actual=str(actual.path),
            expected=str(expected.path),
            tolerance=self.tolerance,
            groups=list(self.groups),
            equal_runs=[str(run.path) for run in self.equal_runs],
        )
        # The recordings are no inputs for the cache.
        with observations.unobserved():
            return self.recorder.probe.ask(request)


def _are_identical(one: ModelRun, other: ModelRun) -> bool:
    """Compare the indexes of two recordings, which hold a digest of each value."""
    first, second = (
        {path.name: path.read_bytes() for path in run.path.glob("*.json")} for run in (one, other)
    )
    return first == second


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
    """Describe differences in a few phrases: of each group of values, only the first is spelt out."""
    phrases = []
    for group in VALUE_GROUPS:
        found = [difference for difference in differences if difference.group == group]
        if not found:
            continue
        phrase = describe(found[0], measured=measured)
        if len(found) > 1:
            phrase += f" (and {count(len(found) - 1, 'more ' + group.removesuffix('s'))})"
        phrases.append(phrase)
    for difference in differences:
        if difference.group in ("operators", "error"):
            phrases.append(describe(difference, measured=measured))
    return phrases
